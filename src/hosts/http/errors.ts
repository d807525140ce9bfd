import { ERRORS, type HttpErrorCode, toBridgeError } from "../../contract/errors.ts";

/** OpenAI and Anthropic give an error's type by its status, and use the same words. */
const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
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

  /** The code's row in the error table supplies the status, and the message unless there is a more exact one. */
  constructor(code: HttpErrorCode, message?: string, options: { field?: string; status?: number } = {}) {
    const kind = ERRORS[code];
    super(message ?? `${kind.problem}. ${kind.remedy}`);
    this.code = code;
    this.status = options.status ?? kind.status;
    this.field = options.field;
    this.retryable = kind.retryable ?? false;
  }

  /** `serverFault` is the protocol's word for a status of 500 or more. */
  type(serverFault: string): string {
    return ERROR_TYPES[this.status] ?? (this.status < 500 ? "invalid_request_error" : serverFault);
  }

  /** The official clients obey `x-should-retry`. Without it they would retry a spent quota. */
  headers(): Record<string, string> {
    const delay = this.retryable ? RETRY_AFTER_SECONDS[this.status] : undefined;
    return {
      "x-should-retry": String(this.retryable),
      ...(delay && { "retry-after": delay }),
      ...(this.code === "token-rejected" && { "www-authenticate": "Bearer" }),
    };
  }
}

export function invalidField(field: string, problem: string): HttpError {
  return new HttpError("invalid-request", `${field}: ${problem}`, { field });
}

export function toHttpError(thrown: unknown): HttpError {
  if (thrown instanceof HttpError) return thrown;
  const { code, message } = toBridgeError(thrown);
  return new HttpError(code, ERRORS[code].status === 401 ? `${message} ${SIGN_IN}` : message);
}
