// The entry that the `pi` manifest names. pi runs it again for every session, also for commands that start none.
import type { ExtensionAPI, ExtensionContext, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { PROVIDER_ID } from "../provider.ts";
import { isSignedInOutsidePi } from "./auth.ts";
import { Cards } from "./cards.ts";
import { cursorCommand, displayIn, showFooterNote } from "./command.ts";
import { registerDelegateTool } from "./delegate-tool.ts";
import { createProvider } from "./provider.ts";
import { Session } from "./session.ts";

const FAST_FLAG = "cursor-fast";

export default function anycursor(pi: ExtensionAPI): void {
  const session = new Session(process.env);
  // pi may pick its first model before it has asked a provider about its sign-in, and then passes over Cursor.
  // Only the older form of registration counts as signed in at once. The next line replaces it, so its key is never used.
  if (isSignedInOutsidePi(session)) pi.registerProvider(PROVIDER_ID, { apiKey: "unused" });
  pi.registerProvider(createProvider(session, new Cards(pi), (record) => pi.appendUsage(record)));
  pi.registerCommand("cursor", cursorCommand(session));
  registerDelegateTool(pi, session);
  pi.registerFlag(FAST_FLAG, { type: "boolean", description: "Use Cursor's dearer fast tier where a model has one" });

  function onModel(context: ExtensionContext): void {
    showFooterNote(session, context);
    if (context.model?.provider === PROVIDER_ID) session.warmUp();
  }
  pi.on("session_start", (_event, context) => {
    const show = displayIn(context);
    session.start(context.sessionManager.getSessionId(), context.cwd, (message) => show(message, "info"));
    // Until now a flag reads as its default.
    if (pi.getFlag(FAST_FLAG) === true) session.fast = true;
    onModel(context);
  });
  pi.on("model_select", (_event, context) => onModel(context));
  // After Esc or a tool that ends the turn, pi makes no further call: this event is all that tells.
  pi.on("agent_settled", (_event, context) => void session.release(context.sessionManager.getSessionId()));
  pi.on("session_before_compact", (event, { model }) => {
    const isUnwanted = model?.provider === PROVIDER_ID && !session.settings.autoCompaction && isPrecaution(event);
    return isUnwanted ? { cancel: true } : undefined;
  });
  pi.on("session_shutdown", async ({ reason }, { sessionManager }) => {
    // What pi does not keep, as with --no-session, we do not keep either.
    if (reason !== "reload" && !sessionManager.getSessionFile()) await session.forget(sessionManager.getSessionId());
    await session.close();
  });
}

/** pi also calls it an overflow when an answer that succeeded was larger than the window that we listed. */
function isPrecaution({ reason, willRetry }: SessionBeforeCompactEvent): boolean {
  return reason === "threshold" || (reason === "overflow" && !willRetry);
}
