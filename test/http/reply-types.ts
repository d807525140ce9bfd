// Checks the server's replies against the types in OpenAI's and Anthropic's own packages. Each reply becomes a literal
// in a TypeScript file, and the compiler gives the verdict.
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { runNode } from "../support/command.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";

const PRELUDE = `
import type Anthropic from "@anthropic-ai/sdk";
import type OpenAI from "openai";
// A reply may have more fields than its type, which an annotation on a literal would refuse.
declare function is<Type>(): <const Value extends Type>(value: Value) => void;
// The package computes \`output_text\` by itself.
type Response = Omit<OpenAI.Responses.Response, "output_text">;
type OnTheWire<Event> = Event extends { response: unknown } ? Omit<Event, "response"> & { response: Response } : Event;
type OpenAiError = { error: OpenAI.ErrorObject };
`;

/** For each path, the types of a whole reply and of a stream's event. Claude Code reads replies by the beta types. */
const TYPES = [
  [/\/chat\/completions$/, ["OpenAI.ChatCompletion"], ["OpenAI.ChatCompletionChunk"]],
  [/\/responses\/compact$/, ["OpenAI.Responses.CompactedResponse"]],
  [/\/responses\/input_tokens$/, ["OpenAI.Responses.InputTokenCountResponse"]],
  [/\/responses(\/resp_\w+)?$/, ["Response"], ["OnTheWire<OpenAI.Responses.ResponseStreamEvent>"]],
  [/\/messages\/count_tokens$/, ["Anthropic.MessageTokensCount"]],
  [
    /\/messages$/,
    ["Anthropic.Message", "Anthropic.Beta.BetaMessage"],
    ["Anthropic.RawMessageStreamEvent", "Anthropic.Beta.BetaRawMessageStreamEvent"],
  ],
];

function typesOf({ path, isAnthropic, isOk, isStream }, value) {
  const isError = isStream ? "error" in value && !("sequence_number" in value) : !isOk;
  if (isError) return [isAnthropic ? "Anthropic.ErrorResponse" : "OpenAiError"];
  const model = isAnthropic ? "Anthropic.ModelInfo" : "OpenAI.Model";
  if (path.includes("/models")) return [path.endsWith("/models") ? `{ data: ${model}[] }` : model];
  // The packages have no type for these.
  if (value.type === "ping" || value.deleted || path === "/health") return [];
  return TYPES.find(([pattern]) => pattern.test(path))[isStream ? 2 : 1];
}

/** Ids, counts and long texts do not affect a type, so replies that differ only in those are checked once. */
function simplify(_key, value) {
  if (typeof value === "number") return 1;
  return typeof value === "string" && (value.length > 45 || /[0-9a-f]{32}|^call/.test(value)) ? "text" : value;
}

function statementsFor(reply) {
  const payloads = reply.isStream
    ? [...reply.text.matchAll(/^data: (\{.*)\n\n/gm)].map(([, data]) => data)
    : [reply.text].filter(Boolean);
  return payloads.flatMap((payload) => {
    const value = JSON.parse(payload);
    return typesOf(reply, value).map((type) => `is<${type}>()(${JSON.stringify(value, simplify)});`);
  });
}

async function compile(statements) {
  const folder = mkdtempSync(join(tmpdir(), "anycursor-types-"));
  try {
    symlinkSync(join(PACKAGE_ROOT, "node_modules"), join(folder, "node_modules"), "junction");
    writeFileSync(join(folder, "replies.mts"), PRELUDE + statements.join("\n"));
    const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2024"];
    const tsc = join(PACKAGE_ROOT, "node_modules", "typescript", "bin", "tsc");
    return await runNode([tsc, ...flags, "replies.mts"], { cwd: folder });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Records every reply that this file's tests get through `fetch`, and checks them all after the last test. */
export function checkReplyTypes() {
  const realFetch = globalThis.fetch;
  const replies = [];
  beforeAll(() => {
    globalThis.fetch = async (url, init) => {
      const response = await realFetch(url, init);
      if (!response.body || !response.url.startsWith("http")) return response;
      const path = new URL(response.url).pathname;
      const reply = {
        path,
        isAnthropic: path.includes("/messages") || new Headers(init?.headers).has("anthropic-version"),
        isOk: response.ok,
        isStream: response.headers.get("content-type").startsWith("text/event-stream"),
        text: "",
      };
      replies.push(reply);
      const decoder = new TextDecoder();
      const recorder = new TransformStream({
        transform(chunk, controller) {
          reply.text += decoder.decode(chunk, { stream: true });
          controller.enqueue(chunk);
        },
      });
      return new Response(response.body.pipeThrough(recorder), response);
    };
  });
  afterAll(async () => {
    globalThis.fetch = realFetch;
    const statements = [...new Set(replies.flatMap(statementsFor))];
    expect(statements.length).toBeGreaterThan(0);
    expect(await compile(statements)).toMatchObject({ code: 0, stdout: "" });
  });
}
