import type { Constraints } from "../contract/ports.ts";
import type { History } from "./history.ts";
import type { Plan } from "./plan.ts";

const RECENT_TURNS = 6;
const TOO_MANY_RESENDS = 3;
const MAX_CONVERSATIONS = 1000;

interface Watched {
  /** Whether each recent turn sent earlier turns again. */
  resends: boolean[];
  /** A host's retry of the same history is not another turn. */
  lastDigest?: string;
  hasWarned?: boolean;
}

/** Notices a conversation whose history is sent again and again, which the user would otherwise see only on the bill. */
export class ResendWatch {
  /** By key, the least recently used first. */
  readonly #watched = new Map<string, Watched>();

  /** Takes note of a step's first plan. It returns a warning at most once for each conversation. */
  observe(history: History, plan: Plan, constraints: Constraints): string | undefined {
    if (history.isSideRequest || plan.action === "continue" || plan.action === "repeat") return undefined;
    const watched = this.#watched.get(history.key) ?? { resends: [] };
    this.#watched.delete(history.key);
    this.#watched.set(history.key, watched);
    const [oldest] = this.#watched.keys();
    if (oldest && this.#watched.size > MAX_CONVERSATIONS) this.#watched.delete(oldest);

    const digest = history.digest(history.length);
    if (watched.hasWarned || watched.lastDigest === digest) return undefined;
    const isResend =
      plan.action === "rebuild" ? !history.isOpening : "path" in plan && history.hasAnswerFrom(plan.from);
    watched.lastDigest = digest;
    watched.resends = [...watched.resends, isResend].slice(-RECENT_TURNS);
    watched.hasWarned = watched.resends.filter(Boolean).length >= TOO_MANY_RESENDS;
    if (!watched.hasWarned) return undefined;
    return `This conversation's history keeps being sent to Cursor again, which costs more. ${likelyCause(plan, constraints)}`;
  }
}

function likelyCause(plan: Plan, { canRewind }: Constraints): string {
  const cause = plan.action === "rebuild" ? plan.cause : undefined;
  if (cause === "other binding") return `The cause is that ${plan.reason} each time.`;
  if (cause === "no agent") {
    return "The likely cause is that anycursor cannot write to its state folder, or that several requests use the conversation at once.";
  }
  const rewriting =
    "The likely cause is a plugin or a client that rewrites earlier messages, replies or most of the instructions";
  return canRewind
    ? `${rewriting}.`
    : `${rewriting}, or turns that were undone, since Cursor cannot go back to them here.`;
}
