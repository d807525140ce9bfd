// Gives headings and table rows the ids that links and the search jump to.
import { remarkHeading } from "fumadocs-core/mdx-plugins/remark-heading";
import type { Nodes, Root, TableRow } from "mdast";
import { remark } from "remark";
import { visit } from "unist-util-visit";
import { parse } from "./pages.ts";

const headings = remark().use(remarkHeading, { generateToc: false });

/** A row that starts with a name, such as an error code, a setting or a command, gets that name as its id. */
export function parseWithAnchors(markdown: string): Root {
  const tree = headings.runSync(parse(markdown)) as Root;
  const taken = new Set(tree.children.map(anchorOf));
  visit(tree, "tableRow", (row, index) => {
    const name = /^[\w-]+/.exec(namesOf(row)[0] ?? "")?.[0];
    if (index === 0 || !name) return;
    let id = name;
    for (let repeat = 1; taken.has(id); repeat++) id = `${name}-${repeat}`;
    taken.add(id);
    row.data = { hProperties: { id } };
  });
  return tree;
}

export function anchorOf(node: Nodes): string | undefined {
  const id = node.data?.hProperties?.id;
  return typeof id === "string" ? id : undefined;
}

/** What a row defines: the code in its first cell, if that cell starts with code. */
export function namesOf(row: TableRow): string[] {
  const parts = row.children[0]?.children ?? [];
  return parts[0]?.type === "inlineCode" ? parts.flatMap((part) => (part.type === "inlineCode" ? part.value : [])) : [];
}
