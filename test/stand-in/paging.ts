// Large results: how Cursor hides them from the model, and a model that follows anycursor's paging notes instead.
import { hash } from "node:crypto";

export const SPILL_OVER_BYTES = 40_000;
export const READ_MORE = "anycursor_read_more";

/** All that the model gets of a result that Cursor wrote to a file. */
export function spillNotice(path: string, text: string): string {
  const kilobytes = (Buffer.byteLength(text) / 1024).toFixed(1);
  return `Large output has been written to: ${path} (${kilobytes} KB, ${text.split("\n").length} lines)`;
}

export interface WholeResult {
  /** The pages joined, without their notes. */
  text: string;
  /** Each page as the model saw it. */
  pages: string[];
}

/** A note is a page's last paragraph: one line that names our tool and ends with the arguments to call it with. */
function splitNote(page: string): { body: string; next?: Record<string, unknown> } {
  const start = page.lastIndexOf("\n\n");
  const note = page.slice(start + 2);
  const isNote = start >= 0 && !note.includes("\n") && note.includes(READ_MORE) && note.endsWith("}");
  return isNote ? { body: page.slice(0, start), next: JSON.parse(note.slice(note.lastIndexOf("{"))) } : { body: page };
}

/** Follows the notes from a result's first page to its last. `readMore` calls our tool and gives its text. */
export async function readToEnd(
  firstPage: string,
  readMore: (args: Record<string, unknown>) => Promise<string>,
): Promise<WholeResult> {
  const whole: WholeResult = { text: "", pages: [] };
  for (let page = firstPage; ; ) {
    const { body, next } = splitNote(page);
    whole.pages.push(page);
    whole.text += body;
    if (!next) return whole;
    page = await readMore(next);
  }
}

/** A line that is short enough to be a reply, and that a test can compare with that of the text it expects. */
export function fingerprint(text: string): string {
  return `${Buffer.byteLength(text)} bytes, sha256 ${hash("sha256", text).slice(0, 16)}`;
}

/** What the prompt script's READALL says about a result. */
export function describeWhole(tool: string, { text, pages }: WholeResult): string {
  return `[${tool} read in ${pages.length} pages: ${fingerprint(text)}, ending ${JSON.stringify(text.slice(-200))}]`;
}
