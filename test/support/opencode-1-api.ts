// OpenCode 1's HTTP API, which is also Kilo's. opencode-2-api.ts has the same methods.
import { expect } from "vitest";

export function openCode1Api({ request, subscribe }) {
  const inFolder = (path, folder) => `${path}?directory=${encodeURIComponent(folder)}`;
  const call = (method, path, folder, body) => request(method, inFolder(path, folder), body);
  const reload = (folder) => call("POST", "/instance/dispose", folder);
  const attach = (folder, id) =>
    sessionApi(id, {
      call: (method, path, body) => call(method, path, folder, body),
      attach: (other) => attach(folder, other),
    });

  return {
    call,
    attach,
    reload,
    /** A title given here spares the title request. */
    session: async (folder, body = { title: "Test" }) =>
      attach(folder, (await call("POST", "/session", folder, body)).id),
    /** Cursor's models in the picker, by id. */
    async models(folder) {
      const { providers } = await call("GET", "/config/providers", folder);
      const models = Object.values(providers.find(({ id }) => id === "cursor").models);
      return Object.fromEntries(
        models.map(({ id, name, limit, cost, variants = {} }) => [
          id,
          { name, limit, cost, levels: Object.keys(variants) },
        ]),
      );
    },
    toolsConnected: (folder) =>
      expect.poll(() => call("GET", "/mcp", folder).then(JSON.stringify)).toContain("connected"),
    async signIn(folder, key) {
      await call("PUT", "/auth/cursor", folder, { type: "api", key });
      await reload(folder);
    },
    async signOut(folder) {
      await call("DELETE", "/auth/cursor", folder);
      await reload(folder);
    },
    async signInByBrowser(folder) {
      const method = (await call("GET", "/provider/auth", folder)).cursor.findIndex(({ type }) => type === "oauth");
      await fetch((await call("POST", "/provider/cursor/oauth/authorize", folder, { method })).url);
      await call("POST", "/provider/cursor/oauth/callback", folder, { method });
      await reload(folder);
    },
    /** What the user would see of a project from now on. */
    async watch(folder) {
      const events = await subscribe(inFolder("/event", folder));
      return {
        text: () => events.map(({ properties }) => properties.delta ?? "").join(""),
        notices: () => events.flatMap(({ type, properties }) => (type === "tui.toast.show" ? properties.message : [])),
      };
    },
  };
}

function sessionApi(id, { call, attach }) {
  const post = (path, body = {}) => call("POST", `/session/${id}/${path}`, body);
  const toPrompt = (text, { model = "composer-2.5", providerID = "cursor", files = [], ...rest } = {}) => ({
    parts: [
      { type: "text", text },
      ...files.map(({ name, mime, url }) => ({ type: "file", filename: name, mime, url })),
    ],
    model: { providerID, modelID: model },
    ...rest,
  });
  const messages = () => call("GET", `/session/${id}/message`);
  const questions = async () => (await call("GET", "/permission")).filter((request) => request.sessionID === id);
  return {
    id,
    messages,
    /** Resolves when the turn is over, with its last message. */
    async say(text, options) {
      const { info, parts } = await post("message", toPrompt(text, options));
      const said = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
      const { name, data } = info.error ?? {};
      // Our errors may hold word joiners, which a reader does not see.
      const error = data && {
        message: data.message.replaceAll("\u2060", ""),
        status: data.statusCode,
        isAbort: name === "MessageAbortedError",
      };
      return { text: said, error, tokens: info.tokens, parts };
    },
    /** Resolves once the message is in the session. */
    async type(text, options) {
      await post("prompt_async", toPrompt(text, options));
      await expect.poll(async () => JSON.stringify(await messages())).toContain(JSON.stringify(text));
    },
    toolParts: async () =>
      (await messages()).flatMap((message) => message.parts).filter((part) => part.type === "tool"),
    title: async () => (await call("GET", `/session/${id}`)).title,
    cost: async () => (await messages()).reduce((sum, { info }) => sum + (info.cost ?? 0), 0),
    abort: () => post("abort"),
    fork: async () => attach((await post("fork")).id),
    async undo() {
      const last = (await messages()).findLast(({ info }) => info.role === "user");
      await post("revert", { messageID: last.info.id });
    },
    shell: (command) =>
      post("shell", { agent: "build", command, model: { providerID: "cursor", modelID: "composer-2.5" } }),
    compact: () => post("summarize", { providerID: "cursor", modelID: "composer-2.5" }),
    isCompactionWaiting: async () => JSON.stringify(await messages()).includes('"type":"compaction"'),
    remove: () => call("DELETE", `/session/${id}`),
    /** Waits for this many permission prompts. */
    async permissions(count) {
      await expect.poll(questions).toHaveLength(count);
      return (await questions()).map((request) => ({
        permission: request.permission,
        answer: (reply, message) => call("POST", `/permission/${request.id}/reply`, { reply, message }),
      }));
    },
    async permission() {
      return (await this.permissions(1))[0];
    },
  };
}
