// Cards once they are in OpenCode's session.
import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import { CARD_ID_PREFIX, didNotComplete, noteOn } from "../../../contract/cards.ts";
import type { CardOrigin } from "../cards.ts";

type Part = Parameters<NonNullable<Hooks["experimental.chat.messages.transform"]>>[1]["messages"][0]["parts"][0];
interface RawClient {
  patch(request: { url: string; body: unknown; headers: object }): Promise<unknown>;
}

const ABORTED = "Tool execution aborted";
const INTERRUPTED = "interrupted";

function originOf(part: Part): CardOrigin | undefined {
  const isCard = part.type === "tool" && part.callID.startsWith(CARD_ID_PREFIX);
  return isCard ? (part.state.input.cursor as CardOrigin | undefined) : undefined;
}

/** What a model gets in a card's place. Other providers refuse a history with a call that they cannot match to a result. */
export function asNote(part: Part): Part {
  const origin = originOf(part);
  if (!origin || part.type !== "tool") return part;
  const { id, sessionID, messageID, state } = part;
  const output = state.status === "completed" ? state.output : state.status === "error" ? state.error : "";
  const text = noteOn({ ...origin, output, state: state.status === "completed" ? "done" : "failed" });
  return { id, sessionID, messageID, type: "text", text };
}

/**
 * Rewrites a card that did not complete into a line that says so. OpenCode hides a tool's error until it is clicked,
 * and on an abort it stops reading our stream and closes the card in words of its own.
 */
export async function spellOutInterruption(
  part: Part,
  interruptedCards: ReadonlySet<string>,
  client: PluginInput["client"],
): Promise<void> {
  const origin = originOf(part);
  if (!origin || part.type !== "tool" || part.state.status !== "error" || part.tool === INTERRUPTED) return;
  const wasAborted = part.state.error === ABORTED;
  if (!wasAborted && !interruptedCards.has(origin.id)) return;
  const error = wasAborted ? didNotComplete(origin.tool, "aborted") : part.state.error;
  const input = { ...(origin.subject && { on: origin.subject }), error, cursor: origin };
  const body = { ...part, tool: INTERRUPTED, state: { ...part.state, input, error, metadata: {} } };
  // The client that plugins get has no method for this route. If the request fails, the card stays as it is.
  const { _client: raw } = client as unknown as { _client?: RawClient };
  const url = `/session/${part.sessionID}/message/${part.messageID}/part/${part.id}`;
  await raw?.patch({ url, body, headers: { "Content-Type": "application/json" } }).catch(() => {});
}
