// One conversation of the soak, as a host would hold it. Its number decides what happens in it.
import { setTimeout as sleep } from "node:timers/promises";
import type { ContentPart, Message } from "../../src/contract/step.ts";
import type { Door, Reply, Step } from "./doors.ts";
import { answerTo, type Order, ruleFact, state, toMessage } from "./facts.ts";

/** What dropped connections and killed engines may cost a step. Any other failure is a fault. */
const EXPECTED_FAILURES = ["connection-lost", "engine-stopped"];
const MAX_ATTEMPTS = 8;
/** With this before it, an edit of the last line leaves most of the instructions as they were. */
const STANDING = `${"Follow the conventions of the project. ".repeat(20)}\n`;

interface Manner {
  isSummary?: boolean;
  isSide?: boolean;
  abortsInTool?: boolean;
  asksInTool?: boolean;
  addsPart?: boolean;
}

const saying = (text: string): Extract<ContentPart, { type: "text" }>[] => [{ type: "text", text }];

export class Conversation {
  readonly #number: number;
  #door: Door;
  readonly #count: (what: string) => void;
  #instructions: string;
  #messages: Message[] = [];
  #turns = 0;

  constructor(number: number, door: Door, count: (what: string) => void) {
    this.#number = number;
    this.#door = door;
    this.#count = count;
    this.#instructions = STANDING + state(ruleFact(number));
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
    const editInstructions = (): Promise<void> => {
      this.#instructions = STANDING + state(ruleFact(this.#number, true));
      return this.#turn({ calls: 1 });
    };
    return {
      "edited instructions": editInstructions,
      "edited instructions, then an undo": async () => {
        const { length } = this.#messages;
        await editInstructions();
        this.#messages.length = length;
      },
      "edited instructions, then a compaction by Cursor": async () => {
        await editInstructions();
        await this.#turn({ calls: 1, event: "summarise" });
      },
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
      "redone turns": async () => {
        const { length } = this.#messages;
        await this.#turn({ calls: 1 });
        const undone = this.#messages.splice(length);
        await this.#turn({});
        this.#messages.splice(length, Infinity, ...undone);
      },
      "forks into a new session": async () => {
        const [door, messages] = [this.#door, [...this.#messages]];
        await this.#turn({ calls: 1 });
        this.#door = door.fork?.() ?? door;
        this.#messages = messages;
        await this.#turn({});
        await door.forget?.();
      },
      "side questions": () => this.#askAside(),
      "side questions in a tool": () => this.#turn({ calls: 2 }, { asksInTool: true }),
      "parts that a plugin drops": async () => {
        const { length } = this.#messages;
        await this.#turn({ calls: 1 }, { addsPart: true });
        this.#messages[length]?.content.pop();
      },
      "aborts in an answer": () => this.#turn({ calls: 1, event: "linger" }),
      "aborts in a tool": () => this.#turn({ calls: 2 }, { abortsInTool: true }),
      "drops before any output": () => this.#turn({ event: "drop-early" }),
      "drops in a tool": () => this.#turn({ calls: 2, event: "drop-parked" }),
      "drops in an answer": () => this.#turn({ calls: 1, event: "drop-late" }),
    };
  }

  async #turn({ calls = 0, event }: Partial<Order>, manner: Manner = {}): Promise<void> {
    const { isSummary = false, isSide = false } = manner;
    const fact = `${this.#number}.${++this.#turns}`;
    const order = { fact, calls, event, width: 1 + (this.#number % 3) };
    this.#messages.push({
      role: "user",
      content: [...saying(toMessage(order)), ...(manner.addsPart ? saying("A plugin's note.") : [])],
    });
    const due = new Set(Array.from({ length: calls }, (_, call) => `${fact}.${call}`));
    for (;;) {
      const expected = answerTo(this.#instructions + JSON.stringify(this.#messages));
      const { text, calls } = await this.#step({ isSummary, isSide, abortAtFirstText: event === "linger" });
      this.#messages.push({ role: "assistant", content: [...saying(text), ...calls] });
      if (calls.length === 0) {
        const isRight = due.size === 0 && (event === "linger" ? expected.startsWith(text) : text === expected);
        if (!isRight) throw new Error(`turn ${fact} got "${text}" for "${expected}", with ${due.size} calls not made`);
        this.#count("answers checked");
      }
      if (isSide) return;
      if (calls.length === 0 || manner.abortsInTool) return this.#door.endTurn?.();
      // Over HTTP, only some clients label a side request, and this one does not.
      if (manner.asksInTool && this.#door.labelsSideRequests) await this.#askAside();
      for (const { id, input } of calls) {
        const { filePath } = input as { filePath: string };
        if (!due.delete(filePath)) throw new Error(`turn ${fact} got a repeated or foreign call, ${filePath}`);
        this.#messages.push({ role: "tool", callId: id, content: saying(state(filePath)) });
        this.#count("tool calls");
      }
    }
  }

  /** Nothing of the question may show in a later answer. */
  async #askAside(): Promise<void> {
    const { length } = this.#messages;
    await this.#turn({}, { isSide: true });
    this.#messages.length = length;
  }

  /** Like a host, it drops a failed step and sends it again. */
  async #step(kind: Omit<Step, "instructions" | "messages">): Promise<Reply> {
    const step = { instructions: this.#instructions, messages: this.#messages, ...kind };
    for (let attempt = 1; ; attempt++) {
      const reply = await this.#door.step(step);
      if (!reply.failure) return reply;
      if (attempt === MAX_ATTEMPTS || !EXPECTED_FAILURES.includes(reply.failure)) {
        throw new Error(`attempt ${attempt} at a step failed with ${reply.failure}`);
      }
      this.#count("failed steps sent again");
      // A request that keeps failing is answered from memory for a while.
      await sleep(attempt > 1 ? 250 * 2 ** attempt : 0);
    }
  }
}
