// The real OpenCodes with the built plugin. Each is driven through its own HTTP API, behind one interface.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, beforeEach, describe } from "vitest";
import { promptScript } from "../stand-in/index.ts";
import { finish } from "./command.ts";
import { openCode1Api } from "./opencode-1-api.ts";
import { openCode2Api } from "./opencode-2-api.ts";
import { OPENCODE_1, OPENCODE_2, prepareOpenCode } from "./opencode-home.ts";
import { createWorld } from "./world.ts";

const PASSWORD = "test-password";

/** What differs between the two for a test: the program, its API, and the names and inputs of its tools. */
export const OPENCODES = {
  1: {
    version: 1,
    program: OPENCODE_1,
    api: openCode1Api,
    shell: "bash",
    pathKey: "filePath",
    subagent: (prompt, agent) => ["task", { description: "Child", prompt, subagent_type: agent }],
    skill: (name) => ["skill", { name }],
  },
  2: {
    version: 2,
    program: OPENCODE_2,
    api: openCode2Api,
    shell: "shell",
    pathKey: "path",
    subagent: (prompt, agent) => ["subagent", { description: "Child", prompt, agent }],
    skill: (id) => ["skill", { id }],
  },
};

/** A project's own config. OpenCode would add `$schema` to the file if it were missing. */
export const configFile = (config) => ({
  "opencode.json": JSON.stringify({ $schema: "https://opencode.ai/config.json", ...config }),
});

export const isTitle = (run) => /Generate a title|Reply with only the title/.test(run.prompt);
export const isSummary = (run) =>
  /^<conversation>|<part>|You MUST summarize|Update the existing check/m.test(run.prompt);

function launch(
  world,
  args,
  { version = 1, program = OPENCODES[version].program, config, env, cwd = world.root } = {},
) {
  const password = version === 2 && { OPENCODE_PASSWORD: PASSWORD };
  return spawn(program, args, {
    cwd,
    env: {
      ...world.env,
      ...prepareOpenCode(world.home, config),
      ...password,
      PWD: cwd,
      ...env,
    },
  });
}

/** Runs an OpenCode command to its end. */
export const runOpenCode = (world, args, options = {}) => finish(launch(world, args, options), options.input);

export async function serveOpenCode(world, options = {}) {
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
  return {
    ...OPENCODES[options.version ?? 1].api(connect(url)),
    /** Everything that OpenCode has printed. */
    output: () => output,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exited;
    },
  };
}

function connect(url) {
  const headers = { "content-type": "application/json", authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}` };
  return {
    async request(method, path, body) {
      const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
      const answer = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${answer}`);
      return answer ? JSON.parse(answer) : undefined;
    },
    /** A list that fills with the stream's events from now on. */
    async subscribe(path) {
      const events = [];
      const { body } = await fetch(url + path, { headers });
      let rest = "";
      const sink = new WritableStream({
        write(chunk) {
          const lines = (rest + chunk).split("\n");
          rest = lines.pop();
          events.push(...lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5))));
        },
      });
      // The stream breaks when OpenCode is stopped.
      body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => {});
      return events;
    },
  };
}

/** One world and one OpenCode server for a whole suite. Each test starts with no runs and the default script. */
export function useOpenCode(options = async () => ({}), version = 1) {
  const projects = new Map();
  const shared = {
    ...OPENCODES[version],
    /** OpenCode takes seconds to open a new project, so tests that want the same files get the same one, restored. */
    project(files = {}) {
      const key = JSON.stringify(files);
      if (projects.has(key)) projects.get(key).restore();
      else projects.set(key, shared.world.project(files));
      return projects.get(key);
    },
  };
  beforeAll(async () => {
    shared.world = await createWorld();
    shared.standIn = shared.world.standIn;
    shared.options = { version, ...(await options(shared.world)) };
    shared.opencode = await serveOpenCode(shared.world, shared.options);
  });
  beforeEach(() => {
    shared.standIn.requests.length = 0;
    shared.standIn.script = promptScript;
  });
  afterAll(async () => {
    await shared.opencode?.stop();
    await shared.world.close();
  });
  return shared;
}

/** Defines the same tests for each OpenCode. */
export function inBothOpenCodes(defineTests, options) {
  describe.each([2, 1])("OpenCode %i", (version) => defineTests(useOpenCode(options, version)));
}
