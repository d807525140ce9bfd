// Cursor takes no documents, so the model is given a PDF's text. A PDF can make its parser take any amount of time and
// memory, so each one is read by a child process, which is stopped at a limit.
import { createHash } from "node:crypto";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { ContentPart, Message } from "../contract/step.ts";
import { runChild } from "../system/child.ts";
import { parseJson } from "../system/files.ts";
import type { PdfContent } from "./pdf-reader.ts";

/** Holds a PDF's place in a history until `readPdfs` has read it. Its `text` says that the file is missing. */
export type UnreadPdf = Extract<ContentPart, { type: "text" }> & { pdf: { base64: string; filename: string } };

export const MAX_PDF_BYTES = 32_000_000;
export const TOO_LARGE: PdfContent = { problem: `it is larger than ${MAX_PDF_BYTES / 1e6} MB` };
const TIME_LIMIT_MS = 30_000;
/** Many times what the largest context window holds, so a history's PDFs never push each other out. */
const MAX_KEPT_CHARACTERS = 20_000_000;
const READER = fileURLToPath(new URL("./pdf-reader.js", import.meta.url));

/** A host sends its whole history at every step, so what was read is kept, by the file's digest. Least recently used first. */
const kept = new Map<string, { content: Promise<PdfContent>; size: number }>();
/** PDFs take turns, so that each has the limits to itself. */
let lastReading: Promise<unknown> = Promise.resolve();

const isUnreadPdf = (part: object): part is UnreadPdf => "pdf" in part;

export const startsLikePdf = (start: string): boolean => /^\s*%PDF-\d/.test(start);

/** The same messages with each PDF's text in its place. After an abort, the PDFs that are left stay unread. */
export async function readPdfs(messages: Message[], signal?: AbortSignal): Promise<Message[]> {
  const read: Message[] = [];
  for (const message of messages) {
    if (message.role === "assistant" || !message.content.some(isUnreadPdf)) {
      read.push(message);
      continue;
    }
    const content: ContentPart[] = [];
    for (const part of message.content) content.push(isUnreadPdf(part) ? await readPart(part, signal) : part);
    read.push({ ...message, content });
  }
  return read;
}

async function readPart({ pdf, ...part }: UnreadPdf, signal?: AbortSignal): Promise<ContentPart> {
  if (signal?.aborted) return part;
  const { promise: aborted, resolve } = Promise.withResolvers<undefined>();
  const onAbort = (): void => resolve(undefined);
  signal?.addEventListener("abort", onAbort);
  const content = await Promise.race([readPdf(pdf.base64), aborted]);
  signal?.removeEventListener("abort", onAbort);
  return content ? { ...part, text: describePdf(pdf.filename, content) } : part;
}

/** What the model is told: the text, or why there is none. */
export function describePdf(filename: string, content: PdfContent): string {
  return "text" in content
    ? `The text of the PDF ${filename}, without its pictures:\n${content.text}`
    : `[The PDF ${filename} cannot be passed to Cursor: ${content.problem}. Tell the user so.]`;
}

/** Never rejects. */
export function readPdf(base64: string): Promise<PdfContent> {
  if (Buffer.byteLength(base64, "base64") > MAX_PDF_BYTES) return Promise.resolve(TOO_LARGE);
  const digest = createHash("sha256").update(base64).digest("base64");
  const known = kept.get(digest);
  const entry = known ?? { content: lastReading.then(() => readInChild(base64, digest)), size: 0 };
  if (!known) lastReading = entry.content;
  kept.delete(digest);
  kept.set(digest, entry);
  return entry.content;
}

async function readInChild(base64: string, digest: string): Promise<PdfContent> {
  const { stdout, spawnError, signal, status } = await runChild(process.execPath, [READER], {
    // Bun runs what the `bunfig.toml` of its folder names, so that must not be a project's.
    cwd: dirname(READER),
    env: process.env,
    // BUN_BE_BUN makes a host that was compiled with Bun, as OpenCode is, act as the plain runtime.
    extraEnv: { BUN_BE_BUN: "1" },
    input: Buffer.from(base64, "base64"),
    signal: AbortSignal.timeout(TIME_LIMIT_MS),
  });
  // The cause may pass, as a lack of file descriptors does, so the next step tries again.
  if (spawnError) kept.delete(digest);
  else noteSize(digest, stdout.length + digest.length);
  const problem = signal ? "reading it takes too much time or memory" : `its reader failed (${status})`;
  return (parseJson(stdout.toString()) as PdfContent | undefined) ?? { problem };
}

function noteSize(digest: string, size: number): void {
  const entry = kept.get(digest);
  if (entry) entry.size = size;
  let total = [...kept.values()].reduce((sum, each) => sum + each.size, 0);
  for (const [oldest, { size: freed }] of kept) {
    if (total <= MAX_KEPT_CHARACTERS) return;
    kept.delete(oldest);
    total -= freed;
  }
}
