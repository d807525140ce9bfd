// The `/cursor` command, and the note in pi's footer.
import type { ExtensionContext, RegisteredCommand } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../contract/errors.ts";
import { describeChange } from "../../models/changes.ts";
import { withoutControlCodes } from "../../system/redact.ts";
import { PROVIDER_ID } from "../provider.ts";
import type { Session } from "./session.ts";

interface Action {
  description: string;
  run(session: Session, context: ExtensionContext): string | Promise<string>;
}

/** By what follows `/cursor`. */
const ACTIONS = new Map<string, Action>([
  ["status", { description: "Show the account, the models and the settings in use", run: report("describeStatus") }],
  ["fast", { description: "Switch the dearer fast tier on or off", run: switchFast() }],
  ["fast on", { description: "Use the fast tier where a model has one", run: switchFast(true) }],
  ["fast off", { description: "Use the fast tier only for a :fast model", run: switchFast(false) }],
  ["tools", { description: "Switch between pi's tools and Cursor's own", run: switchTools() }],
  ["tools host", { description: "pi runs every tool", run: switchTools("host") }],
  ["tools cursor", { description: "Cursor runs its own tools, without asking", run: switchTools("cursor") }],
  ["plan", { description: "Switch Cursor's plan mode on or off", run: switchMode() }],
  ["plan on", { description: "Cursor plans before it changes anything", run: switchMode("plan") }],
  ["plan off", { description: "Cursor does the work", run: switchMode("agent") }],
  ["refresh", { description: "Fetch your account's models from Cursor", run: refreshModels }],
  ["usage", { description: "Show recent calls, tokens and list prices", run: report("describeUsage") }],
]);

export function cursorCommand(session: Session): Omit<RegisteredCommand, "name" | "sourceInfo"> {
  return {
    description: "Cursor: status, fast, tools, plan, refresh, usage",
    getArgumentCompletions(typed) {
      const matches = [...ACTIONS].filter(([name]) => name.startsWith(typed.trimStart()));
      // An open menu takes the Enter that was meant to run a command which is already complete.
      if (ACTIONS.has(typed) || matches.length === 0) return null;
      return matches.map(([name, { description }]) => ({ value: name, label: name, description }));
    },
    async handler(typed, context) {
      const name = typed.trim().toLowerCase().replace(/\s+/g, " ") || "status";
      const action = ACTIONS.get(name);
      const show = displayIn(context);
      const choices = [...ACTIONS.keys()].join(", ");
      if (!action) return show(`/cursor has no ${JSON.stringify(name)}. Use one of: ${choices}.`, "error");
      try {
        show(await action.run(session, context), "info");
      } catch (error) {
        show(messageOf(error), "error");
      }
    },
  };
}

/** Only while a Cursor model is selected, and only what differs from the default. */
export function showFooterNote(session: Session, { model, ui }: ExtensionContext): void {
  const notes = [
    session.problem && "invalid settings, see /cursor",
    model && session.idToSend(model.id) !== model.id && "fast",
    session.tools === "cursor" && (session.mode === "plan" ? "own tools, plan" : "own tools"),
    session.settings.autoCompaction && "auto-compaction",
    session.settings.http1 && "HTTP/1.1",
  ].filter(Boolean);
  const isShown = model?.provider === PROVIDER_ID && notes.length > 0;
  ui.setStatus(PROVIDER_ID, isShown ? `Cursor: ${notes.join(", ")}` : undefined);
}

/** Takes what it needs at once, since a context throws when it is read after its session has been left. */
export function displayIn({ hasUI, ui }: ExtensionContext): (text: string, type: "info" | "error") => void {
  return (text, type) => {
    if (hasUI) ui.notify(withoutControlCodes(text), type);
    else process.stderr.write(`${withoutControlCodes(text)}\n`);
  };
}

/** The reports need zod, which pi's start is not to wait for. */
function report(name: "describeStatus" | "describeUsage"): Action["run"] {
  return async (session, context) => (await import("./reports.ts"))[name](session, context);
}

function switchFast(wanted?: boolean): Action["run"] {
  return (session, context) => {
    session.fast = wanted ?? !session.fast;
    showFooterNote(session, context);
    const id = context.model?.provider === PROVIDER_ID ? context.model.id : undefined;
    const isFast = id && session.idToSend(id).endsWith(":fast");
    if (!session.fast) return `Fast is off.${isFast ? ` ${id} stays fast: pick another with /model.` : ""}`;
    return `Fast is on, at a higher price.${id && !isFast ? ` ${id} has no fast tier.` : ""}`;
  };
}

function switchTools(wanted?: Session["tools"]): Action["run"] {
  return (session, context) => {
    session.tools = wanted ?? (session.tools === "host" ? "cursor" : "host");
    showFooterNote(session, context);
    if (session.tools === "host") return "pi runs every tool.";
    return "Cursor runs its own tools, without asking: pi's hooks and tool switches do not apply to them.";
  };
}

function switchMode(wanted?: Session["mode"]): Action["run"] {
  return (session, context) => {
    if (session.tools === "host") throw new Error("Plan mode needs Cursor's own tools. Run /cursor tools first.");
    session.mode = wanted ?? (session.mode === "agent" ? "plan" : "agent");
    showFooterNote(session, context);
    return `Plan mode is ${session.mode === "plan" ? "on" : "off"}.`;
  };
}

async function refreshModels(session: Session, { modelRegistry }: ExtensionContext): Promise<string> {
  const change = await session.withAccount(session.apiKey, ({ catalog }) => catalog.refresh());
  await modelRegistry.refresh({ providers: [PROVIDER_ID], allowNetwork: false });
  const lines = Object.entries(describeChange(change)).flatMap(([kind, ids]) =>
    ids.length > 0 ? [`${kind}: ${ids.join(", ")}`] : [],
  );
  return [`Cursor lists ${change.after.length} models.`, ...(lines.length > 0 ? lines : ["Nothing changed."])].join(
    "\n",
  );
}
