// What the client sent to open a run, in the form that scripts and assertions read.
import type { IncomingHttpHeaders } from "node:http";
import type { Action, Context, Model, RunRequest } from "./messages.ts";
import type { HistoryEntry, Image } from "./view.ts";

export interface Origin {
  transport: "http/1.1" | "http/2.0";
  headers: IncomingHttpHeaders;
  apiKey?: string;
}

const ACTIONS: (keyof Action)[] = ["user", "resume", "cancel", "summarize", "inject"];

export class RunRecord {
  readonly at = Date.now();
  readonly transport: Origin["transport"];
  readonly headers: IncomingHttpHeaders;
  /** The key that this run's access token was issued for. */
  readonly apiKey?: string;
  readonly request: RunRequest;
  readonly action?: keyof Action;
  /** What was sent, whether or not the model gets to read it. */
  readonly wire: { prompt: string; rule: string };
  readonly conversationId?: string;
  readonly model: Model;
  readonly systemPrompt?: string;
  readonly allowedTools?: string[];
  readonly excludedTools?: string[];
  readonly team?: string;
  readonly requestId?: string;

  // These have to be fetched from the client. They are filled in before the script starts.
  /** The new message, and the history before it, as the model first reads them. */
  prompt = "";
  history: HistoryEntry[] = [];
  context: Context = {};
  workspacePaths?: string[];
  images: Image[] = [];

  constructor(request: RunRequest, origin: Origin) {
    const list = (name: string) => origin.headers[name]?.toString().split(",").filter(Boolean);
    this.transport = origin.transport;
    this.headers = origin.headers;
    this.apiKey = origin.apiKey;
    this.request = request;
    this.action = ACTIONS.find((name) => request.action[name]);
    this.wire = { prompt: request.action.user?.message.text ?? "", rule: "" };
    this.conversationId = request.conversationId;
    this.model = { params: [], ...request.model };
    this.systemPrompt = request.systemPromptSpec?.replace ?? request.systemPrompt;
    this.allowedTools = list("x-cursor-agent-allowed-tools");
    this.excludedTools = list("x-cursor-agent-exclude-tools");
    this.team = origin.headers["x-cursor-team-id"]?.toString();
    this.requestId = origin.headers["x-request-id"]?.toString();
  }

  /** Whether the service would offer the model one of Cursor's own tools, such as `web_search_tool_call`. */
  offers(wireName: string): boolean {
    return (this.allowedTools?.includes(wireName) ?? true) && !this.excludedTools?.includes(wireName);
  }
}
