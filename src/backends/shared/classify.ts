// Turns a failure of Cursor's into one of our errors. Both backends get little more than text, in one of two forms:
//   "[status] words"   a Connect or REST status. Cursor's own explanation, if there was one, has been dropped.
//   "Title Detail"     an explanation that Cursor wrote for the user, of a refusal that it has marked as final.
// The CLI puts the class of the error in front of either. What the structure says overrides what the words suggest.
import { BridgeError, ERRORS, type ErrorCode } from "../../contract/errors.ts";
import { type Redactor, withoutControlCodes } from "../../system/redact.ts";
import { KNOWN_CLI_FAILURES, KNOWN_FAILURES, type KnownFailure } from "./known-failures.ts";

export interface CursorFailure {
  message: string;
  /** The SDK's error class, its code and the HTTP status, where it gave them. */
  name?: string;
  code?: string;
  httpStatus?: number;
  /** The code for a failure that has no structure and no words that we know. The default is `request-rejected`. */
  fallback?: ErrorCode;
}

export interface FailureContext {
  backend: "sdk" | "cli";
  /** For the CLI: whether it was given a key, rather than relying on its own login. */
  hasKey?: boolean;
  /** What to advise if the key was rejected. See `remedyForRejectedKey`. */
  keyRemedy?: string;
  redactor: Redactor;
}

type Diagnosis = Pick<KnownFailure, "code" | "problem" | "remedy" | "suspect">;

interface ParsedFailure {
  /** The CLI's class for the error. */
  mark?: string;
  status?: string;
  words: string;
}

const CLI_SIGN_IN = "Run `cursor-agent login` or `anycursor login`, or set CURSOR_API_KEY to an API key.";
const MAX_READ_LENGTH = 8000;
const MAX_DETAIL_LENGTH = 600;
const CLI_MARK = /\b(Retriable|NonRetriable|ActionRequired)Error: */;
const STATUS = /^(?:\w*Error: *)?\[([a-z_]+)\] */m;
/** The CLI lists hundreds of ids here, any of which could be mistaken for a cause. */
const CLI_MODEL_LIST = /\s*Available models:.*/s;
const SDK_HINT = /\s*Use Cursor\.models\.list\(\).*/;

/** With no title, nothing says what was wrong, so it may have been the state that the agent sent. */
const UNEXPLAINED_REFUSAL: Diagnosis = { code: "request-rejected", remedy: "", suspect: "agent-state" };
/** Cursor has explained itself, and any advice of ours would be a guess. */
const UNKNOWN_REFUSAL: Diagnosis = { code: "request-rejected", remedy: "" };
const SERVICE_FAILED: Diagnosis = { code: "service-failed" };

const BY_STATUS = new Map<string | undefined, Diagnosis>([
  ["unauthenticated", { code: "key-rejected" }],
  ["permission_denied", { code: "access-denied" }],
  ["feature_unavailable", { code: "access-denied" }],
  ["usage_limit_exceeded", { code: "quota-spent" }],
  [
    "plan_required",
    {
      code: "access-denied",
      remedy:
        "Cursor's SDK needs a paid plan. On a free plan, install Cursor's CLI, set `backend` to `cli`, and choose the model `auto`.",
    },
  ],
  [
    // A spent quota comes with a title. Without one, this status stands for an overload or a provider's outage.
    "resource_exhausted",
    {
      code: "service-failed",
      remedy: "The model may be overloaded. Send the message again in a moment, or choose another model.",
    },
  ],
  ["invalid_argument", UNEXPLAINED_REFUSAL],
  ["failed_precondition", UNEXPLAINED_REFUSAL],
  ["not_found", UNEXPLAINED_REFUSAL],
  ["already_exists", UNEXPLAINED_REFUSAL],
  ["out_of_range", UNEXPLAINED_REFUSAL],
  ["unimplemented", UNEXPLAINED_REFUSAL],
  ["unavailable", SERVICE_FAILED],
  ["internal", SERVICE_FAILED],
  ["unknown", SERVICE_FAILED],
  ["data_loss", SERVICE_FAILED],
  ["deadline_exceeded", SERVICE_FAILED],
  ["aborted", { code: "connection-lost" }],
  ["canceled", { code: "connection-lost" }],
  ["connection_stalled", { code: "stalled" }],
]);

const BY_SDK_CLASS = new Map<string | undefined, Diagnosis>([
  ["AuthenticationError", { code: "key-rejected" }],
  ["RateLimitError", { code: "rate-limited" }],
  ["NetworkError", { code: "connection-lost" }],
  ["AgentBusyError", { code: "agent-lost" }],
  ["AgentNotFoundError", { code: "agent-lost" }],
]);

export function classifyFailure(failure: CursorFailure, context: FailureContext): BridgeError {
  const parsed = parse(failure, context);
  const diagnosis = diagnose(failure, parsed, context);
  const { code, problem, remedy, suspect } = context.backend === "cli" ? adaptToCli(diagnosis, context) : diagnosis;
  const reset = code === "quota-spent" ? describeReset(parsed.words) : "";
  const advice = reset ? `${remedy ?? ERRORS[code].remedy} ${reset}` : remedy;
  const options = { problem, suspect, remedy: code === "key-rejected" ? context.keyRemedy : advice };
  // Cursor's stock message is the bare word "Error", so then the status is all that there is to show.
  const words = /^(Error)?$/.test(parsed.words.trim()) ? (parsed.status ?? "") : parsed.words;
  return new BridgeError(code, toDetail(words, context.redactor), options);
}

/** Cursor counts the days from now, which says little to someone who reads the error later. */
function describeReset(words: string): string {
  const days = /resets in (\d{1,2}) days?\b/i.exec(words)?.[1];
  if (!days) return "";
  const day = new Date();
  day.setDate(day.getDate() + Number(days));
  return `The reset is around ${day.toLocaleDateString("en-US", { weekday: "long", month: "long", day: "numeric" })}.`;
}

/** Cursor's words, fit to be shown in an error. */
export function toDetail(text: string, redactor: Redactor): string {
  const clean = redactor.redactStart(withoutControlCodes(text), MAX_READ_LENGTH);
  return clean.replace(/\s+/g, " ").trim().slice(0, MAX_DETAIL_LENGTH).toWellFormed();
}

/** The CLI's login cannot be mended by a new key. */
export function notSignedInToCli(detail?: string): BridgeError {
  return new BridgeError("not-signed-in", detail, { remedy: CLI_SIGN_IN });
}

function parse({ message, code }: CursorFailure, { backend, redactor }: FailureContext): ParsedFailure {
  const whole = redactor.redactStart(withoutControlCodes(message), MAX_READ_LENGTH).replace(/\s{3,}/g, "\n");
  const text = whole.replace(backend === "cli" ? CLI_MODEL_LIST : SDK_HINT, "");
  // Whatever the CLI printed before the error itself, such as a warning, is not the cause.
  const mark = CLI_MARK.exec(text);
  const error = mark ? text.slice(mark.index + mark[0].length) : text;
  const status = STATUS.exec(error);
  const isStatus = status !== null && (status.index === 0 || BY_STATUS.has(status[1]));
  return isStatus
    ? { mark: mark?.[1], status: status[1], words: error.slice(status.index + status[0].length) }
    : { mark: mark?.[1], status: code, words: error };
}

function diagnose(failure: CursorFailure, parsed: ParsedFailure, { backend }: FailureContext): Diagnosis {
  const structural = byStructure(failure, parsed);
  const isFromService = parsed.mark !== undefined || structural !== undefined;
  const known = backend === "cli" && !isFromService ? [...KNOWN_CLI_FAILURES, ...KNOWN_FAILURES] : KNOWN_FAILURES;
  const candidates = known.filter((candidate) => mayRefine(candidate, structural, parsed));
  const match = earliestMatch(candidates, parsed.words);
  if (match) return match;
  if (structural) return structural;
  const { fallback = "request-rejected" } = failure;
  return isFromService || fallback === "request-rejected" ? UNKNOWN_REFUSAL : { code: fallback };
}

function byStructure({ name, httpStatus = 0 }: CursorFailure, { mark, status }: ParsedFailure): Diagnosis | undefined {
  const byStatus = BY_STATUS.get(status);
  // The SDK also calls a REST answer of 5xx a network error, and a spent quota a rate limit.
  if (httpStatus >= 500 || (name === "NetworkError" && status === "internal")) return SERVICE_FAILED;
  if (byStatus?.code === "quota-spent") return byStatus;
  if (mark === undefined) return BY_SDK_CLASS.get(name) ?? byStatus;
  if (mark === "Retriable") return byStatus ?? SERVICE_FAILED;
  // Cursor has marked the failure as final, although its status would suggest another try.
  if (byStatus?.code !== "service-failed") return byStatus;
  return mark === "ActionRequired" && status === "resource_exhausted" ? { code: "quota-spent" } : undefined;
}

/** Words may make what the structure says more precise, but may never contradict it. */
function mayRefine(candidate: KnownFailure, structural: Diagnosis | undefined, parsed: ParsedFailure): boolean {
  const isAboutNetwork = candidate.code === "connection-lost";
  // A refusal that Cursor has explained reached us whole, so the network was not the problem.
  if (!structural) return parsed.mark === undefined || !isAboutNetwork;
  if (structural.code === "key-rejected" || parsed.status === "plan_required") return false;
  if (!ERRORS[structural.code].retryable) return !isAboutNetwork;
  if (candidate.code === "quota-spent")
    return parsed.status === "resource_exhausted" || structural.code === "rate-limited";
  return candidate.overridesStatus === true || ERRORS[candidate.code].retryable === true;
}

/** The title comes first in the text, so the earliest match lets it override a phrase in the detail. Ties go by the table. */
function earliestMatch(candidates: KnownFailure[], words: string): KnownFailure | undefined {
  const matches = candidates.map((candidate) => ({ candidate, index: words.search(candidate.words) }));
  return matches.filter(({ index }) => index >= 0).sort((a, b) => a.index - b.index)[0]?.candidate;
}

function adaptToCli(diagnosis: Diagnosis, { hasKey }: FailureContext): Diagnosis {
  if (diagnosis.code === "key-rejected" && !hasKey) return { code: "not-signed-in", remedy: CLI_SIGN_IN };
  if (diagnosis.code === "outdated-client") return { ...diagnosis, remedy: "Run `cursor-agent update`." };
  if (diagnosis === BY_STATUS.get("plan_required")) return { ...diagnosis, remedy: "Upgrade your Cursor plan." };
  return diagnosis;
}
