// pi reads a PDF as if it were text, which loses most of its bytes. So the file that pi has just read is read once more,
// and its text takes the place of those bytes before pi stores them.
import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { describePdf, MAX_PDF_BYTES, readPdf, TOO_LARGE } from "../pdf.ts";

/** How pi puts a file from its command line, as in `pi @paper.pdf`, into the first message. */
const ATTACHED_PDF = /^<file name="(.+)">\n(%PDF-[^]*?)\n<\/file>$/gm;
/** What pi's `read` tool says after a part of a file. */
const CLOSING_NOTE = /\n\n\[[^\n]*\]$/;

/** Undefined unless the file begins with what pi has shown. Another extension may have read it on another machine. */
async function textOfPdf(path: string, shown: string): Promise<string | undefined> {
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile()) return undefined;
  if (found.size > MAX_PDF_BYTES) return describePdf(path, TOO_LARGE);
  const bytes = await readFile(path).catch(() => undefined);
  if (!bytes?.toString().startsWith(shown)) return undefined;
  return describePdf(path, await readPdf(bytes.toString("base64")));
}

/** For a result of pi's `read` tool, with the path that the model gave. */
export function textOfRead(given: string, shown: string, cwd: string): Promise<string | undefined> {
  const path = resolve(cwd, given.replace(/^@/, "").replace(/^~(?=[\\/])/, homedir));
  return textOfPdf(path, shown.replace(CLOSING_NOTE, ""));
}

export async function withPdfsAsText(message: string): Promise<string> {
  let result = message;
  for (const [, path = "", shown = ""] of message.matchAll(ATTACHED_PDF)) {
    const text = await textOfPdf(path, shown);
    if (text !== undefined) result = result.replace(shown, () => text);
  }
  return result;
}
