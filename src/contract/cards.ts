// What Cursor does with its own tools, as every host is to show it.
import { randomBytes } from "node:crypto";
import type { Card, CardEvent } from "./step.ts";

type Interruption = NonNullable<Card["interruption"]>;

export const CARD_ID_PREFIX = "card_";
const READ_ONLY = new Set<Card["kind"]>([
  "read",
  "ls",
  "glob",
  "grep",
  "code-search",
  "web-search",
  "web-fetch",
  "todos",
  "plan",
]);
const MAX_LINE_LENGTH = 200;
export const NOTE_START = "[Done with Cursor's own tool ";

const newCardId = (): string => CARD_ID_PREFIX + randomBytes(9).toString("base64url");

export function mayChangeThings({ kind }: Card): boolean {
  return !READ_ONLY.has(kind);
}

export function unfinished(card: Card, reason: Interruption): Card {
  return { ...card, state: "failed", interruption: reason, output: didNotComplete(card.tool, reason) };
}

export function noticeCard(text: string): CardEvent {
  return toEvent({ id: newCardId(), kind: "other", tool: "notice", subject: text, state: "done", output: "" });
}

export function didNotComplete(tool: string, reason: Interruption | "" = ""): string {
  return `Cursor ${tool} did not complete: ${reason}`;
}

/** One line about a card, for a model that later reads the history as a transcript. */
export function noteOn({ output, ...card }: Pick<Card, "tool" | "subject" | "state" | "output">): string {
  return `${NOTE_START}${describe(card)}${output && ` → ${toOneLine(output)}`}]`;
}

function describe({ tool, subject, state }: Pick<Card, "tool" | "subject" | "state">): string {
  return `${tool}${subject && `: ${toOneLine(subject)}`}${state === "failed" ? " (failed)" : ""}`;
}

function toOneLine(text: string): string {
  const line = text.trim().replace(/\s+/g, " ");
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH).toWellFormed()}…` : line;
}

/** Pairs each of a run's tools with its end, and gives both one id of ours. */
export class RunningCards {
  /** By the backend's id. */
  readonly #running = new Map<string, Card>();

  /** The event to show for a reported card. Undefined for a start that was reported before. */
  update(reported: Card): CardEvent | undefined {
    if (reported.state === "running") {
      if (this.#running.has(reported.id)) return undefined;
      const card = { ...reported, id: newCardId() };
      this.#running.set(reported.id, card);
      return toEvent(card);
    }
    const key = this.#running.has(reported.id) ? reported.id : this.#findBySubject(reported);
    const id = this.#running.get(key)?.id ?? newCardId();
    this.#running.delete(key);
    return toEvent({ ...reported, id });
  }

  interrupt(reason: Interruption): CardEvent[] {
    const cards = [...this.#running.values()];
    this.#running.clear();
    return cards.map((card) => toEvent(unfinished(card, reason)));
  }

  /** Cursor is reported to end some tools under another id, so a running card of the same tool and subject is taken instead. */
  #findBySubject({ id, tool, subject }: Card): string {
    return [...this.#running].find(([, card]) => card.tool === tool && card.subject === subject)?.[0] ?? id;
  }
}

function toEvent(card: Card): CardEvent {
  return { type: "activity", kind: "card", text: `Cursor ${describe(card)}`, card };
}
