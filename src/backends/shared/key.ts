import { BridgeError } from "../../contract/errors.ts";
import type { Environment } from "../../system/paths.ts";
import type { Redactor } from "../../system/redact.ts";

/** To be called before a key leaves this process. It refuses a malformed key, and keeps a good one out of the log. */
export function admitKey(apiKey: string | undefined, redactor: Redactor): void {
  // Cursor would put such a key in a header, and report the failure as a network fault that quotes the key.
  if (/[^!-~]/.test(apiKey ?? "")) {
    const remedy = "Copy the key again, with nothing before or after it.";
    throw new BridgeError("key-rejected", "it holds a space or an odd character", { remedy });
  }
  redactor.add(apiKey);
}

/** A user may have three keys at once, so the remedy for a rejected one says which it was. */
export function remedyForRejectedKey(apiKey: string | undefined, env: Environment): string {
  if (!apiKey) return "It was the key of anycursor's stored login. Run `anycursor login` again.";
  if (apiKey === env.CURSOR_API_KEY?.trim()) {
    return "It was the key in CURSOR_API_KEY. Create a new key in Cursor's dashboard, or unset the variable and run `anycursor login`. Then restart the program that has the variable.";
  }
  return "It was the key from your coding tool's sign-in, or from the calling program. Create a new key in Cursor's dashboard and enter it there.";
}
