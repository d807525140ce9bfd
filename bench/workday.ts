// A scripted day with a coding tool, in which the conversation is anything but straight. It counts what the model reads.
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { HostBridge } from "../src/bridge.ts";
import type { Purpose } from "../src/contract/purpose.ts";
import type { AssistantMessage, Message, Tool, ToolCall, UserMessage } from "../src/contract/step.ts";
import { type Run, startStandIn } from "../test/stand-in/index.ts";
import type { Summarizer } from "../test/stand-in/view.ts";
import { INSTRUCTIONS, MODEL, RESULT, TOOLS } from "./work.ts";

export interface Day {
  /** The instructions, tools, messages, plugins' notes and results, each counted when it first comes up. */
  newBytes: number;
  /** What was added to the model's view, in any agent, apart from its own words. */
  readBytes: number;
  runs: number;
  /** One for each message of the user's, and one more for each failure and each change that a run cannot take. */
  runsAllowed: number;
  /** Answers that show another history, or other instructions or tools, than the host's. */
  wrongAnswers: number;
}

interface Twist {
  /** The user presses Esc, or the service fails once. */
  mishap?: "abort-early" | "abort-in-tool" | "abort-late" | "failure";
  /** Happens while the turn's second tool runs, and ends the run. */
  interruption?: () => unknown;
  /** What a plugin adds: a part to the newest message, a closing note to each request, or text after the reply. */
  plugin?: "part" | "note" | "footer";
  asksDuringTool?: boolean;
  purpose?: Purpose;
}

const WORDS = "Please change the parser so that it keeps comments, and run the tests again. ".repeat(3);
const ANSWER = "I changed the parser and the tests pass. ".repeat(10);
const NOTE = "Remember to keep the to-do list up to date.";

const PLAN_MODE = "Plan mode is on. Read and search, but change nothing until the user has approved your plan. ".repeat(
  8,
);
const OTHER_MODEL = "grok-4.6";
const TURNS_PER_ESCAPE = 10;

const text = (value: string): { type: "text"; text: string } => ({ type: "text", text: value });
const user = (value: string): UserMessage => ({ role: "user", content: [text(value)] });
const bytesOf = ({ name, description = "", inputSchema }: Tool): number =>
  Buffer.byteLength(name + description + JSON.stringify(inputSchema));

/** Each message, added instruction and loaded tool has a mark, by which the model can say what it knows. */
const marksIn = (value: string): string[] => [...new Set(value.match(/(message|rule|tool)<\d+>/g))].sort();
const describeKnown = (value: string): string => `Known: ${hash("md5", marksIn(value).join())}.`;

/** `openerFor` is given the stand-in's address, and returns a function that opens a bridge on one state folder. */
export async function playDay(turns: number, openerFor: (url: string) => () => Promise<HostBridge>): Promise<Day> {
  // A summary keeps the user's messages, and none of the notes about instructions and tools.
  const summarizer: Summarizer = (entries) =>
    marksIn(JSON.stringify(entries))
      .filter((mark) => mark.startsWith("message"))
      .join();
  const standIn = await startStandIn({ http2: true, summarizer });
  try {
    const workday = new Workday(openerFor(standIn.url));
    standIn.script = (run) => workday.playModel(run);
    await workday.work(turns);
    const readBytes = standIn.requests.reduce((sum, run) => sum + run.newBytes, 0);
    return { ...workday.day, readBytes, runs: standIn.requests.length };
  } finally {
    await standIn.close();
  }
}

class Workday {
  readonly day = { newBytes: 0, runsAllowed: 0, wrongAnswers: 0 };
  readonly #open: () => Promise<HostBridge>;
  #bridge?: HostBridge;
  #run?: Run;
  #model = MODEL;
  #instructions = INSTRUCTIONS;
  #tools: Tool[] = [];
  #messages: Message[] = [];
  /** Where each turn of the present branch starts. */
  #starts: number[] = [];
  #session = 0;
  #turns = 0;
  /** What the model is to do in its next run. */
  #next: { calls: number; mishap?: Twist["mishap"]; abort?: () => void } = { calls: 0 };

  constructor(open: () => Promise<HostBridge>) {
    this.#open = open;
    this.day.newBytes += INSTRUCTIONS.length;
    this.#addTools(...TOOLS);
  }

  async work(turns: number): Promise<void> {
    this.#bridge = await this.#open();
    const events = this.#events();
    // The first event is an undo. With no turn left before it, that would be the start of another conversation.
    await this.#turn();
    for (let round = 0, escapes = 0; this.#turns < turns; round++) {
      const isDue = this.#turns >= (escapes + 0.5) * TURNS_PER_ESCAPE;
      if (isDue) await this.#turn({ mishap: escapes++ % 2 ? "abort-in-tool" : "abort-late" }, 4);
      else await this.#turn();
      if (this.#turns < turns) await events[round % events.length]?.();
    }
    await this.#bridge.close();
  }

  /** It answers with a digest of the marks that it knows of, so that a wrong view shows. */
  async playModel(run: Run): Promise<void> {
    const { calls, mishap, abort } = this.#next;
    this.#next = { calls };
    this.#run = run;
    if (mishap === "failure") return run.fail("unavailable");
    if (mishap === "abort-early") abort?.();
    if (mishap === "abort-early") return run.ended;
    while (this.#next.calls > 0) {
      this.#next.calls--;
      await run.callTool("read", { filePath: "a.txt" });
    }
    run.text(`${describeKnown(run.view.text)} `);
    if (mishap === "abort-late") return run.ended;
    run.text(ANSWER);
  }

  #events(): (() => Promise<unknown>)[] {
    const after = (change: () => unknown) => async () => {
      await change();
      await this.#turn();
    };
    return [
      after(() => this.#undo(1)),
      after(() => this.#aside({})),
      after(() => this.#aside({ purpose: "side-request" })),
      after(() => this.#turn({ mishap: "abort-early" }).then(() => this.#undo(1))),
      after(() => this.#session++),
      () => this.#turn({ plugin: "part" }),
      () => this.#regenerate(),
      () => this.#turn({ asksDuringTool: true }),
      () => this.#turn({ mishap: "failure" }),
      after(() => this.#visitOtherBranch()),
      () => this.#turn({ plugin: "note" }),
      () => this.#turn({ mishap: "abort-late" }, 0),
      () => this.#turn({ interruption: () => this.#loadTools() }, 3),
      () => this.#planFirst(),
      () => this.#turn({ interruption: () => (this.#model = this.#model === MODEL ? OTHER_MODEL : MODEL) }, 3),
      after(() => this.#addInstruction()),
      () => this.#turn({ interruption: () => this.#dropConnection() }, 3),
      after(() => this.#blankOldResults()),
      () => this.#turn({ plugin: "footer" }),
      after(async () => {
        await this.#bridge?.close();
        this.#bridge = await this.#open();
        this.#undo(2);
      }),
    ];
  }

  #addTools(...tools: Tool[]): void {
    this.#tools = [...this.#tools, ...tools];
    for (const tool of tools) this.day.newBytes += bytesOf(tool);
  }

  #loadTools(): void {
    for (const { inputSchema, description } of TOOLS.slice(0, 2)) {
      const number = this.#tools.length;
      this.#addTools({ name: `loaded_${number}`, description: `tool<${number}> ${description}`, inputSchema });
    }
  }

  #addInstruction(): void {
    const line = `\nrule<${this.#turns}> Keep each commit small, and run the formatter first.`;
    this.#instructions += line;
    this.day.newBytes += line.length;
  }

  /** Plan mode brings instructions and a tool of its own, and both go when the plan is approved in mid-turn. */
  async #planFirst(): Promise<void> {
    const [instructions, tools] = [this.#instructions, this.#tools];
    this.#instructions += `\n${PLAN_MODE}`;
    this.day.newBytes += PLAN_MODE.length;
    this.#addTools({ name: "leave_plan_mode", description: "Asks for approval. ".repeat(40), inputSchema: {} });
    await this.#turn({ interruption: () => ([this.#instructions, this.#tools] = [instructions, tools]) }, 3);
  }

  /** The tool goes on for long enough that the bridge has noticed. */
  async #dropConnection(): Promise<void> {
    this.#run?.drop();
    await sleep(200);
  }

  #undo(turns: number): void {
    this.#messages = this.#messages.slice(0, this.#starts.splice(-turns)[0]);
  }

  async #aside(twist: Twist): Promise<void> {
    await this.#turn(twist, 0);
    this.#undo(1);
  }

  #regenerate(): Promise<void> {
    const message = this.#messages[this.#starts.at(-1) ?? 0] as UserMessage;
    this.#undo(1);
    return this.#turn({}, 1, message);
  }

  /** Edits a message three turns back, and then returns to the first branch. */
  async #visitOtherBranch(): Promise<void> {
    const [messages, starts] = [this.#messages, [...this.#starts]];
    this.#undo(3);
    await this.#turn();
    [this.#messages, this.#starts] = [messages, starts];
  }

  #blankOldResults(): void {
    const blank = [text("[Old tool result content cleared]")];
    this.#messages = this.#messages.map((message) =>
      message.role === "tool" ? { ...message, content: blank } : message,
    );
  }

  async #turn(twist: Twist = {}, calls = 1 + (this.#turns % 3), repeated?: UserMessage): Promise<void> {
    const message = repeated ?? user(`message<${this.#turns}> ${WORDS}`);
    const abort = new AbortController();
    this.#turns++;
    this.#starts.push(this.#messages.length);
    this.#messages = [...this.#messages, message];
    this.#next = { calls, mishap: twist.mishap, abort: () => abort.abort() };
    this.day.newBytes += Buffer.byteLength((message.content[0] as { text: string }).text);
    this.day.newBytes += twist.plugin === "part" ? NOTE.length : 0;
    this.day.runsAllowed += twist.mishap === "failure" || twist.interruption ? 2 : 1;
    for (let step = 0; ; step++) {
      const reply = await this.#step(message, twist, abort);
      const call = reply.content.find((part) => part.type === "tool-call");
      this.#messages.push(reply);
      if (!call) return;
      if (twist.asksDuringTool && step === 0) await this.#askDuring(call);
      if (step === 1) await twist.interruption?.();
      const isAborted = twist.mishap === "abort-in-tool" && step === calls - 1;
      const output = isAborted ? "The user aborted this call." : `${this.#turns}.${step}\n${RESULT}`;
      this.day.newBytes += output.length;
      this.#messages.push({ role: "tool", callId: call.id, content: [text(output)] });
      if (isAborted) return this.#bridge?.release(`day-${this.#session}`);
    }
  }

  async #askDuring({ id }: ToolCall): Promise<void> {
    const [messages, next, run] = [this.#messages, this.#next, this.#run];
    this.#messages = [...messages, { role: "tool", callId: id, content: [text("[No result yet]")] }];
    await this.#aside({ purpose: "side-request" });
    [this.#messages, this.#next, this.#run] = [messages, next, run];
  }

  async #step(newest: UserMessage, twist: Twist, abort: AbortController): Promise<AssistantMessage> {
    const withPart: Message = { role: "user", content: [...newest.content, text(NOTE)] };
    const messages = this.#messages.map((each) => (each === newest && twist.plugin === "part" ? withPart : each));
    if (twist.plugin === "note") messages.push(user(NOTE));
    if (twist.plugin === "note") this.day.newBytes += NOTE.length;
    const [model, instructions, tools] = [this.#model, this.#instructions, this.#tools];
    const request = { sessionId: `day-${this.#session}`, model, instructions, tools, messages, purpose: twist.purpose };
    const calls: ToolCall[] = [];
    let said = "";
    for await (const event of this.#bridge?.step(request, abort.signal, { isCodingTool: true }) ?? []) {
      if (event.type === "failed") throw event.error;
      if (event.type === "tool-call") calls.push(event);
      if (event.type === "text") said += event.delta;
      if (said && twist.mishap === "abort-late") abort.abort();
    }
    if (said && !said.startsWith(describeKnown(JSON.stringify(request)))) this.day.wrongAnswers++;
    const footer = said && twist.plugin === "footer" ? [text("Checked by a plugin.")] : [];
    return { role: "assistant", content: [text(said), ...footer, ...calls] };
  }
}
