import { ERRORS, type HttpErrorCode, toBridgeError } from "../../contract/errors.ts";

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
  readonly code: HttpErrorCode;
  readonly status: number;
  /** The request's field at fault. */
  readonly field?: string;
  readonly retryable: boolean;

  constructor(code: HttpErrorCode, message: string, options: { field?: string; retryable?: boolean } = {}) {
    super(message);
    this.code = code;
    this.status = ERRORS[code].status;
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
  return new HttpError(code, ERRORS[code].status === 401 ? `${message} ${SIGN_IN}` : message, { retryable });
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
  return { error: { message, type, param: field ?? null, code: ERRORS[code].openAiCode ?? code } };
}

export function toAnthropicError({ code, status, message, field }: HttpError): object {
  // Claude Code compacts on this wording.
  const prefix = code === "context-overflow" ? "prompt is too long: " : "";
  // Anthropic's tool runner asks for a thread. Told no in this form, it sends the whole history instead.
  const details = field === "thread" ? { error_code: "thread_unsupported_request", unsupported: [field] } : undefined;
  return { type: "error", error: { type: typeOf(status, "api_error"), message: prefix + message, details } };
}
