// pi runs every tool call in a reply, so a card cannot be part of one. The reply pauses, the card follows, and pi asks for more.
import { contentText, type TextContent } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, TurnEndEvent } from "@earendil-works/pi-coding-agent";
import { noteOn, unfinished } from "../../contract/cards.ts";
import type { Card, CardEvent } from "../../contract/step.ts";
import { drawCard } from "./card-view.ts";

const TYPE = "cursor-card";
/** Of a card as pi's session stores it. */
const VERSION = 1;

/** pi hands it to a model as a user's text. The mark lets us tell it from one. */
export type CardNote = TextContent & { cursorCard?: true };

export class Cards {
  readonly #pi: ExtensionAPI;
  readonly #running = new Map<string, CardEvent>();
  readonly #followUps = new Set<string>();
  #finished: Card[] = [];
  #isPaused = false;
  #isListening = false;
  #context?: ExtensionContext;

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
    const cwd = (): string => this.#context?.cwd ?? process.cwd();
    pi.registerMessageRenderer<Card>(TYPE, ({ details }, options) => details && drawCard(details, cwd(), options));
    pi.registerEntryRenderer<Card>(TYPE, ({ data }, options) => data && drawCard(data, cwd(), options));
    pi.on("session_start", (_event, context) => void (this.#context = context));
    pi.on("input", ({ text, streamingBehavior }) => {
      if (streamingBehavior === "followUp") this.#followUps.add(text);
    });
    pi.on("agent_settled", () => {
      this.#followUps.clear();
      // The user stopped the turn between two of our steps.
      for (const card of this.#interrupt()) pi.appendEntry(TYPE, card);
    });
  }

  add(event: CardEvent): void {
    // Not sooner, since a listener costs every turn a copy of the session.
    if (!this.#isListening) this.#pi.on("turn_end", (turn) => this.#handOver(turn));
    this.#isListening = true;
    const card = { ...event.card, version: VERSION };
    if (card.state === "running") this.#running.set(card.id, { ...event, card });
    else {
      this.#running.delete(card.id);
      this.#finished.push(card);
    }
    this.#showWork();
  }

  /** The reply has ended only so that its cards can be shown. */
  pause(): void {
    this.#isPaused = true;
  }

  #handOver({ entries, outcome, toolResults, context }: TurnEndEvent): Partial<TurnEndEvent> | undefined {
    const isPaused = this.#isPaused;
    const cards = [...this.#finished, ...(outcome === "aborted" ? this.#interrupt() : [])];
    this.#isPaused = false;
    this.#finished = [];
    // Print mode shows the answer, or the error, only if no message follows it.
    if (!isPaused && toolResults.length === 0 && outcome !== "aborted") {
      return { entries: [...entries, ...cards.map((data) => ({ type: "custom", customType: TYPE, data }) as const)] };
    }
    const messages = cards.map((card) => {
      const note: CardNote = { type: "text", text: noteOn(card), cursorCard: true };
      return { type: "custom_message" as const, customType: TYPE, content: [note], display: true, details: card };
    });
    // pi would take the pause for the end of the answer and send a queued follow-up, unless a message is steered in.
    const [next] = context.pendingMessages;
    const steered =
      isPaused && next?.role === "user" && this.#followUps.has(contentText(next.content)) && messages.pop();
    if (steered) this.#pi.sendMessage(steered, { deliverAs: "steer" });
    return { entries: [...entries, ...messages], ...(isPaused && { continue: true }) };
  }

  #interrupt(): Card[] {
    const cards = [...this.#running.values()].map(({ card }) => unfinished(card, "aborted"));
    this.#running.clear();
    if (cards.length > 0) this.#showWork();
    return cards;
  }

  #showWork(): void {
    this.#context?.ui.setWorkingMessage([...this.#running.values()].at(-1)?.text);
  }
}
