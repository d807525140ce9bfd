// Another extension beside ours: tools, a blocking hook, and commands for what RPC cannot ask for.
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";

const said = (text, more) => ({ content: [{ type: "text", text }], details: {}, ...more });

export default function helper(pi) {
  const tool = (name, execute, properties = {}) =>
    pi.registerTool({
      name,
      label: name,
      description: `Does ${name}.`,
      parameters: { type: "object", properties },
      execute,
    });
  const command = (name, handler) => pi.registerCommand(name, { handler });
  let gate = Promise.withResolvers();

  tool("shout", async (_id, { text }) => said(text.toUpperCase()), { text: { type: "string" } });
  tool("subagent", async () => said("delegated"));
  // As pi's subagent extensions do it: a second session in this process, with the extensions and the parent's models.
  tool(
    "spawn",
    async (_id, { prompt, cwd }, _signal, _update, { model, modelRegistry }) => {
      const sessionManager = SessionManager.inMemory(cwd);
      const { session } = await createAgentSession({ cwd, model, sessionManager, modelRuntime: modelRegistry.runtime });
      await session.bindExtensions({});
      await session.prompt(prompt);
      await session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
      return said(session.getLastAssistantText());
    },
    { prompt: { type: "string" }, cwd: { type: "string" } },
  );
  tool("finish", async () => said("finished", { terminate: true }));
  tool("hold", async (_id, _input, signal) => {
    signal.addEventListener("abort", gate.resolve);
    await gate.promise;
    gate = Promise.withResolvers();
    return said("held");
  });
  tool("load_more", async () => {
    tool("extra", async () => said("extra ran"));
    return said("loaded");
  });
  pi.on("tool_call", ({ input }) =>
    JSON.stringify(input).includes("forbidden") ? { block: true, reason: "Blocked by the hook" } : undefined,
  );
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("CENSOR", "*****")));
  let closingNote;
  pi.on("context", ({ messages }) => {
    const note = { role: "user", content: closingNote?.replace("#", String(messages.length)), timestamp: 0 };
    return closingNote ? { messages: [...messages, note] } : undefined;
  });
  const statuses = [];
  pi.on("after_provider_response", ({ status }) => void statuses.push(status));

  // From now on each request ends with this note, in which # stands for a number that changes.
  command("closing-note", async (text) => void (closingNote = text));
  command("statuses", async (_, { ui }) => ui.notify(statuses.join()));
  command("release", async () => gate.resolve());
  command("reload-all", (_, context) => context.reload());
  command("rewind", (id, context) => context.navigateTree(id));
  command("rewind-with-summary", (id, context) => context.navigateTree(id, { summarize: true }));
  // What pi does at its start and in /model, unless it is offline.
  command("go-online", (_, { modelRegistry }) => modelRegistry.refresh({ providers: ["cursor"], allowNetwork: true }));
  async function aside(content, { modelRegistry, model, ui }, options) {
    const reply = await modelRegistry.complete(model, { messages: [{ role: "user", content, timestamp: 0 }] }, options);
    ui.notify(reply.errorMessage ?? reply.content[0].text);
  }
  command("aside", aside);
  command("aside-with-env", (env, context) => aside("TEXT Aside", context, { env: JSON.parse(env) }));
}
