// What the model reads, which is not what was on the wire. The stand-in and the fake CLI both keep one for each run.

/** `data` is base64. */
export type Image = { mimeType?: string; data?: string };

/** A `missing` entry is one that the checkpoint names and the client could not supply. */
export type HistoryEntry = { images?: Image[] } & (
  | { role: "user" | "assistant" | "summary"; text: string }
  | { role: "tool"; id: string; name: string; args: Record<string, unknown>; text: string }
  | { role: "missing"; text?: undefined }
);

/** Plays the model that writes the summary when Cursor compacts. */
export type Summarizer = (entries: HistoryEntry[]) => string;

const BYTES_PER_TOKEN = 3.5;
export const countEntries: Summarizer = (entries) => `Summary of ${entries.length} messages.`;

const TOKENS_PER_IMAGE = 1500;
const COMPACTS_AT = 0.9;

interface Opening {
  workspace?: string;
  rule: string;
  toolNames: string[];
  /** What the tools' server says about itself. */
  toolInstructions?: string;
}

/** The message that Cursor writes in an agent's first turn. It is stored with the history, and never written again. */
export function writeFirstMessage({ workspace = "", rule, toolNames, toolInstructions = "" }: Opening): string {
  const tools = `\n<mcp_meta_tools tools=${JSON.stringify(toolNames)}>\n${toolInstructions}\n</mcp_meta_tools>`;
  return `<user_info>\n${workspace}\n</user_info>\n<rules>\n${rule}\n</rules>${toolNames.length > 0 ? tools : ""}`;
}

const render = (entry: HistoryEntry): string =>
  entry.role === "tool" ? `${entry.name} ${JSON.stringify(entry.args)}\n${entry.text}` : (entry.text ?? "");

const tokensIn = (text: string): number => Buffer.byteLength(text) / BYTES_PER_TOKEN;
const tokensOf = (entries: HistoryEntry[]): number =>
  entries.reduce((sum, entry) => sum + tokensIn(render(entry)) + (entry.images?.length ?? 0) * TOKENS_PER_IMAGE, 0);

export class View {
  readonly firstMessage: string;
  /** In tokens. */
  readonly window: number;
  /** All that follows the first message, oldest first. It grows as the run goes on. */
  entries: HistoryEntry[];
  /** How often Cursor has compacted in this run. */
  compactions = 0;
  /** Whether Cursor has cut off the end of a message in this run, which it tells nobody. */
  wasCut = false;
  /** The messages and results that have come in this run, without what the model wrote itself. */
  addedBytes = 0;
  #tokens: number;

  constructor(firstMessage: string, stored: HistoryEntry[], window: number) {
    this.firstMessage = firstMessage;
    this.window = window;
    this.entries = [...stored];
    this.#tokens = tokensIn(firstMessage) + tokensOf(stored);
  }

  /** The rules of the agent's first turn. */
  get rule(): string {
    return /<rules>\n(.*)\n<\/rules>/s.exec(this.firstMessage)?.[1] ?? "";
  }

  /** The names of the tools of the agent's first turn. */
  get tools(): string[] {
    return JSON.parse(/<\/rules>\n<mcp_meta_tools tools=(.*)>\n/.exec(this.firstMessage)?.[1] ?? "[]");
  }

  /** All that the model reads now, apart from Cursor's own prompt. */
  get text(): string {
    return [this.firstMessage, ...this.entries.map(render)].join("\n\n");
  }

  get tokens(): number {
    return Math.ceil(this.#tokens);
  }

  add(...entries: HistoryEntry[]): void {
    this.entries.push(...entries);
    this.#tokens += tokensOf(entries);
    for (const { role, text = "" } of entries) this.addedBytes += role === "assistant" ? 0 : Buffer.byteLength(text);
  }

  replace(entries: HistoryEntry[]): void {
    this.entries = entries;
    this.#tokens = tokensIn(this.firstMessage) + tokensOf(entries);
  }

  /**
   * As Cursor does before a model call when the window is nearly full, puts a summary in the place of everything but the
   * latest user message. Returns that summary, if there was a need for one.
   */
  compact(summarize: Summarizer): string | undefined {
    if (this.tokens < this.window * COMPACTS_AT) return undefined;
    const latest = this.entries.findLast(({ role }) => role === "user");
    const rest = this.entries.filter((entry) => entry !== latest);
    if (rest.every(({ role }) => role === "summary")) return undefined;
    const text = summarize(rest);
    this.replace([{ role: "summary", text }, ...(latest ? [latest] : [])]);
    this.compactions++;
    return text;
  }

  /** Drops as much of the newest message's end as does not fit the window, and says whether it had to. */
  cut(): boolean {
    const newest = this.entries.at(-1);
    const excess = Math.ceil((this.tokens - this.window) * BYTES_PER_TOKEN);
    if (excess <= 0 || newest?.role !== "user") return false;
    this.replace(this.entries.with(-1, { ...newest, text: Buffer.from(newest.text).subarray(0, -excess).toString() }));
    this.wasCut = true;
    return true;
  }
}
