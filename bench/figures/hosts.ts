// The figures of the real OpenCode and pi, each against the same host without anycursor.
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import manifest from "../../package.json" with { type: "json" };
import { OPENCODE_1, PACKAGE_ROOT, prepareOpenCode } from "../../test/support/opencode-home.ts";
import { startInstantProvider } from "../instant-provider.ts";
import { type Figure, interleave, type Samples, timed } from "../measure.ts";
import { DIST, type Env, printed, type Rig, stop } from "../rig.ts";
import { checkDone, DELTA, fileFor, MODEL, PLAIN, promptFor, RESULT, type Turn } from "../work.ts";

const PI = join(PACKAGE_ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
const INSTANT = "instant provider, no anycursor";
const ANSWER = new RegExp(DELTA.trim());
/** How long a quick user takes to type a first prompt. */
const TYPING_MS = 2000;

type Homes = Record<keyof Samples, Env>;

/** A home whose list of models is fresh, as it is on all but the first start in an hour. */
async function usedHome(rig: Rig): Promise<ReturnType<Rig["home"]>> {
  const env = rig.home();
  const [code] = await once(rig.spawn(process.execPath, [join(DIST, "cli", "main.js"), "sync-models"], env), "exit");
  if (code !== 0) throw new Error("sync-models failed");
  return env;
}

function makeProject(rig: Rig): string {
  const project = join(rig.root, "project");
  mkdirSync(project, { recursive: true });
  for (let call = 0; call < 4; call++) writeFileSync(join(project, fileFor(call)), RESULT);
  return project;
}

async function openCodeHomes(rig: Rig): Promise<Homes> {
  const [ours, floor] = [await usedHome(rig), rig.home()];
  const options = { baseURL: await startInstantProvider(rig) };
  const instant = { npm: "@ai-sdk/openai-compatible", options, models: { [MODEL]: { tool_call: true } } };
  return {
    ours: { ...ours, ...prepareOpenCode(ours.HOME, { model: `cursor/${MODEL}` }) },
    floor: {
      ...floor,
      ...prepareOpenCode(floor.HOME, { model: `instant/${MODEL}`, plugin: [], provider: { instant } }),
    },
  };
}

/** The package as it is installed. In a checkout, pi would load a second copy of itself from the dev dependencies. */
function install(rig: Rig): string {
  const folder = join(rig.root, "anycursor");
  for (const name of ["package.json", "dist"])
    cpSync(join(PACKAGE_ROOT, name), join(folder, name), { recursive: true });
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(PACKAGE_ROOT, "node_modules", name), link);
  }
  return folder;
}

async function piHomes(rig: Rig): Promise<Homes> {
  const baseUrl = await startInstantProvider(rig);
  const instant = { baseUrl, api: "openai-completions", apiKey: "unused", models: [{ id: MODEL }] };
  const prepare = (env: ReturnType<Rig["home"]>, settings: object, providers: object): Env => {
    const folder = join(env.HOME, ".pi", "agent");
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "settings.json"), JSON.stringify({ defaultModel: MODEL, ...settings }));
    writeFileSync(join(folder, "models.json"), JSON.stringify({ providers }));
    return { ...env, PI_OFFLINE: "1", PI_TELEMETRY: "0", TMPDIR: env.HOME };
  };
  return {
    ours: prepare(await usedHome(rig), { defaultProvider: "cursor", packages: [install(rig)] }, {}),
    floor: prepare(rig.home(), { defaultProvider: "instant" }, { instant }),
  };
}

/** The first round fills the host's own caches. */
const inBoth = (homes: Homes, rounds: number, sample: (env: Env) => Promise<number>): Promise<Samples> =>
  interleave({ warmUps: 1, rounds }, { ours: () => sample(homes.ours), floor: () => sample(homes.floor) });

/** Starts OpenCode's server. The result plays a turn in a new session, and gives its time. */
async function serveOpenCode(rig: Rig, env: Env): Promise<(turn: Turn) => Promise<number>> {
  const child = rig.spawn(OPENCODE_1, ["serve", "--hostname", "127.0.0.1", "--port", "0"], env, makeProject(rig));
  const url = await printed(child, /http:[\d./:]+(?=\s)/);
  async function call<Answer>(path: string, body?: object): Promise<Answer> {
    const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    return (await (await fetch(url + path, body && post)).json()) as Answer;
  }
  return async (turn) => {
    // A title given here spares the title request.
    const path = `/session/${(await call<{ id: string }>("/session", { title: "Bench" })).id}/message`;
    const time = await timed(() => call(path, { parts: [{ type: "text", text: promptFor(turn) }] }));
    const messages = await call<{ parts: { text?: string; state?: { status: string } }[] }[]>(path);
    const parts = messages.slice(1).flatMap((message) => message.parts);
    const calls = parts.filter(({ state }) => state?.status === "completed");
    checkDone(turn, calls.length, parts.map(({ text }) => text ?? "").join(""));
    return time;
  };
}

/** From the start of a process to its answer to the prompt on its input. */
async function firstAnswer(rig: Rig, command: string, args: string[], env: Env): Promise<number> {
  const child = rig.spawn(command, args, env, makeProject(rig));
  const closed = once(child, "close");
  child.stdin.end(promptFor(PLAIN));
  const time = await timed(() => printed(child, ANSWER));
  await closed;
  return time;
}

/** Starts pi, and gives the time until it takes commands, or from a prompt typed after that to its answer. */
async function usePi(rig: Rig, env: Env, until: "ready" | "answer"): Promise<number> {
  const child = rig.spawn(process.execPath, [PI, "--mode", "rpc"], env, makeProject(rig));
  const ask = (command: object, pattern: RegExp): Promise<number> => {
    child.stdin.write(`${JSON.stringify(command)}\n`);
    return timed(() => printed(child, pattern));
  };
  let time = await ask({ type: "get_state" }, new RegExp(MODEL));
  if (until === "answer") {
    await sleep(TYPING_MS);
    time = await ask({ type: "prompt", message: promptFor(PLAIN) }, ANSWER);
  }
  await stop(child);
  return time;
}

export const HOST_FIGURES: Record<string, Figure> = {
  "opencode-step": {
    title: "Tool step in OpenCode",
    floor: INSTANT,
    unit: "ms",
    target: 1.15,
    async measure(rig) {
      const homes = await openCodeHomes(rig);
      const [ours, floor] = await Promise.all([serveOpenCode(rig, homes.ours), serveOpenCode(rig, homes.floor)]);
      const step = async (play: typeof ours): Promise<number> =>
        ((await play({ calls: 10, deltas: 1 })) - (await play(PLAIN))) / 10;
      return interleave({ warmUps: 3, rounds: 15 }, { ours: () => step(ours), floor: () => step(floor) });
    },
  },
  "plugin-load": {
    title: "Plugin import and start-up hooks",
    floor: "import of the SDK",
    unit: "ms",
    target: 0.1,
    async measure(rig) {
      const env = { ...(await usedHome(rig)), BUN_BE_BUN: "1" };
      const load = async (what: string): Promise<number> => {
        const child = rig.spawn(OPENCODE_1, [join(import.meta.dirname, "..", "load.mjs"), what], env);
        return Number(await printed(child, /(?<=took )[\d.]+(?= ms)/));
      };
      const plugin = join(DIST, "hosts", "opencode", "plugin.js");
      return interleave({ warmUps: 1, rounds: 11 }, { ours: () => load(plugin), floor: () => load("sdk") });
    },
  },
  "opencode-cold": {
    title: "`opencode run`, start to answer",
    floor: INSTANT,
    unit: "ms",
    measure: async (rig) =>
      inBoth(await openCodeHomes(rig), 5, (env) => firstAnswer(rig, OPENCODE_1, ["run", "--title", "Bench"], env)),
  },
  "pi-load": {
    title: "pi, start to ready",
    floor: INSTANT,
    unit: "ms",
    measure: async (rig) => inBoth(await piHomes(rig), 7, (env) => usePi(rig, env, "ready")),
  },
  "pi-cold": {
    title: "`pi -p`, start to answer",
    floor: INSTANT,
    unit: "ms",
    measure: async (rig) => inBoth(await piHomes(rig), 5, (env) => firstAnswer(rig, process.execPath, [PI, "-p"], env)),
  },
  "pi-typed": {
    title: "pi, first answer to a prompt typed 2 s after the start",
    floor: INSTANT,
    unit: "ms",
    measure: async (rig) => inBoth(await piHomes(rig), 3, (env) => usePi(rig, env, "answer")),
  },
};
