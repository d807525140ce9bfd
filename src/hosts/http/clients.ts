// Tells from a request's headers which program sent it, from which session, and what for.
import type { IncomingHttpHeaders } from "node:http";
import type { StepOptions } from "../../contract/ports.ts";
import { isObject, parseJson } from "../../system/files.ts";
import { HttpError } from "./errors.ts";
import type { Job } from "./protocol.ts";

export interface Client {
  /** As the ledger shows it. */
  name: string;
  session?: string;
  /** Names one history within the session, which may have several: its own, and one for each subagent. */
  thread?: string;
  /** Set if the request is no part of the conversation. */
  kind?: StepOptions["kind"];
  /** The request is a subagent's or a reviewer's, whose model the user did not pick for this session. */
  isSubagent: boolean;
  /** It shows the body of a 400 as it is, so that has to be the message alone. */
  showsRawErrors: boolean;
  /** It ignores `x-should-retry`, and retries by the status alone. */
  retriesByStatus: boolean;
  /** The folder that it states is its shell's, which a `cd` or a worktree moves while the project stays the same. */
  statesShellFolder: boolean;
}

type Header = (name: string) => string | undefined;

interface KnownClient {
  recognise(header: Header): unknown;
  session?(header: Header): string | undefined;
  thread?(header: Header): string | undefined;
  kind?(header: Header): Client["kind"];
  subagent?(header: Header): string | undefined;
  showsRawErrors?: true;
  retriesByStatus?: true;
  statesShellFolder?: true;
}

const CLAUDE_SIDE_CLASSES = ["auxiliary", "compaction"];

const KNOWN_CLIENTS: Record<string, KnownClient> = {
  // Other programs borrow Claude Code's user agent, but not its session header.
  claude: {
    recognise: (header) => header("x-claude-code-session-id"),
    session: (header) => header("x-claude-code-session-id"),
    thread: claudeThread,
    kind: (header) => sideIf(header("x-claude-code-request-class"), CLAUDE_SIDE_CLASSES),
    subagent: (header) => header("x-claude-code-agent-id"),
    statesShellFolder: true,
  },
  codex: {
    recognise: (header) => header("x-codex-turn-metadata") ?? header("originator")?.startsWith("codex"),
    session: (header) => header("session-id"),
    // Without the metadata, a compaction could not be told from a turn.
    thread: (header) => header("x-codex-turn-metadata") && header("thread-id"),
    kind: (header) => codexKind(parseJson(header("x-codex-turn-metadata") ?? "")),
    subagent: (header) => header("x-openai-subagent"),
    showsRawErrors: true,
    retriesByStatus: true,
  },
  copilot: {
    // Only the first request of a turn has the first header.
    recognise: (header) => header("x-interaction-type") ?? header("x-initiator"),
    kind: (header) => sideIf(header("x-interaction-type"), ["conversation-compaction"]),
  },
  qwen: { recognise: (header) => header("user-agent")?.startsWith("QwenCode/"), retriesByStatus: true },
  opencode: {
    recognise: (header) => header("x-opencode-session-id") ?? header("user-agent")?.startsWith("opencode/"),
    session: (header) => header("x-opencode-session-id") ?? header("x-session-affinity"),
  },
};

const UNKNOWN_CLIENT = "http";
/** A session's name reaches the ledger and the terminal, so only a plain one is taken. */
const SESSION_NAME = /^[\w.:-]{1,128}$/;
const OPENCODE_TITLE_PROMPT = "You are a title generator.";
/** On these, a client fetches its token again or falls back to plain HTTP. */
const KEPT_STATUSES = new Set<HttpError["code"]>(["token-rejected", "no-websocket"]);

/** `knownName` is given when the server was started for one client. */
export function identifyClient(headers: IncomingHttpHeaders, knownName?: string): Client {
  const header: Header = (name) => headers[name]?.toString();
  const recognised = Object.entries(KNOWN_CLIENTS).find(([, client]) => client.recognise(header))?.[0];
  const name = knownName ?? recognised ?? UNKNOWN_CLIENT;
  const known = KNOWN_CLIENTS[name];
  const ifPlain = (id: string | undefined): string | undefined => (id && SESSION_NAME.test(id) ? id : undefined);
  return {
    name,
    session: ifPlain(known?.session?.(header)),
    thread: ifPlain(known?.thread?.(header)),
    kind: known?.kind?.(header),
    isSubagent: known?.subagent?.(header) !== undefined,
    showsRawErrors: known?.showsRawErrors ?? false,
    retriesByStatus: known?.retriesByStatus ?? false,
    statesShellFolder: known?.statesShellFolder ?? false,
  };
}

/** Without its class, a side question would pass for the conversation's next step. A side question has its parent's thread. */
function claudeThread(header: Header): string | undefined {
  const [session, requestClass] = [header("x-claude-code-session-id"), header("x-claude-code-request-class")];
  const agent = header("x-claude-code-agent-id");
  if (!session || !requestClass) return undefined;
  if (agent) return `${session}:${agent}`;
  return ["main", ...CLAUDE_SIDE_CLASSES].includes(requestClass) ? session : undefined;
}

function sideIf(label: string | undefined, sideLabels: string[]): Client["kind"] {
  return label !== undefined && sideLabels.includes(label) ? "side" : undefined;
}

function codexKind(metadata: unknown): Client["kind"] {
  if (!isObject(metadata)) return undefined;
  if (metadata.thread_source === "thread_title") return "title";
  return metadata.request_kind === "compaction" ? "side" : undefined;
}

/** What a request is for. Claude Code and OpenCode have no header for a title, so theirs are known by what they ask. */
export function kindOf(client: Client, { request, rules, isCompaction }: Job): Client["kind"] {
  if (isCompaction) return "side";
  if (request.tools?.length) return client.kind;
  const properties = rules.json?.schema?.properties;
  const fields = isObject(properties) ? Object.keys(properties) : [];
  const isTitle =
    (client.kind === "side" && (fields.includes("title") || fields.join() === "name")) ||
    (client.name === "opencode" && request.instructions?.startsWith(OPENCODE_TITLE_PROMPT));
  return isTitle ? "title" : client.kind;
}

/** A client that retries by the status gets a 400 for a failure that would only recur. It then stops and shows the message. */
export function errorFor(client: Client, error: HttpError): HttpError {
  if (!client.retriesByStatus || error.retryable || KEPT_STATUSES.has(error.code)) return error;
  return new HttpError(error.code, error.message, { field: error.field, status: 400 });
}
