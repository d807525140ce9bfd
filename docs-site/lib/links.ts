// The pages link to files, as GitHub needs. Here those links become the site's.
import { posix } from "node:path";
import type { Resource, Root } from "mdast";
import { visit } from "unist-util-visit";
import type { Page } from "./pages.ts";
import { kindOf } from "./repository.ts";
import { withBase } from "./site.ts";

interface Reference {
  node: Resource;
  path: string;
  hash: string;
}

export const isImage = (path: string): boolean => /\.(png|jpe?g|gif|webp|svg)$/.test(path);

/** Under /raw the repository's layout is kept, so the links inside a Markdown file work there unchanged. */
export const rawUrl = (path: string): string => withBase(`/raw/${path}`);

/** What a page links to or shows, within the repository. */
export function referencesIn(tree: Root, page: Page): Reference[] {
  const references: Reference[] = [];
  visit(tree, (node) => {
    if (!("url" in node) || /^([a-z]+:|\/\/|#)/i.test(node.url)) return;
    const [file = "", hash = ""] = node.url.split(/(?=#)/);
    const path = posix.join(posix.dirname(page.path), decodeURI(file)).replace(/\/$/, "");
    if (path.startsWith("..") || !kindOf(path)) throw new Error(`${page.path} links to ${node.url}, which is missing.`);
    references.push({ node, path, hash });
  });
  return references;
}

export function rewriteLinks(tree: Root, page: Page, pages: Page[]): void {
  for (const { node, path, hash } of referencesIn(tree, page)) {
    const target = pages.find((other) => other.path === path);
    // A browser would download a source file under its own name, and shows it as .txt.
    node.url = target ? target.url + hash : rawUrl(isImage(path) ? path : `${path}.txt`);
  }
}
