// The failures that we know by their words. Each pattern is a phrase that Cursor, its SDK or its CLI really uses, and
// never a lone word such as "billing" or "region", which an unrelated failure could contain as well.
import type { ErrorCode, Suspect } from "../../contract/errors.ts";

export interface KnownFailure {
  words: RegExp;
  code: ErrorCode;
  /** Replace the code's usual words, where those would mislead or not help. */
  problem?: string;
  remedy?: string;
  suspect?: Suspect;
  /** The words are specific enough to be believed even under a status such as `[internal]`, which implies an outage. */
  overridesStatus?: true;
}

const BILLING_PAGE = "grok.com/dashboard/billing";
const ON_A_FREE_PLAN = "Choose the model `auto` or another that the message names, or upgrade your plan.";

const ABOUT_THE_ACCOUNT: KnownFailure[] = [
  {
    words: /invalid (user )?api key|api key is invalid/i,
    code: "key-rejected",
    overridesStatus: true,
  },
  {
    words:
      /(invalid|expired) (access )?token|token (has )?expired|not (logged|signed) in|not authenticated|authentication (error|required|failed)/i,
    code: "key-rejected",
  },
  {
    words: /unpaid invoice|pay your invoice|payment (has )?failed|payment method required/i,
    code: "quota-spent",
    remedy: "Settle the payment or the payment method in Cursor's dashboard, then send the message again.",
  },
  {
    words: /not included in your \w+ usage/i,
    code: "quota-spent",
    problem: "This is a paid model, and your account has no credit for it",
    remedy: `Included models, such as composer-2.5 and grok-4.7, still work. Or buy credit at ${BILLING_PAGE}.`,
  },
  {
    words: /weekly usage limit/i,
    code: "quota-spent",
    problem: "Your plan's included usage for this week is used up",
    remedy: `All included models share it, so another one will not help. Buy credit or upgrade at ${BILLING_PAGE}, or wait for the reset.`,
  },
  {
    words: /prepaid balance is used up/i,
    code: "quota-spent",
    problem: "The prepaid credit is used up",
    remedy: `Included models work for as long as the week's usage lasts. Credit is bought at ${BILLING_PAGE}, for a team by its admin.`,
  },
  {
    words: /\bAPI usage limit/i,
    code: "quota-spent",
    remedy:
      "That limit is for paid models. Choose an included one, such as composer-2.5, or raise it at cursor.com/dashboard/billing.",
  },
  {
    words:
      /\b(usage|spend(ing)?|monthly|hard|requests?) (limit|cap)s?\b|\bquota\b|out of (usage|credits)|buy credits|balance is used up|used all included|usage.based pricing/i,
    code: "quota-spent",
  },
  {
    words: /named models unavailable|free plans can only|unavailable on free|only available to paid users/i,
    code: "access-denied",
    remedy: ON_A_FREE_PLAN,
  },
  {
    words: /max mode (is )?required|requires max mode/i,
    code: "access-denied",
    remedy: "Choose the model's larger window (`@1m`), which uses Max Mode and can cost more, or choose another model.",
  },
  {
    words: /review data policy|data retention policy/i,
    code: "access-denied",
    remedy: "Accept the model's data policy in Cursor's dashboard, or choose another model.",
  },
  {
    words: /model blocked|admin to enable access/i,
    code: "access-denied",
    remedy: "Ask your team's admin to allow the model, or choose another one.",
  },
  {
    words: /(in|serve) your region|unsupported.region|region.unsupported/i,
    code: "access-denied",
    remedy: "Choose a model from another provider.",
  },
  {
    words: /too many computers/i,
    code: "access-denied",
    remedy: "Use the account on fewer machines and try again in a day, or write to Cursor's support.",
  },
  {
    words: /suspicious activity|too many free trial accounts|account (has been|is) (closed|suspended)/i,
    code: "access-denied",
    remedy: "Only Cursor can lift this: write to its support.",
  },
  { words: /not (available|allowed|enabled) (on|for|in) your/i, code: "access-denied" },
];

const ABOUT_THE_REQUEST: KnownFailure[] = [
  {
    words:
      /(conversation|prompt|input) (is )?too (long|large)|input token limit|context.(window|length).(exceeded|limit)|exceed\w* the (model's |maximum )?context (window|length)|maximum context length/i,
    code: "context-overflow",
    overridesStatus: true,
  },
  {
    words:
      /cannot use this model|model (name )?(is )?(not (found|valid)|no longer supported)|(unknown|invalid) model\b/i,
    code: "unknown-model",
  },
  {
    words: /images? (is |are )?too large|image dimensions exceed|images? exceeds? (the )?(max|\d)/i,
    code: "request-rejected",
    remedy: "Use a smaller image, or choose another model.",
    suspect: "image",
    overridesStatus: true,
  },
  {
    words: /too many (MCP )?tools/i,
    code: "request-rejected",
    remedy: "Turn off some tools or MCP servers, or choose another model.",
  },
  {
    words: /request blocked|usage (guidelines|policy)/i,
    code: "request-rejected",
    remedy: "Reword or undo the message, or choose another model.",
  },
  {
    words: /looping detected|kept calling tools/i,
    code: "request-rejected",
    remedy: "Say how to go on, or choose another model.",
  },
  {
    words: /already has (an )?active run|conversation('s)? data (is )?missing|blob not found/i,
    code: "agent-lost",
    overridesStatus: true,
  },
];

const ABOUT_THIS_MACHINE: KnownFailure[] = [
  { words: /update required|version of cursor is no longer supported/i, code: "outdated-client" },
  {
    words: /sandbox[^\n]{0,120}(not |un)(supported|available)|cursorsandbox|SANDBOX_BINARY/i,
    code: "sandbox-unavailable",
  },
  {
    words: /refused to tunnel to|could not connect to proxy|HTTP CONNECT through proxy/i,
    code: "proxy-failed",
    remedy: "Check the proxy in HTTPS_PROXY and its login, then send the message again.",
    overridesStatus: true,
  },
  { words: /out of disk space|\bENOSPC\b/i, code: "state-unwritable" },
];

const TRANSIENT: KnownFailure[] = [
  { words: /rate.?limit|too many requests|per (second|minute)/i, code: "rate-limited" },
  {
    words: /high (demand|load)/i,
    code: "rate-limited",
    remedy: "Wait a moment and send the message again, or choose another model.",
  },
  {
    words: /(trouble connecting to|unable to reach) the model provider/i,
    code: "service-failed",
    remedy: "Send the message again in a moment, or choose a model from another provider.",
  },
  { words: /service unavailable|bad gateway|internal server error|\bHTTP 5\d\d\b/i, code: "service-failed" },
  { words: /connection stalled/i, code: "stalled" },
  {
    words:
      /\b(E(CONN\w+|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|NET(DOWN|UNREACH|RESET))|NGHTTP2_\w+|UND_ERR_\w+)\b/,
    code: "connection-lost",
  },
  {
    words:
      /socket (hang up|(connection was )?closed|disconnected)|(stream|session) (closed|ended)|iterable is closed|fetch failed|(failed|unable) to (connect|reach the cursor api)|connection failed|premature close|missing EndStream|PING timed out|HTTP\/2 (session not established|peer not answering)|SSL routines|self.signed certificate|(verify|issuer) [\w ]{0,12}certificate|certificate has expired/i,
    code: "connection-lost",
  },
];

export const KNOWN_FAILURES = [...ABOUT_THE_ACCOUNT, ...ABOUT_THE_REQUEST, ...ABOUT_THIS_MACHINE, ...TRANSIENT];

/** What the CLI says about itself, before it has asked Cursor for anything. */
export const KNOWN_CLI_FAILURES: KnownFailure[] = [
  { words: /workspace trust required|unknown (option|command)|invalid --[\w-]+ value/i, code: "cli-unusable" },
  {
    words: /administrator has disabled the 'Run Everything'/i,
    code: "cli-unusable",
    remedy: "Turn the `sandbox` setting on, which does not need it, or set `tools` to `host`.",
  },
  {
    words: /administrator has disabled/i,
    code: "cli-unusable",
    remedy: "Ask your team's admin to allow it, or use the SDK: run `anycursor login` with `backend` set to `auto`.",
  },
  {
    words: /keychain/i,
    code: "not-signed-in",
    remedy: "Unlock the keychain with `security unlock-keychain`, or set CURSOR_API_KEY.",
  },
  { words: /\b(chat|session|conversation)\b[^\n]{0,80}not found/i, code: "agent-lost" },
];
