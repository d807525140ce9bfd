// The child process that reads one PDF from its standard input, and writes a PdfContent as JSON.
import { buffer } from "node:stream/consumers";
import { Worker } from "node:worker_threads";
import { extractFormFields, extractText, getDocumentProxy } from "unpdf";

/** A `problem` is a clause about the file, such as "it is damaged". */
export type PdfContent = { text: string } | { problem: string };

/** About half of the smallest context window that is common. */
const MAX_TEXT_BYTES = 400_000;
const MAX_MEMORY_BYTES = 1_000_000_000;
const NO_TEXT = "it has no text, only pictures, as a scan does";

// The parser can fill the memory without ever yielding, and a limit on the heap does not count its buffers.
const WATCH_MEMORY = `setInterval(() => {
  if (process.memoryUsage.rss() > ${MAX_MEMORY_BYTES}) process.kill(process.pid, "SIGKILL");
}, 50);`;

async function read(data: Uint8Array): Promise<PdfContent> {
  // At any other verbosity, the parser's warnings would get into the output.
  const pdf = await getDocumentProxy(data, { verbosity: 0 });
  // What was typed into a form is no part of its pages' text.
  const fields = await extractFormFields(pdf).catch(() => []);
  const sections: string[] = [];
  let size = 0;
  let hasText = false;
  for (let page = 1; page <= pdf.numPages && size <= MAX_TEXT_BYTES; page++) {
    const { text: lines } = await extractText(pdf, { pages: [page] });
    const filled = fields.filter(({ pageNumber, value }) => value && (pageNumber ?? 1) === page);
    const text = [...lines, ...filled.map(({ name, value }) => `[Form field ${name}: ${value}]`)].join("\n").trim();
    hasText ||= text !== "";
    const section = `[Page ${page} of ${pdf.numPages}${text ? "" : " has no text"}]\n${text}\n`;
    sections.push(section);
    size += Buffer.byteLength(section);
  }
  if (!hasText) return { problem: NO_TEXT };
  if (size <= MAX_TEXT_BYTES) return { text: sections.join("").trimEnd() };
  const start = Buffer.from(sections.join("")).toString("utf8", 0, MAX_TEXT_BYTES);
  const cut = `[The text is cut here, on page ${sections.length} of ${pdf.numPages}, since it is too long. Tell the user so.]`;
  return { text: `${start}\n${cut}` };
}

function toProblem(error: unknown): PdfContent {
  const isLocked = error instanceof Error && error.name === "PasswordException";
  return { problem: isLocked ? "it needs a password" : "it is damaged" };
}

new Worker(WATCH_MEMORY, { eval: true }).unref();
const content = await read(await buffer(process.stdin)).catch(toProblem);
process.stdout.write(JSON.stringify(content), () => process.exit(0));
