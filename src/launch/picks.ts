// A client saves a choice in its model picker as its new default, so the plain command would then ask its own vendor
// for a Cursor model. A launch therefore notes those keys before it starts the client, and puts them back afterwards.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { replaceUserFile } from "../setup/save-change.ts";
import { readStored, type StoredFormat, writeStored } from "../state/files.ts";
import { isObject, removeIfPossible } from "../system/files.ts";
import type { PickFile } from "./client.ts";
import { readConfig, valueAt, valuesIfReadable, withValue } from "./user-config.ts";

/** It is stored in the launch's folder, so that a later launch can finish the job if this one is killed. */
export interface SavedDefaults {
  path: string;
  existed: boolean;
  /** The model's key comes first. A key that the file did not have has no value. */
  keys: { key: string[]; value?: unknown }[];
  /** The ids in our picker. */
  modelIds: string[];
}

const FILE_NAME = "defaults.json";

const isTextList = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === "string");

const FORMAT: StoredFormat<SavedDefaults> = {
  version: 1,
  parse({ path, existed, keys, modelIds }) {
    const hasKeys = Array.isArray(keys) && keys.every((item) => isObject(item) && isTextList(item.key));
    return typeof path === "string" && hasKeys && isTextList(modelIds)
      ? { path, existed: existed !== false, keys, modelIds }
      : undefined;
  },
};

/** Undefined if the file cannot be read, in which case the client will not write to it either. */
export function saveDefaults(folder: string, file: PickFile, modelIds: string[]): SavedDefaults | undefined {
  const values = valuesIfReadable(file.path);
  if (!values) return undefined;
  const keys = [file.modelKey, ...file.otherKeys].map((key) => ({ key, value: valueAt(values, ...key) }));
  const saved = { path: file.path, existed: existsSync(file.path), keys, modelIds };
  writeStored(join(folder, FILE_NAME), FORMAT, saved);
  return saved;
}

export function readDefaults(folder: string): SavedDefaults | undefined {
  return readStored(join(folder, FILE_NAME), FORMAT).value;
}

/** The Cursor model that the client has saved over the user's default, if it has. */
export function pickedModel({ path, keys: [model], modelIds }: SavedDefaults): string | undefined {
  const now = model && valueAt(valuesIfReadable(path), ...model.key);
  if (typeof now !== "string" || now === model?.value) return undefined;
  // Copilot CLI puts the provider in front, and Claude Code marks a large window with a suffix.
  return modelIds.find((id) => id === now.replace(/^cursor\/|\[1m\]$/g, ""));
}

/** Returns whether anything had to be put back. It throws a `ConfigError` if the file cannot be changed. */
export function restoreDefaults(saved: SavedDefaults): boolean {
  const config = readConfig(saved.path);
  const changed = saved.keys.filter(({ key, value }) => !isDeepStrictEqual(valueAt(config.values, ...key), value));
  const [model] = saved.keys;
  // A model that is not in our picker was chosen elsewhere, such as in the plain command, and the user means to keep it.
  const wasChosenElsewhere =
    model && changed.includes(model) && valueAt(config.values, ...model.key) !== undefined && !pickedModel(saved);
  if (changed.length === 0 || wasChosenElsewhere || !existsSync(saved.path)) return false;

  const { text, values } = changed.reduce((edited, { key, value }) => withValue(edited, key, value), config);
  if (saved.existed || Object.keys(values).length > 0) replaceUserFile(saved.path, text);
  else removeIfPossible(saved.path);
  return true;
}
