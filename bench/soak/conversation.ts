// One conversation of the soak, as a host would hold it. Its number decides what happens in it.
import type { ContentPart, Message } from "../../src/contract/step.ts";
import type { Door, Reply } from "./doors.ts";
import { answerTo, type Order, state, toMessage } from "./facts.ts";

/** What dropped connections and killed engines may cost a step. Any other failure is a fault. */
const EXPECTED_FAILURES = ["connection-lost", "engine-stopped"];
const MAX_ATTEMPTS = 10;

const saying = (text: string): Extract<ContentPart, { type: "text" }>[] => [{ type: "text", text }];

export class Conversation {
  readonly #number: number;
  readonly #door: Door;
  readonly #count: (what: string) => void;
  readonly #instructions: string;
  #messages: Message[] = [];
  #turns = 0;

  constructor(number: number, door: Door, count: (what: string) => void) {
    this.#number = number;
    this.#door = door;
    this.#count = count;
    this.#instructions = state(`${number}.rule`);
  }

  /** Rejects at the first thing that is wrong. */
  async hold(): Promise<void> {
    // Without a session id, those that open alike are looked up in the same place.
    if (this.#number % 3 === 0) this.#messages.push({ role: "user", content: saying("Hello.") });
    await this.#turn({ calls: this.#number % 5 });
    const twists = Object.entries(this.#twists());
    // Each kind comes round at every door and transport, since 37 has no factor in common with their number.
    const [name, twist] = twists[this.#number % 37] ?? [];
    if (name && twist) {
      await twist();
      this.#count(name);
    }
    if (twist || this.#number % 7 === 0) await this.#turn({ calls: 1 });
    // The others are left for pruning.
    if (this.#number % 11 !== 0) await this.#door.forget?.();
  }

  #twists(): Record<string, () => Promise<unknown>> {
    return {
      "compactions by the host": async () => {
        await this.#turn({}, { isSummary: true });
        this.#messages = [{ role: "user", content: saying(state(`${this.#number}.summary`)) }];
      },
      "compactions by Cursor": () => this.#turn({ calls: 1, event: "summarise" }),
      "undone turns": async () => {
        const { length } = this.#messages;
        await this.#turn({ calls: 1 });
        this.#messages.length = length;
      },
      "aborts in an answer": () => this.#turn({ calls: 1, event: "linger" }),
      "aborts in a tool": () => this.#turn({ calls: 2 }, { abortsInTool: true }),
      "drops before any output": () => this.#turn({ event: "drop-early" }),
      "drops in a tool": () => this.#turn({ calls: 2, event: "drop-parked" }),
      "drops in an answer": () => this.#turn({ calls: 1, event: "drop-late" }),
    };
  }

  async #turn({ calls = 0, event }: Partial<Order>, { isSummary = false, abortsInTool = false } = {}): Promise<void> {
    const fact = `${this.#number}.${++this.#turns}`;
    const order = { fact, calls, event, width: 1 + (this.#number % 3) };
    this.#messages.push({ role: "user", content: saying(toMessage(order)) });
    const due = new Set(Array.from({ length: calls }, (_, call) => `${fact}.${call}`));
    for (;;) {
      const expected = answerTo(this.#instructions + JSON.stringify(this.#messages));
      const { text, calls } = await this.#step(isSummary, event === "linger");
      this.#messages.push({ role: "assistant", content: [...saying(text), ...calls] });
      if (calls.length === 0) {
        const isRight = due.size === 0 && (event === "linger" ? expected.startsWith(text) : text === expected);
        if (!isRight) throw new Error(`turn ${fact} got "${text}" for "${expected}", with ${due.size} calls not made`);
        this.#count("answers checked");
      }
      if (calls.length === 0 || abortsInTool) return this.#door.endTurn?.();
      for (const { id, input } of calls) {
        const { filePath } = input as { filePath: string };
        if (!due.delete(filePath)) throw new Error(`turn ${fact} got a repeated or foreign call, ${filePath}`);
        this.#messages.push({ role: "tool", callId: id, content: saying(state(filePath)) });
        this.#count("tool calls");
      }
    }
  }

  /** Like a host, it drops a failed step and sends it again. */
  async #step(isSummary: boolean, abortAtFirstText: boolean): Promise<Reply> {
    const step = { instructions: this.#instructions, messages: this.#messages, isSummary, abortAtFirstText };
    for (let attempt = 1; ; attempt++) {
      const reply = await this.#door.step(step);
      if (!reply.failure) return reply;
      if (attempt === MAX_ATTEMPTS || !EXPECTED_FAILURES.includes(reply.failure)) {
        throw new Error(`attempt ${attempt} at a step failed with ${reply.failure}`);
      }
      this.#count("failed steps sent again");
    }
  }
}
