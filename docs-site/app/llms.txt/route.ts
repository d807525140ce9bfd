import { rawUrl } from "../../lib/links.ts";
import { loadGroups } from "../../lib/pages.ts";
import { CAVEAT, NAME, SUMMARY } from "../../lib/site.ts";

export const dynamic = "force-static";

export function GET(): Response {
  const groups = loadGroups().flatMap(([group, pages]) => [
    `## ${group}`,
    pages.map((page) => `- [${page.title}](${rawUrl(page.path)}): ${page.description}`).join("\n"),
  ]);
  return new Response(`${[`# ${NAME}`, `> ${SUMMARY}`, CAVEAT, ...groups].join("\n\n")}\n`);
}
