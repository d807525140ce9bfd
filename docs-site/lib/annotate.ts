// Adds what Markdown cannot say, and the style sheet and screen readers need.
import type { Element, Root } from "hast";
import { toString as textOf } from "mdast-util-to-string";
import { visit } from "unist-util-visit";

/** Fits a phone's line. */
const SHORT_CODE = 30;
const LONG_NAME = 20;
const LONG_CELL = 100;

export function annotate(tree: Root): void {
  let blocks = 0;
  visit(tree, "element", (node) => {
    if (node.tagName === "pre") node.properties.ariaLabel = `Code block ${++blocks}`;
    // A browser would break a flag or an id at a hyphen.
    if (node.tagName === "code" && textOf(node).length <= SHORT_CODE && textOf(node).includes("-")) {
      node.properties.dataWhole = "";
    }
    if (node.tagName === "table") labelCells(node);
    if (node.tagName === "tr") makeRoomForProse(node);
  });
}

/** When a table's rows are stacked, each cell shows its column's name. */
function labelCells(table: Element): void {
  const [head = [], ...rows] = elementsIn(table).flatMap(elementsIn).map(elementsIn);
  for (const cell of head) if (!textOf(cell)) cell.tagName = "td";
  for (const row of rows) row.forEach((cell, column) => (cell.properties.dataLabel = textOf(head[column])));
}

/** Long names would otherwise take the width, and squeeze the last column to a word a line. */
function makeRoomForProse(row: Element): void {
  const last = elementsIn(row).at(-1);
  if (last && textOf(last).length > LONG_CELL) last.properties.dataProse = "";
  visit(row, "element", (node) => {
    if (node.tagName !== "code" || textOf(node).length <= LONG_NAME) return;
    node.children = textOf(node)
      .split(/(?<=\w[_./])/)
      .flatMap((value) => [
        { type: "text", value },
        { type: "element", tagName: "wbr", properties: {}, children: [] },
      ]);
  });
}

const elementsIn = (parent: Element): Element[] => parent.children.filter((child) => child.type === "element");
