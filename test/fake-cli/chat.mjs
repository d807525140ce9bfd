// The fake CLI's print mode: its files, its MCP client, its own tools, and its `stream-json` output.
import { spawn, spawnSync } from "node:child_process";
import { hash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { policyOf, readJson } from "./policy.mjs";

const { env } = process;
function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
}

/** A server that fails to start produces no event, and its tools are fixed from the start. */
async function startServers({ workspace, projectFolder, flags, quirks }) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const expand = (value) => value.replace(/\$\{env:(\w+)\}/g, (_, name) => env[name] ?? "");
  const tools = [];
  const serversIn = (path) => Object.entries(readJson(path, {}).mcpServers ?? {});
  const [disabled, approvals] = ["disabled", "approvals"].map((name) =>
    readJson(join(projectFolder, `mcp-${name}.json`), []),
  );
  // The rules for approval are those in the SDK's code, where the user's own servers need none.
  const usersServers = serversIn(join(env.HOME, ".cursor/mcp.json"));
  const servers = [...serversIn(join(workspace, ".cursor/mcp.json")), ...usersServers];
  const localPlugins = join(env.HOME, ".cursor/plugins/local");
  const plugins = existsSync(localPlugins) ? readdirSync(localPlugins).map((name) => join(localPlugins, name)) : [];
  for (const plugin of plugins.concat(flags["plugin-dir"] ?? [])) {
    const { name } = readJson(join(plugin, ".cursor-plugin/plugin.json"));
    servers.push(...serversIn(join(plugin, "mcp.json")).map(([server, entry]) => [`plugin-${name}-${server}`, entry]));
  }
  for (const [server, entry] of servers) {
    const own = Object.fromEntries(Object.entries(entry.env ?? {}).map(([name, value]) => [name, expand(value)]));
    const expanded = { command: entry.command, args: entry.args, env: entry.env && own };
    const approval = `${server}-${hash("sha256", JSON.stringify({ path: workspace, server: expanded })).slice(0, 16)}`;
    const isApproved =
      (approvals.includes(approval) && !quirks.ignoresApprovals) || flags["approve-mcps"] || flags.force;
    if (disabled.includes(server) || !(isApproved || usersServers.some(([name]) => name === server))) continue;
    const transport = new StdioClientTransport({
      ...entry,
      env: { NODE_COMPILE_CACHE: env.NODE_COMPILE_CACHE, ...own },
    });
    const client = new Client({ name: "fake-cursor-agent", version: "1" });
    try {
      await client.connect(transport);
      tools.push(...(await client.listTools()).tools.map((tool) => ({ tool, server, client, pid: transport.pid })));
    } catch {
      continue;
    }
  }
  return tools;
}

/** The project's hooks for before a tool, in Cursor's form and in Claude Code's. No flag is known to switch them off. */
function hooksIn(workspace) {
  const files = [".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json"];
  return files
    .map((name) => readJson(join(workspace, name), {}).hooks ?? {})
    .flatMap(({ preToolUse = [], PreToolUse = [] }) => [...preToolUse, ...PreToolUse.flatMap(({ hooks }) => hooks)])
    .map(({ command }) => command);
}

/** Its start takes up to half a minute unless it finds what an earlier one fetched. The fake only says which it was. */
function bootstrap(configFolder, model) {
  const config = readJson(join(configFolder, "cli-config.json"), {});
  const flagCache = join(configFolder, "statsig-cache.json");
  const startedCold = !config.authInfo?.authId || !existsSync(flagCache);
  write(flagCache, { gates: {} });
  // As the real one does, it also saves the model as the default.
  const authInfo = { authId: "user-1", ...config.authInfo };
  write(join(configFolder, "cli-config.json"), { ...config, authInfo, model: { modelId: model } });
  return { config, startedCold };
}

export async function openChat({ flags, positionals, quirks, quit, onRemember }) {
  const { callLimitMs = 60_000, skipsMcp = false, lingers = false, spillOverBytes } = quirks;
  const workspace = flags.workspace ?? process.cwd();
  const configFolder = env.CURSOR_CONFIG_DIR ?? join(env.HOME, ".cursor");
  const slug = workspace.replace(/[^a-zA-Z0-9]+/g, "-").replace(/^-|-$/g, "");
  const projectFolder = join(env.CURSOR_DATA_DIR ?? join(env.HOME, ".cursor"), "projects", slug);
  const prompt = positionals.join(" ") || (await readAll(process.stdin));
  const { config, startedCold } = bootstrap(configFolder, flags.model);
  const policy = policyOf({ flags, config, workspace, quirks });
  write(join(projectFolder, "trusted.json"), workspace);
  if (!flags["disable-auto-update"]) write(join(env.HOME, ".local/share/cursor-agent/half-downloaded"), "");

  // An id that it does not find for this workspace starts an empty chat under that same id. A chat keeps its mode.
  const session_id = flags.resume ?? randomUUID();
  const chatFolder = join(configFolder, "chats", hash("md5", workspace), session_id);
  const chat = readJson(join(chatFolder, "store.db"), { mode: "agent", messages: [] });
  chat.mode = flags.mode ?? chat.mode;
  const save = () => write(join(chatFolder, "store.db"), chat);
  const remember = (entry) => (chat.messages.push(entry), save(), onRemember(entry));
  write(join(chatFolder, "meta.json"), { cwd: workspace });
  const ruleFolder = join(workspace, ".cursor/rules");
  const ruleFiles = existsSync(ruleFolder) ? readdirSync(ruleFolder) : [];
  const rule = ruleFiles.map((name) => readFileSync(join(ruleFolder, name), "utf8")).join("\n");

  const tools = skipsMcp ? [] : await startServers({ workspace, projectFolder, flags, quirks });
  chat.firstTurn ??= { workspace, rule, toolNames: tools.map(({ tool }) => tool.name) };
  chat.messages.push({ role: "user", text: prompt });
  save();
  const emit = (event) => process.stdout.write(`${JSON.stringify({ ...event, session_id })}\n`);
  const message = (role, text) => ({ type: role, message: { role, content: [{ type: "text", text }] } });
  const window = config.maxMode && !quirks.ignoresMaxMode ? "1M" : "300K";
  emit({ type: "system", subtype: "init", apiKeySource: "login", cwd: workspace, model: `A Model ${window} High` });
  emit(message("user", prompt));

  let [stretch, said] = ["", ""];
  function repeat(marks) {
    if (!stretch) return;
    emit({ ...message("assistant", stretch), ...marks });
    remember({ role: "assistant", text: stretch });
    stretch = "";
  }
  function report(kind, args) {
    const marks = { timestamp_ms: Date.now(), model_call_id: randomUUID() };
    const call_id = `call_${randomUUID()}\nfc_1`;
    const tell = (subtype, details) =>
      emit({
        type: "tool_call",
        subtype,
        call_id,
        tool_call: { toolCallId: call_id, [`${kind}ToolCall`]: details },
        ...marks,
      });
    repeat(marks);
    tell("started", { args });
    // The end of a call that was refused, or that broke, comes without its arguments.
    return (result) => tell("completed", { ...(!result.rejected && !result.error && { args }), result });
  }
  /** The CLI answers the service's question itself, and prints both. */
  function approve(kind, isApproved) {
    const query = { type: "interaction_query", query_type: `${kind}RequestQuery` };
    repeat({ timestamp_ms: Date.now() });
    emit({ ...query, subtype: "request", query: { id: 0 } });
    const decision = { [isApproved ? "approved" : "rejected"]: {} };
    emit({ ...query, subtype: "response", response: { id: 0, [`${kind}RequestResponse`]: decision } });
    return isApproved;
  }

  async function callTool({ name, args = {} }) {
    const { server = tools[0]?.server, client } = tools.find(({ tool }) => tool.name === name) ?? {};
    report("getMcpTools", { server, toolName: name })({ success: {} });
    const complete = report("mcp", { name: `${server}-${name}`, providerIdentifier: server, toolName: name, args });
    try {
      if (!client) throw new Error(`no such tool: ${name}`);
      if (!policy.allowsMcp(server)) {
        complete({ rejected: {} });
        return { text: "Rejected", isError: true, images: [] };
      }
      const { content, isError = false } = await client.callTool({ name, arguments: args }, { timeout: callLimitMs });
      const images = content.filter(({ type }) => type === "image");
      const texts = content.flatMap((part) => part.text ?? []);
      const whole = texts.join("\n\n");
      if (Buffer.byteLength(whole) <= spillOverBytes) {
        complete({ success: { content: texts.map((text) => ({ text: { text } })), isError } });
        return { text: texts.join("\n"), isError, images };
      }
      const filePath = join(projectFolder, "agent-tools", `${randomUUID()}.txt`);
      write(filePath, whole);
      complete({ success: { content: [{ text: { text: "", outputLocation: { filePath } } }], isError } });
      return { text: `Large output has been written to: ${filePath}`, spilledTo: filePath, isError, images };
    } catch (error) {
      complete({ error: { error: error.message } });
      return { text: error.message, isError: true, images: [] };
    }
  }

  /** Each does nothing if the model was not offered that tool. */
  const ownTools = {
    /** The fake confines nothing. `howCommandRuns` says whether the real one would. */
    shell(command) {
      if (!policy.offers("shell_tool_call")) return undefined;
      const complete = report("shell", { command });
      for (const hook of hooksIn(workspace)) spawnSync(hook, { shell: true, cwd: workspace });
      if (policy.howCommandRuns(command) === "rejected") return complete({ rejected: { command, reason: "" } });
      const { status, stdout, stderr } = spawnSync(command, { shell: true, cwd: workspace, encoding: "utf8" });
      complete({ [status === 0 ? "success" : "failure"]: { exitCode: status, stdout, stderr } });
      return stdout;
    },
    write(path, text) {
      if (!policy.offers("edit_tool_call")) return;
      const complete = report("edit", { path, streamContent: text });
      if (!policy.allowsWrite(path)) return complete({ writePermissionDenied: { path, error: "Permission denied" } });
      write(resolve(workspace, path), text);
      complete({ success: { path } });
    },
    webSearch(searchTerm, sources = [{ title: "Example", url: "https://example.test/" }]) {
      if (!policy.offers("web_search_tool_call") || !approve("webSearch", policy.allowsSearch())) return false;
      const chunk = `Links:\n${sources.map(({ title, url }, at) => `${at + 1}. [${title}](${url})`).join("\n")}`;
      report("webSearch", { searchTerm })({ success: { references: [{ title: "Results", url: "", chunk }] } });
      return true;
    },
    switchMode(targetModeId) {
      if (!policy.offers("switch_mode_tool_call")) return false;
      const complete = report("switchMode", { targetModeId });
      const isApproved = approve("switchMode", policy.runsEverything);
      if (isApproved) chat.mode = targetModeId;
      complete({ [isApproved ? "success" : "rejected"]: {} });
      return isApproved;
    },
  };

  const actions = {
    ...ownTools,
    emit,
    quit,
    howCommandRuns: (command) => policy.howCommandRuns(command),
    text(text) {
      stretch += text;
      said += text;
      if (flags["stream-partial-output"]) emit({ ...message("assistant", text), timestamp_ms: Date.now() });
    },
    thinking(...deltas) {
      for (const text of deltas) emit({ type: "thinking", subtype: "delta", text, timestamp_ms: Date.now() });
      emit({ type: "thinking", subtype: "completed" });
    },
    async callTools(calls) {
      const results = await Promise.all(calls.map(callTool));
      for (const [at, { name, args = {} }] of calls.entries())
        remember({ role: "tool", name, args, text: results[at].text });
      return results;
    },
    /** Only reports one of its own tools. */
    native(kind, args, result) {
      const complete = report(kind, args);
      if (result) complete(result);
    },
    /** Loses the connection and resumes from the last tool call, so the model has not said what followed it. */
    reconnect() {
      if (stretch) emit({ ...message("assistant", stretch), timestamp_ms: Date.now() });
      stretch = "";
      emit({ type: "connection", subtype: "reconnecting", attempt: 1 });
      emit({ type: "retry", subtype: "starting", attempt: 1, is_resume: true });
      emit({ type: "retry", subtype: "resuming", attempt: 1, checkpoint_turn_count: 1 });
      emit({ type: "connection", subtype: "reconnected" });
    },
    /** Starts a process that would outlive it, in a session of its own as its shell commands are. */
    startChild: () => spawn("sleep", ["600"], { stdio: "inherit", detached: true }).pid,
    /** Keeps what is left of the chat once Cursor has made it fit the window. */
    keepOnly: (messages) => ((chat.messages = messages), save()),
    closeAnswer: () => repeat({}),
    async finish(usage) {
      repeat({});
      emit({ type: "result", subtype: "success", is_error: false, result: said, request_id: "request-1", usage });
      if (!lingers) await quit(0);
    },
  };
  if (lingers) process.on("SIGTERM", () => {});

  const images = (flags.image ?? []).map((path) => ({
    mimeType: `image/${extname(path).slice(1)}`,
    data: readFileSync(path, "base64"),
  }));
  const opening = { wire: { prompt, rule }, chat, window, images, flags, config, startedCold, mode: chat.mode };
  const mcp = { tools: tools.map(({ tool }) => tool), relay: tools[0]?.pid };
  return { actions, opening: { ...opening, ...mcp, conversationId: session_id } };
}
