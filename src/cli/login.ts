import { isCancel, password } from "@clack/prompts";
import type { HostBridge } from "../bridge.ts";
import { BACKENDS, backendForLogin } from "../registry/backends.ts";
import { BridgeError } from "../contract/errors.ts";
import { loadSettings } from "../system/settings.ts";
import { INTERRUPTED, print } from "../terminal/output.ts";
import { readStandardInput } from "./piped-input.ts";
import { withBridge } from "./with-bridge.ts";

export async function login({ key: byKey = false }: { key?: boolean }): Promise<void> {
  const key = byKey ? await readKey() : undefined;
  if (byKey && key === undefined) {
    process.exitCode = INTERRUPTED;
    return;
  }
  // Without the variable, which would override the login when the models are fetched.
  const { CURSOR_API_KEY: overriding, ...env } = process.env;
  const signIn = async ({ account, catalog }: HostBridge): Promise<void> => {
    const showUrl = (url: string): void =>
      print(`Sign in with your browser. If none opens, go to:\n\n  ${url}\n\nWaiting…`);
    const { email } = await (key === undefined ? account.login(showUrl) : account.loginByKey(key));
    print(`Signed in${email ? ` as ${email}` : ""}.`);
    if (overriding?.trim()) print("CURSOR_API_KEY is set and overrides this login. Unset it to use the login.");
    await catalog
      .refresh()
      .catch(() => print("Your models could not be fetched just now; `anycursor sync-models` tries again."));
    print('Try it with: anycursor ask "Hello". To open your coding tool on Cursor\'s models: anycursor launch');
  };
  await withBridge(signIn, { env, callsCursor: true });
}

export function logout(): Promise<void> {
  return withBridge(async (bridge) => {
    const signedOutOf = backendForLogin(loadSettings(process.env));
    print((await bridge.account.logout()) ? BACKENDS[signedOutOf].login.signedOut : "There was no login to remove.");
    if (process.env.CURSOR_API_KEY?.trim()) print("CURSOR_API_KEY is still set, and will be used.");
    else if (bridge.backend() !== signedOutOf) {
      const { label, login } = BACKENDS[bridge.backend()];
      print(`${label} will be used, with its own login. \`${login.logoutCommand}\` removes that one.`);
    }
  });
}

/** Undefined if the user cancels. */
async function readKey(): Promise<string | undefined> {
  const typed = process.stdin.isTTY
    ? await password({ message: "Paste your Cursor API key", output: process.stderr })
    : await readStandardInput();
  if (isCancel(typed)) return undefined;
  // A key is often copied with the quotes that it had in a config file, or that cmd.exe's echo keeps.
  const key = typed
    ?.trim()
    .replace(/^["'“‘](.*)["'”’]$/, "$1")
    .trim();
  if (key) return key;
  const remedy = "Paste one at the prompt, pipe one in, or leave out --key to use the browser.";
  throw new BridgeError("invalid-request", "no key was given", { remedy });
}
