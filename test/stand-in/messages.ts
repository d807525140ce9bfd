// The shapes of the messages in schema.ts. Protobuf leaves out empty values, so most fields are optional.
import type { JsonEntry } from "./protobuf.ts";

type Empty = Record<string, never>;
type Text = { text?: string };
type Id = { id: number };

export type Blob = { id: Buffer; data?: Buffer };
export type Usage = { input?: number; output?: number; cacheRead?: number; cacheWrite?: number; reasoning?: number };
export type ErrorText = { title?: string; detail?: string; retryable?: boolean; analytics?: { action?: string } };
type Append = { requestId: { id: string }; seqno?: number; binary?: Buffer; hex?: string };

export interface State {
  messages?: Buffer[];
  pendingToolCalls?: string[];
  tokens?: { used?: number; max?: number };
  summary?: Buffer;
  turns?: Buffer[];
}

// Client to server

export interface WireTool {
  name: string;
  description?: string;
  inputSchema?: unknown;
  provider: string;
  toolName: string;
  inputSchemaJson?: string;
  outputSchemaJson?: string;
  annotationsJson?: string;
}

interface Rule {
  path?: string;
  content?: string;
  kind?: { always?: Empty; globbed?: Empty; agentFetched?: Empty; manual?: Empty };
}

interface Env {
  os?: string;
  workspacePaths?: string[];
  shell?: string;
  sandbox?: boolean;
  terminalsFolder?: string;
  timeZone?: string;
  projectFolder?: string;
  transcriptsFolder?: string;
  processCwd?: string;
}

interface McpServer {
  name?: string;
  id?: string;
  folder?: string;
  instructions?: string;
  tools?: { toolName?: string; path?: string; description?: string; inputSchema?: unknown; inputSchemaJson?: string }[];
}

type McpInstructions = { server?: string; text?: string };

export interface Context {
  rules?: Rule[];
  env?: Env;
  tools?: WireTool[];
  gitRepos?: { path?: string; status?: string; branch?: string; remote?: string }[];
  mcpInstructions?: McpInstructions[];
  skills?: Rule[];
  mcpMeta?: { enabled?: boolean; servers?: McpServer[] };
  nonFileRules?: Rule[];
}

export type WireImage = { blobId?: Buffer; mimeType?: string; data?: Buffer; blob?: Blob };
type UserMessage = {
  text?: string;
  id?: string;
  selected?: { images?: WireImage[] };
  mode?: number;
  stateBefore?: Buffer;
};
type UserAction = { message: UserMessage; context?: Context };

export interface Action {
  user?: UserAction;
  resume?: { context?: Context };
  cancel?: Text;
  summarize?: Empty;
  inject?: { id: string; runId?: string; user?: UserAction };
}

export type Model = { id?: string; maxMode?: boolean; params: { id: string; value?: string }[] };

export interface RunRequest {
  state?: State;
  action: Action;
  mcp?: { tools?: WireTool[] };
  conversationId?: string;
  systemPrompt?: string;
  model?: Partial<Model>;
  excludeWorkspaceContext?: boolean;
  prefetched?: Blob[];
  inlineImages?: boolean;
  runId?: string;
  sessionId?: string;
  systemPromptSpec?: { replace?: string; append?: string };
  emitModelCallUsage?: boolean;
}

export type KvReply = Id & { get?: { data?: Buffer }; set?: Empty };

export interface ClientMessage {
  run?: RunRequest;
  exec?: ExecReply;
  kv?: KvReply;
  action?: Action;
  execControl?: { close?: Id; thrown?: Id & { error?: string; stack?: string }; heartbeat?: Id };
  answer?: Id & QueryAnswer;
  heartbeat?: Empty;
}

// Work the server asks the client to do

export type McpArgs = { name: string; args?: JsonEntry[]; callId: string; provider: string; toolName: string };
export type Spill = { path?: string; bytes?: number; lines?: number };
type McpContent = { text?: Text & { spilledTo?: Spill }; image?: { data?: Buffer; mimeType?: string } };

export interface McpResult {
  success?: { content?: McpContent[]; isError?: boolean; structured?: { entries?: JsonEntry[] } };
  error?: Text;
  rejected?: Text;
  notFound?: Text;
}

interface ShellArgs {
  command: string;
  cwd?: string;
  timeout?: number;
  callId?: string;
  simpleCommands?: string[];
  parsed?: { commands: { name?: string; fullText: string }[] };
}

export interface ExecArgs {
  shell: ShellArgs;
  shellStream: ShellArgs;
  backgroundShell: ShellArgs;
  write: { path: string; text?: string };
  delete: { path: string };
  read: { path: string };
  ls: { path: string };
  grep: { pattern?: string; path?: string };
  fetch: { url: string };
  context: Empty;
  mcp: McpArgs;
  mcpState: Empty;
}

type Outcome = { success?: string };
type PathProblem = { path?: string; reason?: string };
type PathProblems = { error?: PathProblem; rejected?: PathProblem; denied?: PathProblem };
type ShellOutput = { command?: string; cwd?: string; exitCode?: number; stdout?: string; stderr?: string };
type ShellProblem = { command?: string; cwd?: string; reason?: string };
type ShellRefusals = { rejected?: ShellProblem; denied?: ShellProblem };
type McpStateServer = {
  name?: string;
  id?: string;
  tools?: WireTool[];
  instructions?: McpInstructions[];
  status?: string;
};

export interface ExecResults {
  shell: ShellRefusals & { success?: ShellOutput; failure?: ShellOutput; spawnError?: ShellProblem };
  shellStream: ShellRefusals & { stdout?: Text; stderr?: Text; exit?: { code?: number; cwd?: string }; start?: Empty };
  backgroundShell: Outcome;
  write: PathProblems & { success?: { path?: string } };
  delete: Outcome;
  read: PathProblems & {
    success?: { path?: string; content?: string; lines?: number; size?: number };
    notFound?: PathProblem;
  };
  ls: Outcome;
  grep: Outcome;
  fetch: Outcome;
  context: { success?: { context?: Context }; error?: Text };
  mcp: McpResult;
  mcpState: { success?: { servers?: McpStateServer[] } };
}

/** `thrown` is not on the wire: the channel puts the text of the client's "throw" there. */
export type ExecReply = Id & Partial<ExecResults> & { execId?: string; ms?: number; thrown?: string };

// Server to client

export interface WireToolCall {
  [ownTool: string]: { args: object; result?: object } | undefined;
  shell?: { args: ShellArgs; result?: ExecResults["shell"] };
  mcp?: { args: McpArgs; result?: McpResult };
  lookup?: { args: { server?: string; toolName?: string; callId: string }; result?: { success: Text } };
}

type ToolEvent = { callId: string; call: WireToolCall; modelCallId?: string };
type InjectionState = { queued?: Empty; delivered?: Empty; nextTurn?: Empty; cancelled?: Empty; rejected?: Empty };

export interface Update {
  text?: Text;
  toolStarted?: ToolEvent;
  toolCompleted?: ToolEvent;
  thinking?: Text;
  thinkingDone?: { ms: number };
  userAppended?: UserAction;
  toolPartial?: ToolEvent & { argsDelta?: string };
  /** What a subagent does. */
  toolDelta?: { callId: string; delta: { task: { update: Update } } };
  tokens?: { count: number };
  summary?: Text;
  summaryStarted?: Empty;
  summaryDone?: Empty;
  heartbeat?: Empty;
  turnEnded?: Usage;
  injection?: { id: string; state: InjectionState };
  toolsListed?: { count: number };
  modelCallDone?: Usage & { modelCallId: string };
}

export type KvRequest = { get?: Blob; set?: Blob };

export type Query = { question?: { args: { title: string } }; webSearch?: { args: Text }; switchMode?: { args: Text } };
type Decision = { approved?: Empty; rejected?: Text };
export type QueryAnswer = { webSearch?: Decision; switchMode?: Decision };

export interface ServerMessage {
  update?: Update;
  exec?: Id & Partial<ExecArgs> & { execId: string };
  checkpoint?: State;
  kv?: Id & KvRequest;
  execAbort?: { abort: Id };
  query?: Id & Query;
}

/** The messages that are encoded or decoded on their own, by their name in the schema. */
export interface Messages {
  Empty: Empty;
  Text: Text;
  ServerConfig: { http2Config: number };
  PrivacyMode: { mode: number };
  NewKey: { apiKey: string };
  Me: { email: string };
  RequestId: { id: string };
  Append: Append;
  ErrorDetails: { error?: number; details: ErrorText };
  ClientMessage: ClientMessage;
  ServerMessage: ServerMessage;
  State: State;
  UserMessage: UserMessage;
  Step: { assistant?: Text; call?: WireToolCall };
  Turn: { agent: { user: Buffer; steps: Buffer[] } };
}
