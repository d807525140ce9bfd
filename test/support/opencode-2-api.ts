// OpenCode 2's HTTP API, with the methods and shapes of opencode-1-api.ts.
import { expect } from "vitest";

export function openCode2Api({ request, subscribe }) {
  const call = async (method, path, folder, body) => {
    const query = folder ? `?location[directory]=${encodeURIComponent(folder)}` : "";
    const answer = await request(method, `/api${path}${query}`, body);
    return answer?.data ?? answer;
  };
  const attach = (_folder, id) => sessionApi(id, (method, path, body) => call(method, path, undefined, body));
  /** OpenCode 2 answers before its plugins have loaded. */
  const loaded = (folder) =>
    expect.poll(async () => (await call("GET", "/command", folder)).map(({ name }) => name)).toContain("cursor");

  return {
    call,
    attach,
    reload: () => call("POST", "/location/reload"),
    async session(folder, body = { title: "Test" }) {
      return attach(
        folder,
        (await call("POST", "/session", undefined, { ...body, location: { directory: folder } })).id,
      );
    },
    async models(folder) {
      await loaded(folder);
      const models = (await call("GET", "/model", folder)).filter(({ providerID }) => providerID === "cursor");
      return Object.fromEntries(
        models.map(({ id, name, limit, cost, variants }) => [
          id,
          { name, limit, cost: cost[0], levels: variants.map(({ id }) => id) },
        ]),
      );
    },
    /** OpenCode 2 does not hold a turn back until its MCP servers have started. */
    toolsConnected: (folder) =>
      expect.poll(() => call("GET", "/mcp", folder).then(JSON.stringify)).toContain("connected"),
    async signIn(folder, key) {
      await loaded(folder);
      await call("POST", "/integration/cursor/connect/key", folder, { key });
    },
    async signOut() {
      for (const { id } of await call("GET", "/credential")) await call("DELETE", `/credential/${id}`);
    },
    async signInByBrowser(folder) {
      await loaded(folder);
      const path = "/integration/cursor/connect/oauth";
      const { url, attemptID } = await call("POST", path, folder, { methodID: "browser" });
      await fetch(url);
      await expect.poll(async () => (await call("GET", `${path}/${attemptID}`, folder)).status).toBe("complete");
    },
    async watch() {
      const events = await subscribe("/api/event");
      const noticeIn = ({ type, data }) =>
        (type === "session.tool.called" && data.input.cursor?.tool === "notice" && data.input.input) ||
        (type === "session.tool.progress" && data.metadata.line) ||
        (type === "session.inbox.enqueued" && data.item.payload?.description) ||
        [];
      return {
        text: () => events.map(({ type, data }) => (type === "session.text.delta" ? data.delta : "")).join(""),
        notices: () => events.flatMap(noticeIn),
      };
    },
  };
}

/** OpenCode 1's form of a message's part. */
function toPart(part) {
  if (part.type !== "tool") return part;
  const { status, input, content, error } = part.state;
  const output = content?.map(({ text }) => text ?? "").join("");
  const state = { status: status === "streaming" ? "pending" : status, input, output, error: error?.message };
  return { type: "tool", tool: part.name, state };
}

function sessionApi(id, call) {
  const post = (path, body = {}) => call("POST", `/session/${id}/${path}`, body);
  const info = () => call("GET", `/session/${id}`);
  const wait = () => call("POST", `/experimental/session/${id}/wait`);
  const messages = () => call("GET", `/session/${id}/message?order=asc&limit=200`);
  const replies = async () => (await messages()).filter(({ type }) => type === "assistant");
  const questions = () => call("GET", `/session/${id}/permission`);

  async function type(
    text,
    { model = "composer-2.5", providerID = "cursor", variant, agent = "build", files = [] } = {},
  ) {
    const now = await info();
    if (now.model?.id !== model || (now.model.variant ?? "default") !== (variant ?? "default")) {
      await post("model", { model: { providerID, id: model, variant } });
    }
    if (now.agent !== agent) await post("agent", { agent });
    await post("prompt", { text, files: files.map(({ name, url }) => ({ name, uri: url })) });
  }

  return {
    id,
    info,
    messages,
    type,
    async say(text, options) {
      await type(text, options);
      await wait();
      const all = await messages();
      const last = all
        .slice(all.findLastIndex(({ type }) => type === "user"))
        .findLast(({ type }) => type === "assistant");
      const parts = last?.content.map(toPart) ?? [];
      const failure = last?.error ?? all.at(-1).error;
      const error = failure && {
        message: failure.message.replaceAll("\u2060", ""),
        status: failure.status,
        isAbort: failure.type === "aborted",
      };
      const said = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
      return { text: said, error, tokens: last?.tokens, parts };
    },
    toolParts: async () =>
      (await replies()).flatMap(({ content }) => content.map(toPart)).filter((part) => part.type === "tool"),
    title: async () => (await info()).title,
    cost: async () => (await info()).cost,
    abort: () => post("interrupt"),
    fork: async () => sessionApi((await post("fork")).id, call),
    async undo() {
      await post("revert/stage", { messageID: (await messages()).findLast(({ type }) => type === "user").id });
    },
    shell: (command) => post("shell", { command }),
    async compact() {
      if ((await info()).model.providerID !== "cursor")
        await post("model", { model: { providerID: "cursor", id: "composer-2.5" } });
      await post("compact");
      await wait();
    },
    isCompactionWaiting: async () => JSON.stringify(await call("GET", `/session/${id}/inbox`)).includes("compaction"),
    remove: () => call("DELETE", `/session/${id}`),
    /** A question that is not to become part of the session, as with `/btw`. */
    aside: async (prompt) => (await post("generate", { prompt })).text,
    command: (name, text = "") => post("command", { name, text }),
    async permissions(count) {
      await expect.poll(questions).toHaveLength(count);
      return (await questions()).map((request) => ({
        permission: request.action,
        answer: (decision, message) => post(`permission/${request.id}/reply`, { decision, message }),
      }));
    },
    async permission() {
      return (await this.permissions(1))[0];
    },
  };
}
