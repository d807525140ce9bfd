import { type ErrorCode, toBridgeError } from "../../contract/errors.ts";

/** A new error code does not compile until it has a status. */
const BRIDGE_STATUS = {
  "not-signed-in": 401,
  "key-rejected": 401,
  "login-failed": 401,
  "access-denied": 403,
  "unknown-model": 404,
  "quota-spent": 429,
  "rate-limited": 429,
  "context-overflow": 400,
  "request-rejected": 400,
  "service-failed": 502,
  "connection-lost": 502,
  "proxy-failed": 502,
  stalled: 504,
  "engine-stopped": 503,
  "cli-stopped": 503,
  "cli-unusable": 500,
  "agent-lost": 503,
  "native-tool": 502,
  "work-interrupted": 409,
  "sandbox-unavailable": 500,
  "invalid-request": 400,
  "invalid-settings": 500,
  "state-unwritable": 500,
  closed: 503,
  bug: 500,
} satisfies Record<ErrorCode, number>;

const STATUS = {
  ...BRIDGE_STATUS,
  "unknown-response": 400,
  "token-rejected": 401,
  "foreign-request": 403,
  "unknown-route": 404,
  "wrong-method": 405,
  "body-too-large": 413,
  "body-encoded": 415,
  "reply-rejected": 502,
};

type Code = keyof typeof STATUS;

/** Clients act on these: they compact, or stop retrying. */
const OPENAI_CODES: Partial<Record<Code, string>> = {
  "token-rejected": "invalid_api_key",
  "unknown-model": "model_not_found",
  "unknown-response": "previous_response_not_found",
  "quota-spent": "insufficient_quota",
  "rate-limited": "rate_limit_exceeded",
  "context-overflow": "context_length_exceeded",
};

const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
};

/** Cursor names no delay, so these are ours. */
const RETRY_AFTER_SECONDS: Record<number, string> = { 429: "10", 503: "1" };

const SIGN_IN = "Do that where `anycursor serve` runs; this client's API key stays the server's token.";

export class HttpError extends Error {
  override readonly name = "HttpError";
  readonly code: Code;
  readonly status: number;
  /** The request's field at fault. */
  readonly field?: string;
  readonly retryable: boolean;

  constructor(code: Code, message: string, options: { field?: string; retryable?: boolean } = {}) {
    super(message);
    this.code = code;
    this.status = STATUS[code];
    this.field = options.field;
    this.retryable = options.retryable ?? false;
  }
}

export function invalidField(field: string, problem: string): HttpError {
  return new HttpError("invalid-request", `${field}: ${problem}`, { field });
}

export function toHttpError(thrown: unknown): HttpError {
  if (thrown instanceof HttpError) return thrown;
  const { code, message, retryable } = toBridgeError(thrown);
  return new HttpError(code, STATUS[code] === 401 ? `${message} ${SIGN_IN}` : message, { retryable });
}

/** The official clients obey `x-should-retry`. Without it they would retry a spent quota. */
export function errorHeaders({ code, status, retryable }: HttpError): Record<string, string> {
  const delay = retryable ? RETRY_AFTER_SECONDS[status] : undefined;
  return {
    "x-should-retry": String(retryable),
    ...(delay && { "retry-after": delay }),
    ...(code === "token-rejected" && { "www-authenticate": "Bearer" }),
  };
}

function typeOf(status: number, serverFault: string): string {
  return ERROR_TYPES[status] ?? (status < 500 ? "invalid_request_error" : serverFault);
}

export function toOpenAiError({ code, status, message, field }: HttpError): {
  error: { message: string; type: string; param: string | null; code: string };
} {
  const type = code === "quota-spent" ? "insufficient_quota" : typeOf(status, "server_error");
  return { error: { message, type, param: field ?? null, code: OPENAI_CODES[code] ?? code } };
}

export function toAnthropicError({ code, status, message, field }: HttpError): object {
  // Claude Code compacts on this wording.
  const prefix = code === "context-overflow" ? "prompt is too long: " : "";
  // Anthropic's tool runner asks for a thread. Told no in this form, it sends the whole history instead.
  const details = field === "thread" ? { error_code: "thread_unsupported_request", unsupported: [field] } : undefined;
  return { type: "error", error: { type: typeOf(status, "api_error"), message: prefix + message, details } };
}
