// A scripted day with a coding tool, in which the conversation is anything but straight. It counts what Cursor is sent.
import type { HostBridge } from "../src/bridge.ts";
import type { StepOptions } from "../src/contract/ports.ts";
import type { AssistantMessage, Message, ToolCall, UserMessage } from "../src/contract/step.ts";
import { type Run, startStandIn } from "../test/stand-in/index.ts";
import { INSTRUCTIONS, RESULT, TOOLS } from "./work.ts";

export interface Day {
  /** The user's messages, the plugins' notes and the tools' results, each counted when it first comes up. */
  newBytes: number;
  /** The prompts and tool results that reached Cursor. */
  sentBytes: number;
  runs: number;
  /** One for each message of the user's, and one more for each failure. */
  runsNeeded: number;
  /** Answers that show another history than the host's. */
  wrongAnswers: number;
}

interface Twist {
  /** The user presses Esc, or the service fails once. */
  mishap?: "abort-early" | "abort-late" | "failure";
  /** What a plugin adds: a part to the newest message, a closing note to each request, or text after the reply. */
  plugin?: "part" | "note" | "footer";
  asksDuringTool?: boolean;
  options?: StepOptions;
}

const WORDS = "Please change the parser so that it keeps comments, and run the tests again. ".repeat(3);
const ANSWER = "I changed the parser and the tests pass. ".repeat(10);
const NOTE = "Remember to keep the to-do list up to date.";

const text = (value: string): { type: "text"; text: string } => ({ type: "text", text: value });
const user = (value: string): UserMessage => ({ role: "user", content: [text(value)] });
const messageIdsIn = (value: string): string => [...new Set(value.match(/(?<=message<)\d+/g))].join();

/** `openerFor` is given the stand-in's address, and returns a function that opens a bridge on one state folder. */
export async function playDay(turns: number, openerFor: (url: string) => () => Promise<HostBridge>): Promise<Day> {
  const standIn = await startStandIn({ http2: true });
  try {
    const workday = new Workday(openerFor(standIn.url));
    standIn.script = (run) => workday.playModel(run);
    await workday.work(turns);
    return workday.day;
  } finally {
    await standIn.close();
  }
}

class Workday {
  readonly day: Day = { newBytes: 0, sentBytes: 0, runs: 0, runsNeeded: 0, wrongAnswers: 0 };
  readonly #open: () => Promise<HostBridge>;
  #bridge?: HostBridge;
  #messages: Message[] = [];
  /** Where each turn of the present branch starts. */
  #starts: number[] = [];
  #session = 0;
  #turns = 0;
  /** What the model is to do in its next run. */
  #next: { calls: number; mishap?: Twist["mishap"]; abort?: () => void } = { calls: 0 };

  constructor(open: () => Promise<HostBridge>) {
    this.#open = open;
  }

  async work(turns: number): Promise<void> {
    this.#bridge = await this.#open();
    const events = this.#events();
    for (let round = 0; this.#turns < turns; round++) {
      await this.#turn();
      if (this.#turns < turns) await events[round % events.length]?.();
    }
    await this.#bridge.close();
  }

  /** It answers with the user's messages that it knows of, so that a wrong history shows. */
  async playModel(run: Run): Promise<void> {
    const { calls, mishap, abort } = this.#next;
    this.#next = { calls };
    this.day.runs++;
    this.day.sentBytes += Buffer.byteLength(run.prompt);
    if (mishap === "failure") return run.fail("unavailable");
    if (mishap === "abort-early") abort?.();
    if (mishap === "abort-early") return run.ended;
    while (this.#next.calls > 0) {
      this.#next.calls--;
      const result = await run.callTool("read", { filePath: "a.txt" });
      this.day.sentBytes += Buffer.byteLength(result.text);
    }
    run.text(`Known: ${messageIdsIn([...run.history.map((entry) => entry.text), run.prompt].join())}. `);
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
      after(() => this.#aside({ options: { kind: "side" } })),
      after(() => this.#turn({ mishap: "abort-early" }).then(() => this.#undo(1))),
      after(() => this.#session++),
      () => this.#turn({ plugin: "part" }),
      () => this.#regenerate(),
      () => this.#turn({ asksDuringTool: true }),
      () => this.#turn({ mishap: "failure" }),
      after(() => this.#visitOtherBranch()),
      () => this.#turn({ plugin: "note" }),
      () => this.#turn({ mishap: "abort-late" }),
      after(() => this.#blankOldResults()),
      () => this.#turn({ plugin: "footer" }),
      after(async () => {
        await this.#bridge?.close();
        this.#bridge = await this.#open();
        this.#undo(2);
      }),
    ];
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
    this.#next = { calls: twist.mishap === "abort-late" ? 0 : calls, mishap: twist.mishap, abort: () => abort.abort() };
    this.day.newBytes += Buffer.byteLength((message.content[0] as { text: string }).text);
    this.day.newBytes += twist.plugin === "part" ? NOTE.length : 0;
    this.day.runsNeeded += twist.mishap === "failure" ? 2 : 1;
    for (let step = 0; ; step++) {
      const reply = await this.#step(message, twist, abort);
      const call = reply.content.find((part) => part.type === "tool-call");
      this.#messages.push(reply);
      if (!call) return;
      if (twist.asksDuringTool && step === 0) await this.#askDuring(call);
      const output = `${this.#turns}.${step}\n${RESULT}`;
      this.day.newBytes += output.length;
      this.#messages.push({ role: "tool", callId: call.id, content: [text(output)] });
    }
  }

  async #askDuring({ id }: ToolCall): Promise<void> {
    const [messages, next] = [this.#messages, this.#next];
    this.#messages = [...messages, { role: "tool", callId: id, content: [text("[No result yet]")] }];
    await this.#aside({ options: { kind: "side" } });
    [this.#messages, this.#next] = [messages, next];
  }

  async #step(newest: UserMessage, twist: Twist, abort: AbortController): Promise<AssistantMessage> {
    const withPart: Message = { role: "user", content: [...newest.content, text(NOTE)] };
    const messages = this.#messages.map((each) => (each === newest && twist.plugin === "part" ? withPart : each));
    if (twist.plugin === "note") messages.push(user(NOTE));
    if (twist.plugin === "note") this.day.newBytes += NOTE.length;
    const request = { sessionId: `day-${this.#session}`, instructions: INSTRUCTIONS, tools: TOOLS, messages };
    const calls: ToolCall[] = [];
    let said = "";
    for await (const event of this.#bridge?.step(request, abort.signal, twist.options) ?? []) {
      if (event.type === "failed") throw event.error;
      if (event.type === "tool-call") calls.push(event);
      if (event.type === "text") said += event.delta;
      if (said && twist.mishap === "abort-late") abort.abort();
    }
    const known = `Known: ${messageIdsIn(JSON.stringify(messages))}.`;
    if (said && !said.startsWith(known)) this.day.wrongAnswers++;
    const footer = said && twist.plugin === "footer" ? [text("Checked by a plugin.")] : [];
    return { role: "assistant", content: [text(said), ...footer, ...calls] };
  }
}
