// Every error code, with all that any layer needs to know about it. A new code is one row here and one in docs/errors.md.

export interface ErrorKind {
  problem: string;
  remedy: string;
  /** What the HTTP server answers with. */
  status: number;
  /** The code that OpenAI's clients act on, where they have one for this failure. */
  openAiCode?: string;
  /** Whether the same request may succeed later with nothing changed. */
  retryable?: true;
  /** Our own retries, by the pause before each. They are brief: a host has a longer back-off, and shows it to the user. */
  retryPausesMs?: number[];
  /** The failure goes away within seconds or not at all, so a host's long back-off would only delay the error. */
  clearsQuickly?: true;
  /** Set when the cause lies outside the request, so that other requests would fail in the same way. */
  source?: "account" | "installation";
  /** It never reaches Cursor, so a request that met it is not held back: the user may have put it right at once. */
  isLocal?: true;
}

const BRIDGE_ERRORS = {
  "not-signed-in": {
    problem: "You are not signed in to Cursor",
    remedy: "Run `anycursor login`, use your coding tool's own sign-in, or set CURSOR_API_KEY to an API key.",
    status: 401,
    source: "account",
    isLocal: true,
  },
  "key-rejected": {
    problem: "Cursor did not accept the API key",
    remedy: "Create a new key in Cursor's dashboard, or run `anycursor login` to sign in with the browser.",
    status: 401,
    source: "account",
    // Cursor is reported to reject a valid key after a quarter of an hour's idleness. The SDK then signs in afresh.
    retryPausesMs: [0],
  },
  "login-failed": {
    problem: "The browser sign-in did not finish",
    remedy: "Check your network and sign in again, or use an API key with `anycursor login --key`.",
    status: 401,
    source: "account",
  },
  "access-denied": {
    problem: "Cursor does not allow this request for your account",
    remedy: "Choose another model, or check your plan and your team's settings in Cursor's dashboard.",
    status: 403,
    source: "account",
  },
  "unknown-model": {
    problem: "Cursor has no such model",
    remedy: "Choose one from `anycursor models`.",
    status: 404,
    openAiCode: "model_not_found",
  },
  "quota-spent": {
    problem: "Your Cursor quota is used up",
    remedy:
      "Choose another model, buy credit or raise the cap at grok.com/dashboard/billing (older plans: cursor.com/dashboard/billing), or wait until your usage resets.",
    status: 429,
    source: "account",
    openAiCode: "insufficient_quota",
  },
  "budget-spent": {
    problem: "Today's budget is spent",
    remedy: "Raise the `budget` setting or wait until tomorrow, then send the message again.",
    status: 402,
    source: "account",
    openAiCode: "insufficient_quota",
    isLocal: true,
  },
  "rate-limited": {
    problem: "Cursor is throttling requests",
    remedy: "Wait a moment, then send the message again.",
    retryable: true,
    status: 429,
    openAiCode: "rate_limit_exceeded",
  },
  "context-overflow": {
    problem: "The conversation does not fit the model's context window",
    remedy: "Compact the conversation, or choose a model with a larger window.",
    status: 400,
    openAiCode: "context_length_exceeded",
  },
  "request-rejected": {
    problem: "Cursor refused the request",
    remedy: "Change the message or choose another model.",
    status: 400,
  },
  "outdated-client": {
    problem: "Cursor no longer accepts this version of its client",
    remedy: "Update anycursor, which brings a newer version of Cursor's SDK.",
    status: 400,
    source: "installation",
  },
  "service-failed": {
    problem: "Cursor's service could not finish the request",
    remedy: "Send the message again; if that keeps failing, check Cursor's status page.",
    retryable: true,
    status: 502,
    retryPausesMs: [200],
  },
  "connection-lost": {
    problem: "The connection to Cursor broke off or could not be made",
    remedy: "Check your network and proxy, then send the message again. Behind a VPN, try ANYCURSOR_HTTP1=true.",
    retryable: true,
    status: 502,
    retryPausesMs: [200, 800],
    clearsQuickly: true,
  },
  "proxy-failed": {
    problem: "Cursor cannot be reached",
    remedy: "Then send the message again, after restarting your coding tool if you changed a variable.",
    status: 502,
    isLocal: true,
  },
  stalled: {
    problem: "Cursor stopped responding",
    remedy: "Check your network, then send the message again.",
    retryable: true,
    status: 504,
    clearsQuickly: true,
  },
  "engine-stopped": {
    problem: "The engine process that runs Cursor's SDK stopped",
    remedy: "Send the message again, which starts a new one.",
    retryable: true,
    status: 503,
    retryPausesMs: [0],
    clearsQuickly: true,
    source: "installation",
  },
  "cli-stopped": {
    problem: "Cursor's CLI stopped before it had finished",
    remedy: "Send the message again, which starts a new one.",
    retryable: true,
    status: 503,
    retryPausesMs: [0],
    clearsQuickly: true,
    source: "installation",
  },
  "cli-unusable": {
    problem: "Cursor's CLI cannot be used",
    remedy: "Run `cursor-agent update`, or use the SDK: run `anycursor login` with `backend` set to `auto`.",
    status: 500,
    source: "installation",
    isLocal: true,
  },
  "agent-lost": {
    problem: "Cursor's saved state of this conversation cannot be used",
    remedy: "Send the message again, which sends the history to a new agent.",
    retryable: true,
    status: 503,
    clearsQuickly: true,
  },
  "native-tool": {
    problem: "Cursor started one of its own tools, outside your coding tool's permissions, so the run was stopped",
    remedy: "Send the message again, or choose another model.",
    status: 502,
  },
  "work-interrupted": {
    problem: "Cursor may already have changed things with its own tools, so nothing is repeated",
    remedy: "Look at what it did, then say how to go on.",
    status: 409,
  },
  "sandbox-unavailable": {
    problem: "Cursor's sandbox cannot be used on this system, so nothing was run",
    remedy: "Turn the `sandbox` setting off to run without it, or set `tools` to `host`.",
    status: 500,
  },
  "untrusted-project": {
    problem: "Cursor's CLI would start commands of this project that you have not trusted, so nothing was run",
    remedy: "Run `anycursor trust` in the project, in a terminal of your own.",
    status: 403,
    isLocal: true,
  },
  "invalid-request": {
    problem: "The request is not valid",
    remedy: "Correct it and send it again.",
    status: 400,
  },
  "invalid-settings": {
    problem: "anycursor's settings are not valid",
    remedy: "Correct them and start again.",
    status: 500,
  },
  "state-unwritable": {
    problem: "anycursor cannot write to its state folder",
    remedy: "Free some disk space, or point XDG_STATE_HOME at a folder that you can write to.",
    status: 500,
    source: "installation",
    isLocal: true,
  },
  closed: {
    problem: "anycursor was shut down during the request",
    remedy: "Start it again, then send the message again.",
    status: 503,
    source: "installation",
    isLocal: true,
  },
  bug: {
    problem: "anycursor hit an unexpected fault",
    remedy: "Please report it, with the file anycursor.log from the state folder.",
    status: 500,
    source: "installation",
  },
} satisfies Record<string, ErrorKind>;

/** These are about a request to the HTTP server, so a caller of the library never meets them. */
const SERVER_ERRORS = {
  "unknown-response": {
    problem: "The server has no response with that id",
    remedy: "Send the whole history instead.",
    status: 400,
    openAiCode: "previous_response_not_found",
  },
  "token-rejected": {
    problem: "The server's token is missing or wrong",
    remedy: "Use the output of `anycursor token` as the API key.",
    status: 401,
    openAiCode: "invalid_api_key",
  },
  "foreign-request": {
    problem: "The request comes from a web page or another machine",
    remedy: "Call the server from a program on this machine.",
    status: 403,
  },
  "unknown-route": { problem: "The server has no such route", remedy: "Check the client's base URL.", status: 404 },
  "wrong-method": {
    problem: "The route does not take this method",
    remedy: "Use the method that it names.",
    status: 405,
  },
  "body-too-large": { problem: "The request is too large", remedy: "Compact the conversation.", status: 413 },
  "body-encoded": { problem: "The request's encoding cannot be read", remedy: "Send it uncompressed.", status: 415 },
  "no-websocket": {
    problem: "The server does not speak WebSocket",
    remedy: "Send the request over HTTP.",
    status: 426,
  },
  "reply-rejected": {
    problem: "The model's reply does not have the form that was asked for",
    remedy: "Send the request again, or choose another model.",
    status: 502,
  },
} satisfies Record<string, ErrorKind>;

export type ErrorCode = keyof typeof BRIDGE_ERRORS;
export type HttpErrorCode = ErrorCode | keyof typeof SERVER_ERRORS;

export const ERRORS: Record<HttpErrorCode, ErrorKind> = { ...BRIDGE_ERRORS, ...SERVER_ERRORS };

/**
 * What a refused request held that may have caused the refusal, so that the request could succeed without it: the saved
 * state of the agent, or an image that is too large for the model's provider.
 */
export type Suspect = "agent-state" | "image";

/** The one error type. Recognise it by `code`: a host may load a second copy of this package. */
export class BridgeError extends Error {
  override readonly name = "BridgeError";
  readonly code: ErrorCode;
  /** Whether the same request may succeed later with nothing changed. */
  readonly retryable: boolean;
  /** The two halves of the message. The remedy is empty where only Cursor's own words can say what to do. */
  readonly problem: string;
  readonly remedy: string;
  /** The specific cause, such as Cursor's own words. It is a part of `problem`. */
  readonly detail?: string;
  readonly suspect?: Suspect;

  constructor(
    code: ErrorCode,
    detail?: string,
    options: ErrorOptions & { problem?: string; remedy?: string; suspect?: Suspect } = {},
  ) {
    const kind = ERRORS[code];
    const headline = options.problem ?? kind.problem;
    const problem = detail ? `${headline}: ${detail.replace(/(?<![.\s])[.\s]+$/, "")}` : headline;
    const remedy = options.remedy ?? kind.remedy;
    super(`${problem}. ${remedy}`.trimEnd(), options);
    this.problem = problem;
    this.remedy = remedy;
    this.detail = detail;
    this.suspect = options.suspect;
    this.code = code;
    this.retryable = kind.retryable ?? false;
  }
}

/** The same failure in a form that nobody retries, and that no host answers by compacting and asking again. */
export function afterChanges(error: BridgeError): BridgeError {
  const remedy = `${error.retryable ? "" : error.remedy} ${ERRORS["work-interrupted"].remedy}`.trimStart();
  return new BridgeError("work-interrupted", error.problem, { cause: error, remedy });
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export function toBridgeError(thrown: unknown): BridgeError {
  return thrown instanceof BridgeError ? thrown : new BridgeError("bug", messageOf(thrown), { cause: thrown });
}
