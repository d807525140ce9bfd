// The CLI lists every combination of model, level and speed as an id of its own. This groups them as the SDK does.
import { BridgeError } from "../../contract/errors.ts";
import type { ModelSelection } from "../../contract/ports.ts";
import { type CatalogModel, SHIPPED_CATALOG, type Variant, valueOf, withRetentionLabel } from "../../models/catalog.ts";
import { canonicalName, type CliId, parseCliId } from "../../models/resolve.ts";
import { withoutControlCodes } from "../../system/redact.ts";

interface Row extends CliId {
  listed: string;
  label: string;
}

/** The parameter in which a variant keeps the CLI's own id. Their spelling varies too much for one to be built. */
const LISTED = "listed-as";
const ROW = /^([a-z0-9][\w.-]*)(?: - (.*?))?(?: ?\((?:current|default)(?:, default)?\))?$/;
const LABEL_EXTRAS = /( (1M|None|Minimal|Low|Medium|Extra High|High|Max|Thinking|Fast|\(NO ZDR\)))+$/;
/** A row with this in its label has the large window in Max Mode, and the model's usual one otherwise. */
const LARGE_WINDOW = / 1M\b/;

export function listedIdOf(model: ModelSelection): string {
  const id = valueOf(model, LISTED);
  if (id) return id;
  throw new BridgeError("unknown-model", `${model.id} is not on the CLI's list`);
}

export function readModels(output: string[]): CatalogModel[] {
  const rows = output.flatMap((line) => {
    const plain = withoutControlCodes(line).replaceAll("\u200b", "").replace(/\s+/g, " ").trim();
    const [, listed, label = ""] = ROW.exec(plain) ?? [];
    return listed ? [{ listed, label, ...parseCliId(listed) }] : [];
  });
  const families = new Set(rows.map((row) => row.family));
  // A level's word can end a name, as in gpt-5.1-codex-max, which shows when it has levels of its own.
  const settled = rows.map((row) => {
    const whole = `${row.family}-${row.effort}`;
    return families.has(whole) ? { ...row, family: whole, effort: undefined } : row;
  });
  return [...Map.groupBy(settled, (row) => row.family)].map(([family, members]) => toModel(family, members));
}

function toModel(family: string, rows: Row[]): CatalogModel {
  const known = SHIPPED_CATALOG.find(({ id }) => canonicalName(id) === canonicalName(family));
  const efforts = new Set(rows.flatMap((row) => row.effort ?? []));
  // Beside named levels, the CLI leaves the middle one unnamed.
  const unnamedEffort = efforts.size > 0 && !efforts.has("medium") ? "medium" : undefined;
  const canThink = rows.some((row) => row.thinking);
  const ranked = defaultFirst(
    rows.map((row) => ({ ...row, effort: row.effort ?? unnamedEffort })),
    known,
  );

  // A chat is bound to a digest of these parameters. Adding one to the usual window would rebuild every stored chat.
  const toVariant = (row: Row, context?: string): Variant => {
    const thinking = canThink ? String(row.thinking) : undefined;
    const params = { [LISTED]: row.listed, effort: row.effort, thinking, fast: String(row.fast), context };
    return {
      isDefault: row === ranked[0] && !context,
      params: Object.entries(params).flatMap(([id, value]) => (value ? [{ id, value }] : [])),
    };
  };
  const large = ranked.filter((row) => LARGE_WINDOW.test(row.label));
  const labels = ranked.map((row) => row.label);
  const [label = ""] = labels;
  const name = known?.displayName ?? (family.endsWith("-max") ? label : label.replace(LABEL_EXTRAS, ""));
  return {
    id: known?.id ?? family,
    displayName: withRetentionLabel(name || family, labels),
    aliases: known?.aliases,
    variants: [...ranked.map((row) => toVariant(row)), ...large.map((row) => toVariant(row, "1m"))],
  };
}

/** The CLI marks no default in a family. Ours is not fast, thinks if it can, and has the SDK's default effort. */
function defaultFirst(rows: Row[], known: CatalogModel | undefined): Row[] {
  const sdkDefault = known?.variants.find((variant) => variant.isDefault);
  const sdkEffort = sdkDefault?.params.find(({ id }) => /effort|reasoning/.test(id));
  const preferred = [...(sdkEffort ? [sdkEffort.value] : []), undefined, "medium", "high"];
  const place = ({ effort }: Row): number =>
    preferred.includes(effort) ? preferred.indexOf(effort) : preferred.length;
  return rows.toSorted(
    (a, b) => Number(a.fast) - Number(b.fast) || Number(b.thinking) - Number(a.thinking) || place(a) - place(b),
  );
}
