// What must be settled before a client starts: a sign-in, the account's models, and the one to start on.
import { describeSignIn } from "../backends/registry.ts";
import type { HostBridge } from "../bridge.ts";
import { toBridgeError } from "../contract/errors.ts";
import { DEFAULT_MODEL } from "../models/catalog.ts";
import { type ModelInfo, resolveModel } from "../models/select.ts";
import type { Environment } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";
import { findModel } from "./models.ts";

export type Tell = (message: string) => void;

const DAY_MS = 24 * 60 * 60 * 1000;
const WARNING_MS = 7 * DAY_MS;
const FETCH_LIMIT_MS = 20_000;

/** A sentence for a login that has expired, or will within a week. */
export function expiryWarning(expiresAt: number | undefined, loginCommand: string): string | undefined {
  const left = (expiresAt ?? Infinity) - Date.now();
  if (left > WARNING_MS) return undefined;
  const days = Math.round(left / DAY_MS);
  const when =
    left <= 0 ? "has expired" : `expires ${left < DAY_MS ? "within a day" : `in ${days} day${days === 1 ? "" : "s"}`}`;
  return `Your Cursor login ${when}. Run \`${loginCommand}\` to renew it.`;
}

/** Asks Cursor nothing while there is a login and a list of models, so that an ordinary launch does not wait. */
export async function ensureSignIn(
  bridge: HostBridge,
  settings: Settings,
  env: Environment,
  tell: Tell,
): Promise<void> {
  const { source, expiresAt = Infinity, backend } = describeSignIn(settings, env);
  const warning = expiryWarning(expiresAt, backend.login.command);
  if (!source) await signIn(bridge, "You are not signed in to Cursor.", tell);
  else if (expiresAt <= Date.now()) await signIn(bridge, "Your Cursor login has expired.", tell);
  else if (warning) tell(warning);
}

async function signIn({ account }: HostBridge, reason: string, tell: Tell): Promise<void> {
  const showUrl = (url: string): void =>
    tell(`${reason} Sign in with your browser. If none opens, go to:\n\n  ${url}\n\nWaiting…`);
  const { email } = await account.login(showUrl);
  tell(`Signed in${email ? ` as ${email}` : ""}.`);
}

/** A client reads its list once, so the first launch waits for the account's. Later ones refresh it for the next. */
export async function ensureModels(bridge: HostBridge, tell: Tell): Promise<void> {
  if (bridge.catalog.read().fetchedAt !== undefined) return;
  const fetchModels = (): Promise<unknown> => bridge.catalog.refresh(AbortSignal.timeout(FETCH_LIMIT_MS));
  try {
    await fetchModels();
  } catch (thrown) {
    const { code, problem } = toBridgeError(thrown);
    if (code === "key-rejected") throw thrown;
    if (code !== "not-signed-in") return tell(`${problem}. The picker shows the models that ship with anycursor.`);
    // Whether Cursor's CLI is signed in shows only now.
    await signIn(bridge, "You are not signed in to Cursor.", tell);
    await fetchModels();
  }
}

export async function chooseModel(
  bridge: HostBridge,
  wanted: string | undefined,
  settings: Settings,
): Promise<ModelInfo> {
  const { models } = bridge.catalog.read();
  if (wanted === undefined) {
    // A free plan does not have our default.
    const { id = DEFAULT_MODEL } = models.find((model) => model.id === DEFAULT_MODEL) ?? models[0] ?? {};
    return resolveModel(models, id, settings);
  }
  const known = findModel(models, wanted, settings);
  if (known) return known;
  // The model may be newer than the stored list.
  const { after } = await bridge.catalog.refresh(AbortSignal.timeout(FETCH_LIMIT_MS)).catch(() => ({ after: models }));
  return resolveModel(after, wanted, settings);
}
