// The CLI lists every combination of model, level and speed as an id of its own. This groups them as the SDK does.
import { BridgeError } from "../../contract/errors.ts";
import type { ModelSelection } from "../../contract/ports.ts";
import { type CatalogModel, SHIPPED_CATALOG, valueOf } from "../../models/catalog.ts";
import { withoutControlCodes } from "../../system/redact.ts";

interface Row {
  listed: string;
  label: string;
  family: string;
  effort?: string;
  thinking: boolean;
  fast: boolean;
}

/** The parameter in which a variant keeps the CLI's own id. Their spelling varies too much for one to be built. */
const LISTED = "listed-as";
const ROW = /^([a-z0-9][\w.-]*)(?: - (.*?))?(?: ?\((?:current|default)(?:, default)?\))?$/;
const PARTS = /^(.+?)(-thinking)?(?:-(none|minimal|low|medium|extra-high|xhigh|high|max))?(-thinking)?(-fast)?$/;
const LABEL_EXTRAS = /( (None|Minimal|Low|Medium|Extra High|High|Max|Thinking|Fast))+$/;

export function listedIdOf(model: ModelSelection): string {
  const id = valueOf(model, LISTED);
  if (id) return id;
  throw new BridgeError("unknown-model", `${model.id} is not on the CLI's list`);
}

export function readModels(output: string[]): CatalogModel[] {
  const rows = output.flatMap((line) => {
    const plain = withoutControlCodes(line).replaceAll("\u200b", "").replace(/\s+/g, " ").trim();
    const [, listed, label = ""] = ROW.exec(plain) ?? [];
    return listed ? [toRow(listed, label)] : [];
  });
  const families = new Set(rows.map((row) => row.family));
  // A level's word can end a name, as in gpt-5.1-codex-max, which shows when it has levels of its own.
  const settled = rows.map((row) => {
    const whole = `${row.family}-${row.effort}`;
    return families.has(whole) ? { ...row, family: whole, effort: undefined } : row;
  });
  return [...Map.groupBy(settled, (row) => row.family)].map(([family, members]) => toModel(family, members));
}

function toRow(listed: string, label: string): Row {
  const [, name = listed, before, effort, after, fast] = PARTS.exec(listed) ?? [];
  const family = name
    .replace(/^auto$/, "default")
    .replace(/^cursor-(?=.*\d)/, "")
    .replace(
      /^claude-([\d.]+)-([a-z]+)/,
      (_, version: string, size: string) => `claude-${size}-${version.replace(".", "-")}`,
    );
  return { listed, label, family, effort, thinking: Boolean(before ?? after), fast: Boolean(fast) };
}

function toModel(family: string, rows: Row[]): CatalogModel {
  const spelling = (id: string): string => id.replace(/(?<=\d)[.p-](?=\d)/g, ".");
  const known = SHIPPED_CATALOG.find(({ id }) => spelling(id) === spelling(family));
  const efforts = new Set(rows.flatMap((row) => row.effort ?? []));
  const canThink = rows.some((row) => row.thinking);
  // Beside named levels, the CLI leaves the middle one unnamed.
  const effortOf = (row: Row): string | undefined =>
    row.effort ?? (efforts.size > 0 && !efforts.has("medium") ? "medium" : undefined);

  const theirs = known?.variants
    .find((variant) => variant.isDefault)
    ?.params.find(({ id }) => /effort|reasoning/.test(id));
  const liked = [theirs?.value, undefined, "medium", "high"].slice(theirs ? 0 : 1);
  const rank = (row: Row): number => {
    const place = liked.indexOf(effortOf(row));
    return (place < 0 ? liked.length : place) + (canThink && !row.thinking ? 10 : 0) + (row.fast ? 100 : 0);
  };
  const ranked = rows.toSorted((a, b) => rank(a) - rank(b));
  const label = ranked[0]?.label ?? "";
  return {
    id: known?.id ?? family,
    displayName: known?.displayName ?? ((family.endsWith("-max") ? label : label.replace(LABEL_EXTRAS, "")) || family),
    aliases: known?.aliases,
    variants: ranked.map((row, index) => {
      const params = {
        [LISTED]: row.listed,
        effort: effortOf(row),
        thinking: canThink ? String(row.thinking) : undefined,
        fast: String(row.fast),
      };
      return {
        isDefault: index === 0,
        params: Object.entries(params).flatMap(([id, value]) => (value ? [{ id, value }] : [])),
      };
    }),
  };
}
