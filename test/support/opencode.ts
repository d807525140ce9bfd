// The real OpenCode with the built plugin, driven through its HTTP API.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { finish } from "./command.ts";
import { OPENCODE_1, prepareOpenCode } from "./opencode-home.ts";
import { createWorld } from "./world.ts";

/** A project's own config. OpenCode would add `$schema` to the file if it were missing. */
export const configFile = (config) => ({
  "opencode.json": JSON.stringify({ $schema: "https://opencode.ai/config.json", ...config }),
});

export const isTitle = (run) => run.prompt.includes("Generate a title");
export const isSummary = (run) => run.prompt.includes("<conversation>") || run.prompt.includes("<part>");

function launch(world, args, { config, env, cwd = world.root } = {}) {
  return spawn(OPENCODE_1, args, {
    cwd,
    env: { ...world.env, ...prepareOpenCode(world.home, config), PWD: cwd, ...env },
  });
}

/** Runs an OpenCode command to its end. */
export const runOpenCode = (world, args, options = {}) => finish(launch(world, args, options), options.input);

export async function serveOpenCode(world, options) {
  const child = launch(world, ["serve", "--hostname", "127.0.0.1", "--port", "0"], options);
  const exited = once(child, "exit");
  let output = "";
  const url = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output += chunk;
        const match = /listening on (http:\S+)\s/.exec(output);
        if (match) resolve(match[1]);
      });
    }
    void exited.then(() => reject(new Error(`OpenCode exited: ${output}`)));
  });

  const address = (path, folder) => `${String(url)}${path}?directory=${encodeURIComponent(folder)}`;
  async function call(method, path, folder, body) {
    const init = { method, headers: { "content-type": "application/json" }, body: body && JSON.stringify(body) };
    const response = await fetch(address(path, folder), init);
    const answer = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${answer}`);
    return answer ? JSON.parse(answer) : undefined;
  }

  return {
    call,
    /** Everything that OpenCode has printed. */
    output: () => output,
    /** A title given here spares the title request. */
    async session(folder, body = { title: "Test" }) {
      return this.attach(folder, (await call("POST", "/session", folder, body)).id);
    },
    attach: (folder, id) => sessionApi((method, path, body) => call(method, path, folder, body), id),
    /** A list that fills with the project's events from now on. */
    async watch(folder) {
      const events = [];
      const { body } = await fetch(address("/event", folder));
      let rest = "";
      const sink = new WritableStream({
        write(chunk) {
          const lines = (rest + chunk).split("\n");
          rest = lines.pop();
          events.push(...lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5))));
        },
      });
      body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => {});
      return events;
    },
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exited;
    },
  };
}

function sessionApi(call, id) {
  const post = (path, body = {}) => call("POST", `/session/${id}/${path}`, body);
  const prompt = (text, { model = "composer-2.5", providerID = "cursor", parts = [], ...rest } = {}) => ({
    parts: [{ type: "text", text }, ...parts],
    model: { providerID, modelID: model },
    ...rest,
  });
  const messages = () => call("GET", `/session/${id}/message`);
  const prompts = async () => (await call("GET", "/permission")).filter((request) => request.sessionID === id);
  return {
    id,
    post,
    messages,
    /** Resolves when the turn is over, with its last message. */
    async say(text, options) {
      const { info, parts } = await post("message", prompt(text, options));
      const said = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
      return { text: said, error: info.error, tokens: info.tokens, parts };
    },
    /** Resolves once the message is in the session. */
    async type(text, options) {
      await post("prompt_async", prompt(text, options));
      await expect.poll(async () => JSON.stringify(await messages())).toContain(JSON.stringify(text));
    },
    toolParts: async () =>
      (await messages()).flatMap((message) => message.parts).filter((part) => part.type === "tool"),
    compact: () => post("summarize", { providerID: "cursor", modelID: "composer-2.5" }),
    remove: () => call("DELETE", `/session/${id}`),
    /** Waits for a permission prompt. */
    async permission() {
      await expect.poll(prompts).not.toHaveLength(0);
      const [request] = await prompts();
      return {
        ...request,
        answer: (reply, message) => call("POST", `/permission/${request.id}/reply`, { reply, message }),
      };
    },
  };
}

/** One world and one OpenCode server for a whole test file. Each test starts with no runs and the default script. */
export function useOpenCode(options = async () => ({})) {
  const context = {};
  beforeAll(async () => {
    context.world = await createWorld();
    context.standIn = context.world.standIn;
    context.opencode = await serveOpenCode(context.world, await options(context.world));
  });
  beforeEach(() => {
    context.standIn.requests.length = 0;
    context.standIn.script = promptScript;
  });
  afterAll(async () => {
    await context.opencode?.stop();
    await context.world.close();
  });
  return context;
}
