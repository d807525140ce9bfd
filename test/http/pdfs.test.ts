// Every host reads PDFs with the same code, so its rules are proved here, through the server.
import { describe, expect, test } from "vitest";
import { readPdf } from "../../dist/hosts/pdf.js";
import { PDF, PDF_TEXT, PDF_URL, pdfOf } from "../support/pdf.ts";
import { ROUTES, useServer } from "./server.ts";

const server = useServer();
const [CHAT, RESPONSES, MESSAGES] = Object.keys(ROUTES);
const document = (bytes, media_type = "application/pdf") => ({
  type: "document",
  title: "a.pdf",
  source: { type: "base64", media_type, data: bytes.toString("base64") },
});
async function toldOf(...parts) {
  expect((await server.post(MESSAGES, ROUTES[MESSAGES](parts))).status).toBe(200);
  return server.runs().at(-1).prompt;
}

test.each([
  [CHAT, { type: "file", file: { filename: "a.pdf", file_data: PDF_URL } }],
  [
    RESPONSES,
    [{ role: "user", content: { type: "input_file", filename: "a.pdf", file_data: PDF.toString("base64") } }],
  ],
  [MESSAGES, document(PDF, "application/octet-stream")],
])("%s gives the model an attached PDF's text", async (path, content) => {
  await server.post(path, ROUTES[path](content));
  expect(server.runs()[0].prompt).toBe(`The text of the PDF a.pdf, without its pictures:\n[Page 1 of 1]\n${PDF_TEXT}`);
});

test("a tool's PDF goes into the run that called it, and the next turn sends nothing again", async () => {
  const messages = [{ role: "user", content: "CALL read {}" }];
  const tools = [{ name: "read", input_schema: { type: "object" } }];
  async function send(content) {
    if (content) messages.push({ role: "user", content });
    const reply = await (await server.post(MESSAGES, ROUTES[MESSAGES]("", { messages, tools }))).json();
    messages.push({ role: "assistant", content: reply.content });
    return reply.content[0];
  }
  const { id } = await send();
  const { text } = await send([{ type: "tool_result", tool_use_id: id, content: [document(PDF)] }]);
  await send("Next");
  expect([text, server.actions()]).toEqual([expect.stringContaining(PDF_TEXT), ["start", "continue", "follow-up"]]);
});

test("a PDF is read once, however often it is sent", async () => {
  const read = (bytes) => readPdf(bytes.toString("base64"));
  const first = await read(PDF);
  expect(await read(pdfOf(["Another"]))).not.toBe(first);
  expect(await read(PDF)).toBe(first);
});

test("a count of tokens covers a PDF's text", async () => {
  const body = ROUTES[MESSAGES]([document(pdfOf([Array(100).fill("word ".repeat(8)).join("\n")]))]);
  expect((await (await server.post(`${MESSAGES}/count_tokens`, body)).json()).input_tokens).toBeGreaterThan(900);
});

test("pages are numbered, one with no text is named, and a form has its values", async () => {
  expect(await toldOf(document(pdfOf(["One\nTwo", "", "Three"], { field: "Ada" })))).toContain(
    "[Page 1 of 3]\nOne\nTwo\n[Form field Name: Ada]\n[Page 2 of 3 has no text]\n\n[Page 3 of 3]\nThree",
  );
});

test("a long text is cut, and the model is told where", async () => {
  const page = Array(500).fill("word ".repeat(100)).join("\n");
  const told = await toldOf(document(pdfOf([page, page, "The end"])));
  expect([told.length < 401_000, told.slice(-100)]).toEqual([
    true,
    expect.stringContaining("cut here, on page 2 of 3"),
  ]);
});

describe("the model is told why it has no text", () => {
  const key = `<${"ab".repeat(32)}>`;
  const trailer = `/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >> /ID [<00> <00>]`;
  test.each([
    ["it has no text", () => pdfOf([""])],
    ["it needs a password", () => pdfOf(["Secret"], { trailer })],
    ["it is damaged", () => PDF.subarray(0, 100)],
    ["it is larger than 32 MB", () => Buffer.concat([PDF, Buffer.alloc(32_000_000)])],
  ])("%s", async (reason, bytes) => {
    expect(await toldOf(document(bytes()))).toContain(`[The PDF a.pdf cannot be passed to Cursor: ${reason}`);
  });
});
