// Finds the model that an id means: Cursor's own id, one of its aliases, or the model's name at its vendor.
import { BridgeError } from "../contract/errors.ts";
import type { CatalogModel } from "./catalog.ts";

export interface ParsedId {
  name: string;
  /** The window asked for, such as `1m`, in lower case. */
  context?: string;
  fast: boolean;
}

/** Longer ids are refused unread, since they come from clients. */
export const MAX_ID_LENGTH = 200;

const PROVIDER = /^(cursor\/)?((anthropic|openai|google|x-?ai|moonshotai|z-?ai|deepseek|meta|models)\/)?/i;
/** `[1m]` is Claude Code's spelling of `@1m`. */
const SUFFIXES = /^(.*?)(?:@([^@:]+)|\[(\d+[km])\])?(:fast)?$/is;
const RELEASE_DATE = /-(\d{8}|\d{4}-\d\d-\d\d)$/;

export function parseModelId(id: string): ParsedId {
  const [, name = "", context, bracketed, fast] = SUFFIXES.exec(id.trim().replace(PROVIDER, "")) ?? [];
  return { name, context: (context ?? bracketed)?.toLowerCase(), fast: fast !== undefined };
}

/** What an id of Cursor's CLI says. That lists every combination of model, level and speed as an id of its own. */
export interface CliId {
  family: string;
  effort?: string;
  thinking: boolean;
  fast: boolean;
}

const CLI_PARTS = /^(.+?)(-thinking)?(?:-(none|minimal|low|medium|extra-high|xhigh|high|max))?(-thinking)?(-fast)?$/;

export function parseCliId(id: string): CliId {
  const [, name = id, before, effort, after, fast] = CLI_PARTS.exec(id) ?? [];
  const family = name
    .replace(/^auto$/, "default")
    .replace(/^cursor-(?=.*\d)/, "")
    .replace(
      /^claude-([\d.]+)-([a-z]+)/,
      (_, version: string, size: string) => `claude-${size}-${version.replace(".", "-")}`,
    );
  return { family, effort, thinking: Boolean(before ?? after), fast: Boolean(fast) };
}

/** One spelling for all of `claude-sonnet-4-6`, `claude-4.6-sonnet` and `Claude-Sonnet-4.6-20260217`. */
export function canonicalName(name: string): string {
  return name
    .toLowerCase()
    .replace(RELEASE_DATE, "")
    .replace(/(?<=\d)[.p](?=\d)/g, "-")
    .replace(/^claude-(\d+(?:-\d+)?)-([a-z]+)/, "claude-$2-$1");
}

/** Undefined if the catalog lacks that very model. It throws if the name could mean several different ones. */
export function findInCatalog(catalog: CatalogModel[], name: string): CatalogModel | undefined {
  const canonical = canonicalName(name);
  const byId = catalog.find(({ id }) => id === name) ?? catalog.find(({ id }) => canonicalName(id) === canonical);
  if (byId) return byId;
  const aliased = catalog.filter(({ aliases }) => aliases?.some((alias) => canonicalName(alias) === canonical));
  if (aliased.length <= 1) return aliased[0];

  // Cursor leaves an alias such as `sonnet` on old versions and forgets it on new ones. To a user it means the newest.
  const families = new Set(aliased.map(familyOf));
  const candidates = /\d/.test(name) ? aliased : catalog.filter((model) => families.has(familyOf(model)));
  if (families.size === 1 && !/\d/.test(name)) return candidates.toSorted(byVersion).at(-1);
  const remedy = `Choose one of ${candidates.map(({ id }) => id).join(", ")}.`;
  throw new BridgeError("unknown-model", `${JSON.stringify(name)} could mean several models`, { remedy });
}

/** A model's id without its version: `claude-sonnet`, `gemini-flash`, `gpt-codex-max`. */
function familyOf({ id }: CatalogModel): string {
  return canonicalName(id).replace(/-\d+(?=-|$)/g, "");
}

function byVersion(a: CatalogModel, b: CatalogModel): number {
  const versionOf = ({ id }: CatalogModel): string => id.match(/\d+/g)?.join(".") ?? "";
  return versionOf(a).localeCompare(versionOf(b), "en", { numeric: true });
}
