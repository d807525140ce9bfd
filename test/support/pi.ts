// The real pi with the built extension, offline, in a world's home folder.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { finish } from "./command.ts";
import { PACKAGE_ROOT } from "./opencode-home.ts";
import { openTerminal } from "./terminal.ts";
import { ruleOf, worldForTest, writeFiles } from "./world.ts";

const PI = join(PACKAGE_ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
const SETTINGS = { retry: { baseDelayMs: 1 }, compaction: { keepRecentTokens: 1 }, quietStartup: true };
/** Shared by the tests, since each has a new home and pi is large. */
const COMPILE_CACHE = join(PACKAGE_ROOT, "node_modules/.cache/pi-tests");
export const HELPER = ["-e", join(import.meta.dirname, "pi-extension.ts")];

export const isSummary = (run) => ruleOf(run).includes("summarization assistant");
const textOf = ({ content }) => content.flatMap((part) => (part.type === "text" ? part.text : [])).join("");

/** A world, new unless one is given, with a project and pi's settings. Unless `installed` is false, they name our folder. */
export async function setUpPi({ world: given, standIn, files, settings, installed = true, program = PI } = {}) {
  const world = given ?? (await worldForTest(standIn));
  const project = world.project(files);
  const ours = installed && { packages: [PACKAGE_ROOT], defaultProvider: "cursor", defaultModel: "composer-2.5" };
  writeFiles(world.home, { ".pi/agent/settings.json": JSON.stringify({ ...SETTINGS, ...ours, ...settings }) });
  const optionsWith = (env) => ({
    cwd: project.folder,
    env: { ...world.env, PI_OFFLINE: "1", PI_TELEMETRY: "0", NODE_COMPILE_CACHE: COMPILE_CACHE, ...env },
  });
  function launch(args, env) {
    const child = spawn(process.execPath, [program, ...args], optionsWith(env));
    const exited = once(child, "exit");
    onTestFinished(() => (child.kill(), exited));
    return child;
  }
  return {
    world,
    project,
    standIn: world.standIn,
    /** Runs a pi command to its end. `onOutput` sees all that it has printed so far. */
    run: (args, env, onOutput) => {
      const child = launch(args, env);
      const result = finish(child);
      let output = "";
      if (onOutput) child.stdout.on("data", (chunk) => onOutput((output += chunk)));
      return result;
    },
    rpc: (args = [], env) => connect(launch(["--mode", "rpc", ...args], env)),
    terminal: (args = [], env, rows) =>
      openTerminal(process.execPath, [program, ...args], { ...optionsWith(env), rows }),
  };
}

function connect(child) {
  const events = [];
  const changes = new EventEmitter();
  const answered = new Set();
  let stderr = "";
  let isOver = false;
  let ids = 0;
  const closed = once(child, "close").finally(() => ((isOver = true), changes.emit("change")));
  child.stderr.on("data", (chunk) => (stderr += chunk));
  createInterface({ input: child.stdout }).on("line", (line) => {
    events.push(JSON.parse(line));
    changes.emit("change");
  });

  async function waitFor(matches, from) {
    for (;;) {
      const event = events.slice(from).find(matches);
      if (event) return event;
      if (isOver) throw new Error(`pi exited: ${stderr}`);
      await once(changes, "change");
    }
  }

  async function send(type, fields = {}) {
    const id = String(++ids);
    child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
    const response = await waitFor((event) => event.type === "response" && event.id === id, events.length);
    if (!response.success) throw new Error(response.error);
    return response.data;
  }

  const ofType = (type, from = 0) => events.slice(from).filter((event) => event.type === type);
  const replies = (from) =>
    ofType("message_end", from).flatMap(({ message }) => (message.role === "assistant" ? message : []));

  /** Sends a prompt, and gives ways to wait for what follows from it. */
  async function start(message, fields) {
    const from = events.length;
    await send("prompt", { message, ...fields });
    const reaches = (type) => waitFor((event) => (event.assistantMessageEvent ?? event).type === type, from);
    return {
      reaches,
      settled: async () => {
        await reaches("agent_settled");
        const last = replies(from).at(-1);
        return { ...last, text: textOf(last), replies: replies(from) };
      },
    };
  }

  const shown = (method, from) => ofType("extension_ui_request", from).filter((event) => event.method === method);
  return {
    pid: child.pid,
    send,
    start,
    ofType,
    stderr: () => stderr,
    say: async (message, fields) => (await start(message, fields)).settled(),
    sessionId: async () => (await send("get_state")).sessionId,
    models: async () => (await send("get_available_models")).models.filter(({ provider }) => provider === "cursor"),
    footer: () => shown("setStatus").at(-1).statusText,
    notices: () => shown("notify").map(({ message }) => message),
    /** Waits for the next yes-or-no dialog, answers it, and returns its text. */
    async answerDialog(confirmed) {
      const { id, message } = await waitFor((event) => event.method === "confirm" && !answered.has(event.id), 0);
      answered.add(id);
      child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id, confirmed })}\n`);
      return message;
    },
    /** Runs a slash command, and returns what it showed. */
    async command(message) {
      const from = events.length;
      await send("prompt", { message });
      return shown("notify", from).at(-1)?.message;
    },
    quit: () => (child.stdin.end(), closed),
    kill: () => (child.kill("SIGKILL"), closed),
  };
}
