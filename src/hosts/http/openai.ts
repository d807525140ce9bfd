// What OpenAI's two protocols, Chat Completions and Responses, have in common.
import { ERRORS } from "../../contract/errors.ts";
import type { ModelInfo } from "../../models/select.ts";
import { isObject } from "../../system/files.ts";
import type { HttpError } from "./errors.ts";
import type { ClientTool, Protocol, SearchEvent } from "./protocol.ts";

interface OpenAiError {
  error: { message: string; type: string; param: string | null; code: string };
}

export interface Citation {
  url: string;
  title: string;
  start_index: number;
  end_index: number;
}

export function toOpenAiError(error: HttpError): OpenAiError {
  const code = ERRORS[error.code].openAiCode ?? error.code;
  const type = code === "insufficient_quota" ? code : error.type("server_error");
  return { error: { message: error.message, type, param: error.field ?? null, code } };
}

/** The catalog has no release dates, so `created` is the epoch. */
function toModel({ id, name, window }: ModelInfo): object {
  return { id, object: "model", created: 0, owned_by: "cursor", name, context_length: window };
}

export const OPENAI: Omit<Protocol, "routes"> = {
  toError: toOpenAiError,
  toModel,
  toModelList: (models) => ({ object: "list", data: models.map(toModel) }),
};

/** Codex asks for its fast mode as the priority tier. */
export const isFastTier = (tier: unknown): boolean => tier === "priority" || tier === "fast";

/** A `custom` tool takes raw text. Cursor's tools take JSON, so the text travels as the one argument `input`. */
export function freeformTool(
  name: string,
  descriptions: (string | null | undefined)[],
  grammar?: { syntax?: string; definition?: string } | null,
): ClientTool {
  const notes = [
    ...descriptions,
    "Here, the raw text that this tool takes goes in the string argument `input`.",
    grammar?.definition && `That text must match this ${grammar.syntax ?? ""} grammar:\n${grammar.definition}`,
  ];
  const pattern = grammar?.syntax === "regex" && grammar.definition ? `^(?:${grammar.definition})$` : undefined;
  const input = { type: "string", description: "The tool's raw input.", ...(pattern && { pattern }) };
  const inputSchema = { type: "object", properties: { input }, required: ["input"] };
  return { name, description: notes.filter(Boolean).join("\n\n"), inputSchema, ...(pattern && { strict: true }) };
}

/** A freeform call of the wrong shape goes out as it is, and the client tells the model what is wrong. */
export function freeformText(input: unknown): string {
  return isObject(input) && typeof input.input === "string" ? input.input : JSON.stringify(input);
}

/** Cursor does not say which words rest on which source. A source covers its address in the text, or else nothing. */
export function citationsIn(text: string, sources: SearchEvent["sources"]): Citation[] {
  return [...new Map(sources.map(({ url, title }) => [url, title]))].map(([url, title]) => {
    const at = text.indexOf(url);
    const [start, end] = at < 0 ? [text.length, text.length] : [at, at + url.length];
    return { url, title, start_index: start, end_index: end };
  });
}
