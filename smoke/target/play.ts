// Plays one scene in a new home and project, and records the terminal.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { startStandIn } from "../../test/stand-in/index.ts";
import { messageOf, type Order, type Recording, SIZE } from "../protocol.ts";
import { PROJECT, type Scene, SCENES } from "../scenes.ts";
import { homeEnvironment } from "./home.ts";
import { HOSTS } from "./hosts.ts";
import { PATH } from "./install.ts";
import { expectNoLeftovers, waitForCommand } from "./leftovers.ts";
import { createModel } from "./model.ts";
import { type Launch, Recorder } from "./recorder.ts";

const STEP_LIMIT_SECONDS = 90;

function setUp(root: string, home: string, scene: Scene, key: string, standInUrl?: string): Launch {
  const { program, args, prepare } = HOSTS[scene.host];
  const modules = join(root, "installed", "node_modules");
  // OpenCode downloads ripgrep unless it is on PATH, and Cursor's SDK ships a copy.
  const ripgrep = join(modules, "@cursor", `sdk-${process.platform}-${process.arch}`, "bin");
  const env = { ...homeEnvironment(home, standInUrl), ...prepare(home), PATH: `${PATH}${delimiter}${ripgrep}` };
  const cwd = join(home, "project");
  mkdirSync(cwd);
  for (const [name, content] of Object.entries(PROJECT)) writeFileSync(join(cwd, name), content);

  const command = join(modules, "anycursor", "dist", "cli", "main.js");
  execFileSync(process.execPath, [command, "setup", scene.host, "--yes"], { cwd, env, stdio: "pipe", timeout: 60_000 });
  return { program, args, cwd, env: { ...env, CURSOR_API_KEY: key, ANYCURSOR_TOOLS: scene.tools } };
}

async function perform(scene: Scene, home: string, recorder: Recorder, gone: AbortSignal): Promise<Recording> {
  const marks: number[] = [];
  const commands: number[] = [];
  const limit = (): AbortSignal => {
    // Not AbortSignal.timeout, which the garbage collector may take from inside AbortSignal.any.
    const late = new AbortController();
    setTimeout(() => late.abort(), STEP_LIMIT_SECONDS * 1000).unref();
    return AbortSignal.any([gone, late.signal]);
  };
  const state = (): string =>
    recorder.exitCode === undefined
      ? `was still running after ${STEP_LIMIT_SECONDS} s`
      : `exited with code ${recorder.exitCode}`;
  try {
    for (const { caption, keys, startsCommand, ...expectation } of scene.steps) {
      if (keys) recorder.type(keys);
      const mark = await recorder.waitFor(expectation, limit());
      // The screen at which a step gave up is the picture that explains why.
      marks.push(mark ?? recorder.ansi.length);
      if (mark === undefined) throw new Error(`${caption}: ${scene.host} ${state()}, without having shown that.`);
      if (startsCommand) commands.push(await waitForCommand(home, limit()));
    }
    recorder.type(HOSTS[scene.host].quitKeys);
    await recorder.waitForExit(limit());
    if (recorder.exitCode !== 0) throw new Error(`When told to quit, ${scene.host} ${state()}.`);
    await expectNoLeftovers(home, commands, limit());
    return { ansi: recorder.ansi, marks };
  } catch (error) {
    return { ansi: recorder.ansi, marks, problem: messageOf(error) };
  }
}

export async function play(root: string, { scene: name, key, live }: Order, gone: AbortSignal): Promise<Recording> {
  const scene = SCENES.find((each) => each.name === name);
  if (!scene) throw new Error(`There is no scene ${name}.`);
  const home = join(root, "homes", name);
  const standIn = live ? undefined : await startStandIn({ script: createModel(), acceptKey: (sent) => sent === key });
  let recorder: Recorder | undefined;
  try {
    recorder = new Recorder(setUp(root, home, scene, key, standIn?.url), SIZE);
    return await perform(scene, home, recorder, gone);
  } finally {
    await recorder?.stop();
    await standIn?.close();
  }
}
