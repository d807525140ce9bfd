// What the live checks show the model. All of it is made up, and the answers are random so that none can be guessed.
import { randomInt } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { crc32, deflateSync } from "node:zlib";
import type { ContentPart, ImagePart, Message, Tool, ToolCall } from "../contract/step.ts";
import { ownName, startHeartbeat } from "../state/owners.ts";
import { makePrivateFolder, removeIfPossible } from "../system/files.ts";

const WORDS = "river stone cloud field house light water green table paper night garden window road bird tree".split(
  " ",
);
const COLOURS = Object.entries({
  red: [255, 0, 0],
  green: [0, 160, 0],
  blue: [0, 0, 255],
  yellow: [255, 255, 0],
  black: [0, 0, 0],
  white: [255, 255, 255],
});
const STRIPES = 4;
const HEIGHT = 128;
const PNG_SIGNATURE = "89504e470d0a1a0a";

const toPart = (part: string | ContentPart): ContentPart =>
  typeof part === "string" ? { type: "text", text: part } : part;

export function user(...parts: (string | ContentPart)[]): Message {
  return { role: "user", content: parts.map(toPart) };
}

export function resultOf(call: ToolCall, ...parts: (string | ContentPart)[]): Message {
  return { role: "tool", callId: call.id, content: parts.map(toPart) };
}

export function tool(name: string, description: string, properties: Record<string, object> = {}): Tool {
  return { name, description, inputSchema: { type: "object", properties, required: Object.keys(properties) } };
}

export async function inEmptyFolder<Result>(
  parent: string,
  check: (folder: string) => Promise<Result>,
): Promise<Result> {
  makePrivateFolder(parent);
  // Pruning leaves a scratch folder alone while the owner that its name starts with is alive.
  const folder = mkdtempSync(join(parent, `${ownName()}.anycursor-doctor-`));
  startHeartbeat(folder);
  try {
    return await check(folder);
  } finally {
    removeIfPossible(folder);
  }
}

export function newCode(): string {
  return `K${randomInt(100_000, 1_000_000)}`;
}

/** Common words, each about one token in any model, in lines of twelve. */
export function filler(words: number): string {
  return Array.from(
    { length: words },
    (_, index) => `${WORDS[randomInt(WORDS.length)]}${index % 12 === 11 ? "\n" : " "}`,
  ).join("");
}

/** A PNG of upright stripes, and the names of their colours from left to right. */
export function stripes(width = 256): { image: ImagePart; colours: string[] } {
  const rest = [...COLOURS];
  const chosen = Array.from({ length: STRIPES }, () => rest.splice(randomInt(rest.length), 1)).flat();
  const noFilter = 0;
  const row = Buffer.from([
    noFilter,
    ...chosen.flatMap(([, rgb]) => Array.from({ length: width / STRIPES }, () => rgb).flat()),
  ]);
  const eightBitRgb = Buffer.from([8, 2, 0, 0, 0]);
  const png = Buffer.concat([
    Buffer.from(PNG_SIGNATURE, "hex"),
    chunk("IHDR", Buffer.concat([uint32(width), uint32(HEIGHT), eightBitRgb])),
    chunk("IDAT", deflateSync(Buffer.alloc(row.length * HEIGHT, row))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
  const image: ImagePart = { type: "image", mediaType: "image/png", data: png.toString("base64") };
  return { image, colours: chosen.map(([name]) => name) };
}

/** Whether the text names these colours in this order, with no other between them. */
export function namesColours(text: string, colours: string[]): boolean {
  const named = text.toLowerCase().match(new RegExp(`\\b(${COLOURS.map(([name]) => name).join("|")})\\b`, "g")) ?? [];
  return named.join().includes(colours.join());
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
