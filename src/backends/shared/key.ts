import { BridgeError } from "../../contract/errors.ts";
import type { Redactor } from "../../system/redact.ts";

/** To be called before a key leaves this process. */
export function admitKey(apiKey: string | undefined, redactor: Redactor): void {
  // Cursor would put such a key in a header, and report the failure as a network fault that quotes the key.
  if (/[^!-~]/.test(apiKey ?? "")) throw new BridgeError("key-rejected", "it holds a space or an odd character");
  redactor.add(apiKey);
}
