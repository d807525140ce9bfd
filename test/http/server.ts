// Runs the built `anycursor serve` against a stand-in.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { CLI } from "../support/command.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { createWorld } from "../support/world.ts";

export const TOKEN = "made-up-token-0001";

export const never = () => new Promise(() => {});

async function launch(world, env = {}) {
  const child = spawn(process.execPath, [CLI, "serve", "--port", "0"], {
    env: { ...world.env, ANYCURSOR_TOKEN: TOKEN, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const exited = once(child, "close");
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (data) => (output[name] += data));
  await Promise.race([once(child.stdout, "data"), exited]);
  const [url] = /http:\S+/.exec(output.stdout) ?? [];
  if (!url) throw new Error(`The server did not start: ${output.stderr}`);
  return { url, output, post: poster(url), stop: (signal = "SIGTERM") => (child.kill(signal), exited) };
}

export async function launchForTest(world, env) {
  const server = await launch(world, env);
  onTestFinished(() => server.stop());
  return server;
}

export const poster =
  (url) =>
  (path, body, { headers, ...options } = {}) =>
    fetch(url + path, {
      method: "POST",
      body: typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body),
      headers: { authorization: `Bearer ${TOKEN}`, ...headers },
      ...options,
    });

/** One server for a file. `runs` and `actions` tell only of the current test. */
export function useServer(standInOptions) {
  let before = { runs: 0, lines: 0 };
  const shared = {
    play: (script) => (shared.world.standIn.script = script),
    runs: () => shared.world.standIn.requests.slice(before.runs),
    log: () => shared.world.log().slice(before.lines),
    actions: () => shared.log().flatMap((line) => (line.message === "step" ? line.action : [])),
  };
  beforeAll(async () => {
    shared.world = await createWorld(standInOptions);
    Object.assign(shared, await launch(shared.world));
  });
  beforeEach(() => {
    shared.play(promptScript);
    before = { runs: shared.world.standIn.requests.length, lines: shared.world.log().length };
  });
  afterAll(async () => {
    await shared.stop?.();
    await shared.world.close();
  });
  return shared;
}

/** The data of each server-sent event. */
export const eventsIn = (text) =>
  [...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => (data === "[DONE]" ? data : JSON.parse(data)));

/** The smallest body for each route. */
export const ROUTES = {
  "/v1/chat/completions": (content, more) => ({
    model: "composer-2.5",
    messages: [{ role: "user", content }],
    ...more,
  }),
  "/v1/responses": (input, more) => ({ model: "composer-2.5", input, ...more }),
  "/v1/messages": (content, more) => ({
    model: "composer-2.5",
    max_tokens: 1000,
    messages: [{ role: "user", content }],
    ...more,
  }),
};

/** Reads a streaming response bit by bit. */
export function reading(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  /** Without a pattern, reads to the end. */
  return async (pattern) => {
    while (!pattern?.test(text)) {
      const { value, done } = await reader.read();
      if (done) break;
      text += value;
    }
    return text;
  };
}

/** The first block of this language in a client's page, so that what the manual says is what is run. */
export function documented(page, language, url) {
  const text = readFileSync(join(PACKAGE_ROOT, "docs", "clients", `${page}.md`), "utf8");
  const [, block] = new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s").exec(text);
  return block.replaceAll("http://127.0.0.1:32124", url);
}
