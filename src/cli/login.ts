import { text as readAll } from "node:stream/consumers";
import { isCancel, password } from "@clack/prompts";
import { BridgeError } from "../contract/errors.ts";
import { loadSettings } from "../system/settings.ts";
import { INTERRUPTED, print } from "./output.ts";
import { withBridge } from "./with-bridge.ts";

export async function login({ key: byKey = false }: { key?: boolean }): Promise<void> {
  const key = byKey ? await readKey() : undefined;
  if (byKey && key === undefined) {
    process.exitCode = INTERRUPTED;
    return;
  }
  // Without the variable, which would go before the login when the models are fetched.
  const { CURSOR_API_KEY: overriding, ...env } = process.env;
  await withBridge(async ({ account, catalog }) => {
    const showUrl = (url: string): void =>
      print(`Sign in with your browser. If none opens, go to:\n\n  ${url}\n\nWaiting…`);
    const { email } = await (key === undefined ? account.login(showUrl) : account.loginByKey(key));
    print(`Signed in${email ? ` as ${email}` : ""}.`);
    if (overriding?.trim()) print("CURSOR_API_KEY is set and goes before this login. Unset it to use the login.");
    await catalog
      .refresh()
      .catch(() => print("Your models could not be fetched just now; `anycursor sync-models` tries again."));
    print('Try it: anycursor ask "Hello". To add Cursor to your coding tool: anycursor setup');
  }, env);
}

export function logout(): Promise<void> {
  return withBridge(async (bridge) => {
    const isCli = loadSettings(process.env).backend === "cli";
    const done = isCli
      ? "Signed out of Cursor's CLI."
      : "Signed out. The key stays valid until you revoke it in Cursor's dashboard.";
    print((await bridge.account.logout()) ? done : "There was no login to remove.");
    if (process.env.CURSOR_API_KEY?.trim()) print("CURSOR_API_KEY is still set, and will be used.");
    else if (!isCli && bridge.backend() === "cli") {
      print("Cursor's CLI will be used, with its own login. `cursor-agent logout` removes that one.");
    }
  });
}

/** Undefined if the user cancels. */
async function readKey(): Promise<string | undefined> {
  const typed = process.stdin.isTTY
    ? await password({ message: "Paste your Cursor API key", output: process.stderr })
    : await readAll(process.stdin);
  if (isCancel(typed)) return undefined;
  if (typed?.trim()) return typed.trim();
  const remedy = "Paste one at the prompt, pipe one in, or leave out --key to use the browser.";
  throw new BridgeError("invalid-request", "no key was given", { remedy });
}
