// The daily budgets. Every process reads the same settings and the same ledger, so they hold across all of them.
import { statSync } from "node:fs";
import { join } from "node:path";
import { BridgeError } from "../contract/errors.ts";
import { digestOf } from "../contract/records.ts";
import { DEFAULT_MODEL } from "../models/catalog.ts";
import { isIncluded, priceOf } from "../models/facts.ts";
import { readStored, type StoredFormat, writeStored } from "../state/files.ts";
import { dayOf } from "./ledger.ts";
import { attempt } from "../system/files.ts";
import { type Environment, findPaths, type Paths } from "../system/paths.ts";
import { loadSettings, type SettingsLayer } from "../system/settings.ts";
import { formatBudget, formatDollars, formatShare } from "./format.ts";
import { type BudgetKey, type Limits, reaches, TodaysSpend } from "./today.ts";

const WARNING_SHARE = 0.8;

const BUDGETS = {
  budget: { name: "budget", variable: "ANYCURSOR_BUDGET", stopped: "Model calls" },
  paidBudget: { name: "budget for paid models", variable: "ANYCURSOR_PAID_BUDGET", stopped: "Paid models" },
};

/** The warnings that one client has been given on one day. */
interface Warned {
  day: string;
  topics: string[];
}

const WARNED_FORMAT: StoredFormat<Warned> = {
  version: 1,
  parse: ({ day, topics }) =>
    typeof day === "string" && Array.isArray(topics) ? { day, topics: topics.map(String) } : undefined,
};

export class Budget {
  readonly #env: Environment;
  readonly #layers: SettingsLayer[];
  readonly #paths: Paths;
  readonly #today: TodaysSpend;
  /** By client. It spares a read at each step, and stands in for the files if they cannot be written. */
  readonly #warned = new Map<string, Warned>();
  #settingsStamp?: string;
  #settingsProblem?: BridgeError;
  #limits: Limits;

  /** `settings` and `layers` are what `loadSettings` returned and was given. */
  constructor({ budget, paidBudget }: Limits, env: Environment, layers: SettingsLayer[] = []) {
    this.#limits = { budget, paidBudget };
    this.#env = env;
    this.#layers = layers;
    this.#paths = findPaths(env);
    this.#today = new TodaysSpend(this.#paths.usage);
  }

  /** The budgets in dollars. An edit of the settings file applies at once. */
  limits(): Limits {
    const stats = attempt(() => statSync(this.#paths.settings, { bigint: true, throwIfNoEntry: false }));
    const stamp = `${stats?.ino} ${stats?.size} ${stats?.ctimeNs}`;
    if (stamp === this.#settingsStamp) return this.#limits;
    this.#settingsStamp = stamp;
    try {
      const { budget, paidBudget } = loadSettings(this.#env, this.#layers);
      this.#limits = { budget, paidBudget };
      this.#settingsProblem = undefined;
    } catch (error) {
      // A slip in the file must not lift the cap, so the last valid budget stays in force.
      if (!(error instanceof BridgeError)) throw error;
      this.#settingsProblem = error;
    }
    return this.#limits;
  }

  /** Whether any budget holds for this model. */
  caps(model: string): boolean {
    return this.#limitsOn(model).length > 0;
  }

  /** The error that refuses the next call to this model, if today's spend has reached a budget that holds for it. */
  refusal(model: string): BridgeError | undefined {
    const reached = this.#spentOfEachBudget(model).find(({ spent, limit }) => reaches(spent, limit));
    if (!reached) return undefined;
    const { key, limit, figures } = reached;
    const remedyFor = this.#remedyFor(key, limit);
    if (key === "budget") return new BridgeError("budget-spent", figures, { remedy: remedyFor });
    const remedy = `Included models, such as ${DEFAULT_MODEL}, still work. ${remedyFor}`;
    return limit === 0
      ? new BridgeError("budget-spent", `${model} is one`, {
          problem: "Your `paidBudget` of 0 forbids paid models",
          remedy,
        })
      : new BridgeError("budget-spent", figures, { problem: "Today's budget for paid models is spent", remedy });
  }

  /** The warnings that this client has not had today. A changed budget earns a new warning. */
  takeWarnings(model: string, client = "unknown"): string[] {
    const spentOfEachBudget = this.#spentOfEachBudget(model);
    const warnings: string[] = [];
    for (const { key, limit, spent, figures } of spentOfEachBudget) {
      if (!reaches(spent, limit * WARNING_SHARE) || !this.#isFirstWarning(client, `${key} ${limit}`)) continue;
      const { name, stopped } = BUDGETS[key];
      warnings.push(`${formatShare(spent, limit)} of today's ${name} is spent: ${figures}. ${stopped} stop at 100%.`);
    }
    if (spentOfEachBudget.length > 0 && !priceOf(model) && this.#isFirstWarning(client, `unpriced ${model}`)) {
      const name = model === "default" ? "Auto" : model;
      warnings.push(`${name} has no known price, so your budget counts its calls at a high, assumed one.`);
    }
    return warnings;
  }

  #limitsOn(model: string): { key: BudgetKey; limit: number }[] {
    const limits = this.limits();
    const keys: BudgetKey[] = isIncluded(model) ? ["budget"] : ["budget", "paidBudget"];
    return keys.flatMap((key) => (limits[key] === undefined ? [] : { key, limit: limits[key] }));
  }

  /** How much of each budget that holds for this model is spent. With none, the ledger is not read. */
  #spentOfEachBudget(model: string): { key: BudgetKey; limit: number; spent: number; figures: string }[] {
    const limits = this.#limitsOn(model);
    if (limits.length === 0) return [];
    const { counted } = this.#today.read();
    return limits.map(({ key, limit }) => {
      const figures = `${formatDollars(counted[key])} of ${formatBudget(limit)}, at list prices`;
      return { key, limit, spent: counted[key], figures };
    });
  }

  /** Names the place that sets the budget, since raising it anywhere else would have no effect. */
  #remedyFor(key: BudgetKey, limit: number): string {
    const { variable } = BUDGETS[key];
    const layer = this.#layers.findLast(({ values }) => Reflect.get(values, key) !== undefined);
    const source = this.#env[variable]?.trim() ? variable : layer?.source;
    const orWait = limit > 0 ? ", or wait until tomorrow" : "";
    if (source) return `Raise the budget in ${source} and start again${orWait}.`;
    const problem = this.#settingsProblem;
    if (problem) return `A new budget applies only once the settings are valid. ${problem.problem}.`;
    return `Raise \`${key}\` in ${this.#paths.settings}${orWait}, then send a message to go on.`;
  }

  /** Notes the warning as given. The note is a file, so that a host which is started again does not repeat it. */
  #isFirstWarning(client: string, topic: string): boolean {
    const day = dayOf(new Date());
    const topicsIn = (warned: Warned | undefined): string[] => (warned?.day === day ? warned.topics : []);
    const remembered = topicsIn(this.#warned.get(client));
    if (remembered.includes(topic)) return false;
    const name = `budget-${digestOf(client).slice(0, 12)}.json`;
    const path = join(this.#paths.notices, name);
    const stored = topicsIn(readStored(path, WARNED_FORMAT).value);
    const warned = { day, topics: [...new Set([...remembered, ...stored, topic])] };
    this.#warned.set(client, warned);
    if (stored.includes(topic)) return false;
    attempt(() => writeStored(path, WARNED_FORMAT, warned));
    return true;
  }
}
