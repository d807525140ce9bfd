// The daily budget. Every process reads the same setting and the same ledger, so it holds across all of them.
import { statSync } from "node:fs";
import { join } from "node:path";
import { BridgeError } from "../contract/errors.ts";
import { digestOf } from "../contract/records.ts";
import { priceOf } from "../models/facts.ts";
import { readStored, type StoredFormat, writeStored } from "../state/files.ts";
import { dayOf } from "../state/ledger.ts";
import { TodaysSpend } from "../state/ledger-totals.ts";
import { attempt } from "../system/files.ts";
import { type Environment, findPaths, type Paths } from "../system/paths.ts";
import { loadSettings, type Settings, type SettingsLayer } from "../system/settings.ts";
import { formatBudget, formatDollars, formatShare } from "./format.ts";

const WARNING_SHARE = 0.8;
/** Sums of binary fractions can fall just short: ten calls of $0.10 add up to 0.9999999999999999. */
const ROUNDING_ERROR = 1e-9;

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
  /** What this process has spent today but could not write to the ledger. */
  #unrecorded = { day: "", dollars: 0 };
  /** By client. It spares a read at each step, and stands in for the files if they cannot be written. */
  readonly #warned = new Map<string, Warned>();
  #settingsStamp?: string;
  #settingsProblem?: BridgeError;
  #limit?: number;

  /** `settings` and `layers` are what `loadSettings` returned and was given. */
  constructor(settings: Pick<Settings, "budget">, env: Environment, layers: SettingsLayer[] = []) {
    this.#limit = settings.budget;
    this.#env = env;
    this.#layers = layers;
    this.#paths = findPaths(env);
    this.#today = new TodaysSpend(this.#paths.usage);
  }

  /** The budget in dollars, if there is one. An edit of the settings file applies at once. */
  limit(): number | undefined {
    const stats = attempt(() => statSync(this.#paths.settings, { bigint: true, throwIfNoEntry: false }));
    const stamp = `${stats?.ino} ${stats?.size} ${stats?.ctimeNs}`;
    if (stamp === this.#settingsStamp) return this.#limit;
    this.#settingsStamp = stamp;
    try {
      this.#limit = loadSettings(this.#env, this.#layers).budget;
      this.#settingsProblem = undefined;
    } catch (error) {
      // A slip in the file must not lift the cap, so the last valid budget stays in force.
      if (!(error instanceof BridgeError)) throw error;
      this.#settingsProblem = error;
    }
    return this.#limit;
  }

  /** The error that refuses the next model call, if today's spend and any `unreported` dollars have reached the budget. */
  refusal(unreported = 0): BridgeError | undefined {
    const limit = this.limit();
    if (limit === undefined) return undefined;
    const spent = this.#spent() + unreported;
    if (spent + ROUNDING_ERROR < limit) return undefined;
    const detail = `${formatDollars(spent)} of ${formatBudget(limit)}, at list prices`;
    return new BridgeError("budget-spent", detail, { remedy: this.#howToGoOn() });
  }

  /** The warnings that this client has not had today. A changed budget earns a new warning. */
  takeWarnings(model: string, client = "unknown"): string[] {
    const limit = this.limit();
    if (limit === undefined) return [];
    const spent = this.#spent();
    const warnings: string[] = [];
    if (spent + ROUNDING_ERROR >= limit * WARNING_SHARE && this.#isFirstWarning(client, `budget ${limit}`)) {
      const figures = `${formatDollars(spent)} of ${formatBudget(limit)}, at list prices`;
      warnings.push(`${formatShare(spent, limit)} of today's budget is spent: ${figures}. Model calls stop at 100%.`);
    }
    if (!priceOf(model) && this.#isFirstWarning(client, `unpriced ${model}`)) {
      const name = model === "default" ? "Auto" : model;
      warnings.push(`${name} has no known price, so its calls cannot be counted toward your budget.`);
    }
    return warnings;
  }

  addUnrecorded(dollars: number): void {
    this.#unrecorded = { day: dayOf(new Date()), dollars: this.#unrecordedToday() + dollars };
  }

  #spent(): number {
    return this.#today.read().dollars + this.#unrecordedToday();
  }

  #unrecordedToday(): number {
    return this.#unrecorded.day === dayOf(new Date()) ? this.#unrecorded.dollars : 0;
  }

  /** Names the place that sets the budget, since raising it anywhere else would have no effect. */
  #howToGoOn(): string {
    const layer = this.#layers.findLast(({ values }) => "budget" in values && values.budget !== undefined);
    const source = this.#env.ANYCURSOR_BUDGET?.trim() ? "ANYCURSOR_BUDGET" : layer?.source;
    if (source) return `Wait until tomorrow, or raise the budget in ${source} and start again.`;
    const problem = this.#settingsProblem;
    if (problem) return `A new budget applies only once the settings are valid. ${problem.problem}.`;
    return `Raise \`budget\` in ${this.#paths.settings} or wait until tomorrow, then send a message to go on.`;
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
