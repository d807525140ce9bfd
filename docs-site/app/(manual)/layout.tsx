import type { Node } from "fumadocs-core/page-tree";
import { DocsLayout } from "fumadocs-ui/layouts/docs";
import type { ReactNode } from "react";
import { Wordmark } from "../../components/wordmark.tsx";
import { loadGroups } from "../../lib/pages.ts";

export default function Shell({ children }: { children: ReactNode }) {
  const nodes = loadGroups().flatMap(([group, pages]): Node[] => [
    { type: "separator", name: <span className="label">{group}</span> },
    ...pages.map(({ title, url, description }): Node => ({ type: "page", name: title, url, description })),
  ]);
  return (
    <DocsLayout
      tree={{ name: "Manual", children: nodes }}
      nav={{ title: <Wordmark /> }}
      sidebar={{ collapsible: false, prefetch: false, "aria-label": "Manual" }}
    >
      {children}
    </DocsLayout>
  );
}
