// The whole index, which the browser fetches and searches by itself.
import { remarkGfm } from "fumadocs-core/mdx-plugins/remark-gfm";
import { structure } from "fumadocs-core/mdx-plugins/remark-structure";
import { createSearchAPI } from "fumadocs-core/search/server";
import { loadPages } from "../../lib/pages.ts";

export const dynamic = "force-static";

export const { staticGET: GET } = createSearchAPI("advanced", {
  indexes: loadPages().map(({ url, title, description, group, markdown }) => ({
    id: url,
    url,
    title,
    description,
    breadcrumbs: [group],
    // Without the title's line, or each page would be found twice.
    structuredData: structure(markdown.replace(/^.*\n/, ""), [remarkGfm]),
  })),
});
