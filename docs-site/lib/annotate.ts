// Adds what Markdown cannot say, and the style sheet and screen readers need.
import type { Element, Root } from "hast";
import { toString as textOf } from "mdast-util-to-string";
import { visit } from "unist-util-visit";

/** Fits a phone's line. */
const SHORT_CODE = 30;

export function annotate(tree: Root): void {
  let blocks = 0;
  visit(tree, "element", (node) => {
    if (node.tagName === "pre") node.properties.ariaLabel = `Code block ${++blocks}`;
    // A browser would break a flag or an id at a hyphen.
    if (node.tagName === "code" && textOf(node).length <= SHORT_CODE) node.properties.dataWhole = "";
    if (node.tagName === "table") labelCells(node);
  });
}

/** On a phone a wide table's rows are stacked, and each cell then shows its column's name. */
function labelCells(table: Element): void {
  const [head = [], ...rows] = elementsIn(table).flatMap(elementsIn).map(elementsIn);
  if (head.length > 2) table.properties.dataWide = "";
  for (const cell of head) if (!textOf(cell)) cell.tagName = "td";
  for (const row of rows) row.forEach((cell, column) => (cell.properties.dataLabel = textOf(head[column])));
}

const elementsIn = (parent: Element): Element[] => parent.children.filter((child) => child.type === "element");
