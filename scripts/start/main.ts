// `npm start [-- folder]`: opens the real OpenCode 2 with the plugin, on Cursor if you are signed in and else on a script.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { startStandIn } from "../../test/stand-in/index.ts";
import { OPENCODE_2, prepareOpenCode, scratchEnvironment } from "../../test/support/opencode-home.ts";
import { createDemoProject, demoScript, TASK } from "./demo.ts";
import { isSignedIn, signedInEnvironment } from "./signed-in.ts";

const CONFIG = { model: "cursor/composer-2.5" };
const DEMO_CONFIG = {
  ...CONFIG,
  enabled_providers: ["cursor"],
  provider: { cursor: { name: "Scripted demo, not Cursor" } },
};
const hasTerminal = process.stdin.isTTY && process.stdout.isTTY;

async function openCode(args: string[], cwd: string, env: NodeJS.ProcessEnv, input?: string): Promise<number> {
  const child = spawn(OPENCODE_2, args, {
    cwd,
    env: { ...env, PWD: cwd },
    stdio: [input ? "pipe" : "inherit", "inherit", "inherit"],
  });
  child.stdin?.end(input);
  // Outliving OpenCode lets this process clean up.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // Windows can receive SIGHUP, but not send it.
    process.on(signal, () => child.kill(process.platform === "win32" ? undefined : signal));
  }
  const [code] = (await once(child, "exit")) as [number | null];
  return code ?? 1;
}

/** Runs the task with no terminal UI, then checks its result. */
async function runTask(project: string, env: NodeJS.ProcessEnv): Promise<number> {
  const code = await openCode(["run"], project, env, TASK);
  const passes = spawnSync(process.execPath, ["--test"], { cwd: project }).status === 0;
  console.log(`\nChecked afterwards: the scratch project's test ${passes ? "passes" : "still fails"}.`);
  return passes ? code : 1;
}

async function useCursor(scratch: string, folder?: string): Promise<number> {
  const env = signedInEnvironment(join(scratch, "home"), CONFIG);
  if (!hasTerminal) {
    console.log("Using your Cursor sign-in. There is no terminal, so this runs one task in a scratch project.");
    return runTask(createDemoProject(scratch), env);
  }
  const project = folder ? resolve(process.env.INIT_CWD ?? ".", folder) : createDemoProject(scratch);
  if (!existsSync(project)) {
    console.error(`There is no folder ${project}. Name one that exists, or none for a scratch project.`);
    return 1;
  }
  console.log(`Using your Cursor sign-in, in ${folder ? project : "a scratch project that is deleted on exit"}.`);
  return openCode([], project, env);
}

async function playDemo(scratch: string): Promise<number> {
  console.log(
    "No Cursor sign-in was found, so this is a SCRIPTED offline demo in a scratch project.\n" +
      "OpenCode, the plugin and Cursor's SDK are real; a local stand-in plays the model.\n" +
      "To use Cursor, set CURSOR_API_KEY and run `npm start` again.\n",
  );
  const [project, home] = [createDemoProject(scratch), join(scratch, "home")];
  const standIn = await startStandIn({ script: demoScript(project) });
  const { TERM, COLORTERM, NO_COLOR } = process.env;
  const env = {
    TERM,
    COLORTERM,
    NO_COLOR,
    CURSOR_API_KEY: "scripted-demo",
    ...scratchEnvironment(home, standIn.url),
    ...prepareOpenCode(home, DEMO_CONFIG),
  };
  try {
    return await (hasTerminal ? openCode(["--prompt", TASK], project, env) : runTask(project, env));
  } finally {
    await standIn.close();
  }
}

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "anycursor-")));
try {
  process.exitCode = await ((await isSignedIn()) ? useCursor(scratch, process.argv[2]) : playDemo(scratch));
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
