interface Advice {
  problem: string;
  remedy: string;
  retryable?: true;
}

const ADVICE = {
  "not-signed-in": {
    problem: "You are not signed in to Cursor",
    remedy: "Run `anycursor login`, use your tool's own sign-in, or set CURSOR_API_KEY to an API key.",
  },
  "key-rejected": {
    problem: "Cursor did not accept the API key",
    remedy:
      "Create a new key in Cursor's dashboard or run `anycursor login`. A key in your tool's sign-in or in CURSOR_API_KEY goes before that login.",
  },
  "login-failed": {
    problem: "The browser sign-in did not finish",
    remedy: "Check your network and start it again, or sign in with an API key.",
  },
  "access-denied": {
    problem: "Cursor does not allow this request for your account",
    remedy: "Choose another model, or check your plan and your team's settings in Cursor's dashboard.",
  },
  "unknown-model": { problem: "Cursor has no such model", remedy: "Choose another model." },
  "quota-spent": {
    problem: "Your Cursor quota is used up",
    remedy: "Choose another model, raise the spending cap in Cursor's dashboard, or wait for the next billing period.",
  },
  "rate-limited": {
    problem: "Cursor is throttling requests",
    remedy: "Wait a moment, then send the message again.",
    retryable: true,
  },
  "context-overflow": {
    problem: "The conversation does not fit the model's context window",
    remedy: "Compact the conversation, or choose a model with a larger window.",
  },
  "request-rejected": {
    problem: "Cursor refused the request",
    remedy: "Change the message or choose another model.",
  },
  "service-failed": {
    problem: "Cursor's service could not finish the request",
    remedy: "Send the message again; if that keeps failing, check Cursor's status page.",
    retryable: true,
  },
  "connection-lost": {
    problem: "The connection to Cursor broke off or could not be made",
    remedy: "Check your network and proxy, then send the message again. Behind a VPN, try ANYCURSOR_HTTP1=true.",
    retryable: true,
  },
  "proxy-failed": {
    problem: "Cursor cannot be reached",
    remedy: "Then send the message again, after restarting your tool if you changed a variable.",
  },
  stalled: {
    problem: "Cursor stopped responding",
    remedy: "Check your network, then send the message again.",
    retryable: true,
  },
  "engine-stopped": {
    problem: "The engine process that runs Cursor's SDK stopped",
    remedy: "Send the message again, which starts a new one.",
    retryable: true,
  },
  "cli-stopped": {
    problem: "Cursor's CLI stopped before it had finished",
    remedy: "Send the message again, which starts a new one.",
    retryable: true,
  },
  "cli-unusable": {
    problem: "Cursor's CLI cannot be used",
    remedy: "Run `cursor-agent update`, or use the SDK: run `anycursor login` with `backend` set to `auto`.",
  },
  "agent-lost": {
    problem: "Cursor's saved state of this conversation cannot be used",
    remedy: "Send the message again, which restates the history.",
    retryable: true,
  },
  "native-tool": {
    problem: "Cursor started one of its own tools, outside your tool's permissions, so the run was stopped",
    remedy: "Send the message again, or choose another model.",
  },
  "work-interrupted": {
    problem: "Cursor may already have changed things with its own tools, so nothing is repeated",
    remedy: "Look at what it did, then say how to go on.",
  },
  "sandbox-unavailable": {
    problem: "Cursor's sandbox cannot be used on this system, so nothing was run",
    remedy: "Turn the `sandbox` setting off to run without it, or set `tools` to `host`.",
  },
  "invalid-request": { problem: "The request is not valid", remedy: "Correct it and send it again." },
  "invalid-settings": { problem: "anycursor's settings are not valid", remedy: "Correct them and start again." },
  "state-unwritable": {
    problem: "anycursor cannot write to its state folder",
    remedy: "Free some disk space, or point XDG_STATE_HOME at a folder that you can write to.",
  },
  closed: { problem: "The bridge to Cursor was shut down", remedy: "Start it again and resend the message." },
  bug: { problem: "anycursor hit an unexpected fault", remedy: "Please report it, with the log in the state folder." },
} satisfies Record<string, Advice>;

export type ErrorCode = keyof typeof ADVICE;

/** The one error type. Recognise it by `code`: a host may load a second copy of this package. */
export class BridgeError extends Error {
  override readonly name = "BridgeError";
  readonly code: ErrorCode;
  /** Whether the same request may succeed later with nothing changed. */
  readonly retryable: boolean;
  /** The two halves of the message. */
  readonly problem: string;
  readonly remedy: string;

  /** `detail` is the specific cause, such as Cursor's own words. */
  constructor(code: ErrorCode, detail?: string, options: ErrorOptions & { remedy?: string } = {}) {
    const advice: Advice = ADVICE[code];
    const problem = detail ? `${advice.problem}: ${detail.replace(/[.\s]+$/, "")}` : advice.problem;
    const remedy = options.remedy ?? advice.remedy;
    super(`${problem}. ${remedy}`, options);
    this.problem = problem;
    this.remedy = remedy;
    this.code = code;
    this.retryable = advice.retryable ?? false;
  }
}

/** The same failure in a form that nobody retries, and that no host answers by compacting and asking again. */
export function afterChanges(error: BridgeError): BridgeError {
  const remedy = `${error.retryable ? "" : `${error.remedy} `}${ADVICE["work-interrupted"].remedy}`;
  return new BridgeError("work-interrupted", error.problem, { cause: error, remedy });
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export function toBridgeError(thrown: unknown): BridgeError {
  return thrown instanceof BridgeError ? thrown : new BridgeError("bug", messageOf(thrown), { cause: thrown });
}
