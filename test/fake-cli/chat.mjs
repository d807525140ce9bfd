// The fake CLI's print mode: its files, its MCP client, and its `stream-json` output.
import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text as readAll } from "node:stream/consumers";

const { env } = process;
const readJson = (path, fallback) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : fallback);
function writeJson(path, value) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify(value));
}

/** A server that fails to start produces no event, and its tools are fixed from the start. */
async function startServers(workspace, plugin) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const expand = (value) => value.replace(/\$\{env:(\w+)\}/g, (_, name) => env[name] ?? "");
  const tools = [];
  const serversIn = (path) => Object.entries(readJson(path, {}).mcpServers ?? {});
  const servers = serversIn(join(workspace, ".cursor/mcp.json"));
  if (plugin) {
    const { name } = readJson(join(plugin, ".cursor-plugin/plugin.json"));
    servers.push(...serversIn(join(plugin, "mcp.json")).map(([server, entry]) => [`plugin-${name}-${server}`, entry]));
  }
  for (const [server, entry] of servers) {
    const own = Object.fromEntries(Object.entries(entry.env ?? {}).map(([name, value]) => [name, expand(value)]));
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

export async function openChat({ flags, positionals, quirks, quit }) {
  const { callLimitMs = 60_000, skipsMcp = false, lingers = false } = quirks;
  const workspace = flags.workspace ?? process.cwd();
  const configFolder = env.CURSOR_CONFIG_DIR ?? join(env.HOME, ".cursor");
  const prompt = positionals.join(" ") || (await readAll(process.stdin));

  // As the real one does, it saves the model as the default, and notes the workspace in its data folder.
  const config = readJson(join(configFolder, "cli-config.json"), {});
  writeJson(join(configFolder, "cli-config.json"), { ...config, model: { modelId: flags.model } });
  writeJson(join(env.CURSOR_DATA_DIR ?? join(env.HOME, ".cursor"), "projects/workspace/trusted.json"), workspace);

  const session_id = flags.resume ?? randomUUID();
  const chatFile = join(configFolder, "chats", encodeURIComponent(workspace).slice(-80), `${session_id}.json`);
  if (flags.resume && !existsSync(chatFile)) await quit(1, `Error: Chat ${session_id} not found`);
  const history = readJson(chatFile, []);
  const messages = [...history];
  const remember = (entry) => (messages.push(entry), writeJson(chatFile, messages));
  remember({ role: "user", text: prompt });

  const tools = flags["approve-mcps"] && !skipsMcp ? await startServers(workspace, flags["plugin-dir"]) : [];
  const emit = (event) => process.stdout.write(`${JSON.stringify({ ...event, session_id })}\n`);
  const message = (role, text) => ({ type: role, message: { role, content: [{ type: "text", text }] } });
  emit({ type: "system", subtype: "init", apiKeySource: "login", cwd: workspace, model: "A Model" });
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
    const tell = (subtype, more) =>
      emit({
        type: "tool_call",
        subtype,
        call_id,
        tool_call: { toolCallId: call_id, [`${kind}ToolCall`]: { args, ...more } },
        ...marks,
      });
    repeat(marks);
    tell("started");
    return (result) => tell("completed", { result });
  }

  async function callTool({ name, args = {} }) {
    const { server, client } = tools.find(({ tool }) => tool.name === name) ?? {};
    report("getMcpTools", { server, toolName: name })({ success: {} });
    const complete = report("mcp", { name: `${server}-${name}`, providerIdentifier: server, toolName: name, args });
    try {
      if (!client) throw new Error(`no such tool: ${name}`);
      if (!flags.force && !config.permissions?.allow.includes(`Mcp(${server}:*)`)) {
        complete({ rejected: {} });
        return { text: "Rejected", isError: true, images: [] };
      }
      const { content, isError = false } = await client.callTool({ name, arguments: args }, { timeout: callLimitMs });
      const text = content.flatMap((part) => part.text ?? []).join("\n");
      complete({ success: { content: [{ text: { text } }], isError } });
      return { text, isError, images: content.filter(({ type }) => type === "image") };
    } catch (error) {
      complete({ error: { error: error.message } });
      return { text: error.message, isError: true, images: [] };
    }
  }

  const actions = {
    emit,
    quit,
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
      for (const { text } of results) remember({ role: "tool", text });
      return results;
    },
    /** Only reports one of its own tools. */
    native(kind, args, result) {
      const complete = report(kind, args);
      if (result) complete(result);
    },
    /** Runs a command with its own shell tool, which only `--force` allows. */
    shell(command) {
      const complete = report("shell", { command });
      if (!flags.force) return complete({ rejected: { command, reason: "Not allowed" } });
      const {
        status: exitCode,
        stdout,
        stderr,
      } = spawnSync(command, { shell: true, cwd: workspace, encoding: "utf8" });
      complete({ [exitCode === 0 ? "success" : "failure"]: { exitCode, stdout, stderr } });
      return stdout;
    },
    /** Starts a process that would outlive it. */
    startChild: () => spawn("sleep", ["600"], { stdio: "inherit" }).pid,
    closeAnswer: () => repeat({}),
    async finish(usage) {
      repeat({});
      emit({ type: "result", subtype: "success", is_error: false, result: said, duration_ms: 1, usage });
      if (!lingers) await quit(0);
    },
  };
  if (lingers) process.on("SIGTERM", () => {});

  const ruleFolder = join(workspace, ".cursor/rules");
  const rules = (existsSync(ruleFolder) ? readdirSync(ruleFolder) : []).map((name) => ({
    content: readFileSync(join(ruleFolder, name), "utf8"),
  }));
  const opening = { prompt, history, rules, flags, config, conversationId: session_id, relay: tools[0]?.pid };
  return { actions, opening: { ...opening, tools: tools.map(({ tool }) => tool) } };
}
