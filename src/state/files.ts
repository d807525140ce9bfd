// The one way to read and write what anycursor stores: a JSON object that names the version of its format.
import { readFileSync } from "node:fs";
import { BridgeError, messageOf } from "../contract/errors.ts";
import { attempt, isObject, parseJson, writeInPrivateFolder } from "../system/files.ts";

export interface StoredFormat<Value> {
  /** The version that this release writes. */
  version: number;
  /** Reads this version or an earlier one. It returns undefined if the fields make no sense. */
  parse(json: Record<string, unknown>, version: number): Value | undefined;
}

/** What a later release wrote is `newer`, and must be left as it is: the user may go back to that release. */
export type Stored<Value> =
  { state: "ok"; value: Value } | { state: "missing" | "damaged" | "newer"; value?: undefined };

export function readStored<Value>(path: string, format: StoredFormat<Value>): Stored<Value> {
  const text = attempt(() => readFileSync(path, "utf8"));
  return text === undefined ? { state: "missing" } : parseStored(text, format);
}

export function parseStored<Value>(text: string, format: StoredFormat<Value>): Stored<Value> {
  const json = parseJson(text);
  if (!isObject(json) || typeof json.version !== "number" || json.version < 1) return { state: "damaged" };
  if (json.version > format.version) return { state: "newer" };
  const value = format.parse(json, json.version);
  return value === undefined ? { state: "damaged" } : { state: "ok", value };
}

export function toStoredText<Value extends object>({ version }: StoredFormat<Value>, value: Value): string {
  return JSON.stringify({ version, ...value });
}

/** A reader sees the old content or the new, never a part. It throws if the file system refuses. */
export function writeStored<Value extends object>(path: string, format: StoredFormat<Value>, value: Value): void {
  writeInPrivateFolder(path, toStoredText(format, value));
}

/** Runs writes to the state folder that the work cannot do without, and reports their failure as `state-unwritable`. */
export function writingState<Result>(write: () => Result): Result {
  try {
    return write();
  } catch (cause) {
    throw new BridgeError("state-unwritable", messageOf(cause), { cause });
  }
}
