import { BridgeError, type ErrorCode } from "../../contract/errors.ts";
import type { Redactor } from "../../system/redact.ts";
import { codeByWording, toDetail } from "../shared/wording.ts";
import type { Exit } from "./cli-process.ts";

const KEPT_LINES = 20;
const LONGEST_LINE = 2000;
const TRUST = /workspace trust required/i;
const SIGN_IN = /authentication required|not (logged|signed) in|not authenticated/i;
/** Hundreds of ids, any of which could be mistaken for a cause. */
const LIST_OF_MODELS = /\s*Available models:.*/s;

/** What only the CLI says. These go before the wording that it shares with the SDK. */
const OWN_WORDING: [RegExp, ErrorCode, remedy?: string][] = [
  [TRUST, "cli-unusable"],
  [/unknown (option|command)/i, "cli-unusable"],
  [/keychain/i, "not-signed-in", "Unlock the keychain with `security unlock-keychain`, or set CURSOR_API_KEY."],
  [/\b(chat|session|conversation)\b.*not found/i, "agent-lost"],
  [/api key is invalid/i, "key-rejected"],
];

export function notSignedIn(detail?: string): BridgeError {
  const remedy = "Run `cursor-agent login` or `anycursor login`, or set CURSOR_API_KEY to an API key.";
  return new BridgeError("not-signed-in", detail, { remedy });
}

/** The CLI has no error event. It complains in plain text, on either stream. */
export class Complaints {
  readonly #lines: string[] = [];
  readonly #redactor: Redactor;
  readonly #hasKey: boolean;
  /** It has asked a question, and may wait for ever for the answer. */
  isStuck = false;

  constructor(redactor: Redactor, apiKey: string | undefined) {
    this.#redactor = redactor;
    this.#hasKey = apiKey !== undefined;
  }

  add(line: string): void {
    if (!line.trim()) return;
    this.isStuck ||= TRUST.test(line);
    if (this.#lines.push(this.#redactor.redact(line).slice(0, LONGEST_LINE)) > KEPT_LINES) this.#lines.shift();
  }

  /** Without an exit, the failure is one that the CLI reported while it ran. */
  toError(exit?: Exit): BridgeError {
    if (exit?.neverStarted) return new BridgeError("cli-unusable", toDetail(exit.status, this.#redactor));
    const text = this.#lines.join("\n").replace(LIST_OF_MODELS, "");
    const detail = toDetail(text, this.#redactor);
    // What a process said before it was killed is not why it was.
    if (exit?.code === null || (exit && !text)) return new BridgeError("cli-stopped", exit.status);
    const [, code, remedy] = OWN_WORDING.find(([pattern]) => pattern.test(text)) ?? [];
    if (code) return new BridgeError(code, detail, { remedy });
    if (SIGN_IN.test(text)) return this.#hasKey ? new BridgeError("key-rejected", detail) : notSignedIn(detail);
    const shared = codeByWording(text);
    if (shared === "key-rejected" && !this.#hasKey) return notSignedIn(detail);
    return new BridgeError(shared ?? (exit?.code === 0 ? "cli-stopped" : "request-rejected"), detail);
  }
}
