// What a delegated task costs on top of Cursor's own work, in a large repository, against the first release.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type { StepEvent, StepRequest } from "../../src/contract/step.ts";
import { namesIn } from "../../src/system/files.ts";
import { findPaths } from "../../src/system/paths.ts";
import { PACKAGE_ROOT } from "../../test/support/opencode-home.ts";
import { type Figure, interleave, SETTLE_MS, timed } from "../measure.ts";
import { DIST, type Env, type Rig } from "../rig.ts";

const RELEASE = "299e7b4";
const FILES = Number(process.env.TASK_FILES ?? 20_000);
const FILES_IN_A_FOLDER = 40;
const CHANGED_FILES = 10;

const pathOf = (file: number): string => `src/part-${Math.floor(file / FILES_IN_A_FOLDER)}/file-${file}.ts`;

/** The release is built from this repository's history, so it needs a full clone. */
function buildRelease(rig: Rig): string {
  const folder = join(rig.root, "release");
  mkdirSync(folder);
  const source = execFileSync("git", ["archive", RELEASE], { cwd: PACKAGE_ROOT, maxBuffer: 2 ** 28 });
  execFileSync("tar", ["-x"], { cwd: folder, input: source });
  symlinkSync(join(PACKAGE_ROOT, "node_modules"), join(folder, "node_modules"));
  execFileSync(join(PACKAGE_ROOT, "node_modules/.bin/tsc"), ["-p", "tsconfig.build.json"], { cwd: folder });
  return join(folder, "dist");
}

/** Files of 2 kB each, committed and packed, as in a clone. */
async function makeRepository(rig: Rig, env: Env): Promise<string> {
  const folder = join(rig.root, "project");
  for (let file = 0; file < FILES; file++) {
    if (file % FILES_IN_A_FOLDER === 0) mkdirSync(join(folder, pathOf(file), ".."), { recursive: true });
    const lines = Array.from({ length: 50 }, (_, line) => `export const value${line} = compute(${file}, ${line});\n`);
    writeFileSync(join(folder, pathOf(file)), lines.join(""));
  }
  // Git rereads the files that are as new as its index, which no real project's are.
  await sleep(1100);
  const settings = ["-c", "user.name=b", "-c", "user.email=b@example.test", "-c", "gc.auto=0"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"], ["repack", "-ad"]]) {
    execFileSync("git", [...settings, ...args], { cwd: folder, env, stdio: "ignore" });
  }
  return folder;
}

/** Stands for Cursor's work, and takes no time, so that all that is measured is overhead. */
async function* step({ workspace = "" }: StepRequest): AsyncGenerator<StepEvent> {
  for (let file = 0; file < CHANGED_FILES; file++) appendFileSync(join(workspace, pathOf(file * 7)), "// Changed.\n");
  yield { type: "end", reason: "stop" };
}

function overhead(title: string, isolate: boolean, rounds: number): Figure {
  return {
    title: `${title}, ${FILES.toLocaleString("en")} files`,
    floor: `Release ${RELEASE}`,
    unit: "ms",
    target: 1,
    async measure(rig) {
      const folder = await makeRepository(rig, rig.home());
      const sideOf = async (dist: string): Promise<() => Promise<number>> => {
        const { delegate } = await import(pathToFileURL(join(dist, "delegation/delegate.js")).href);
        const env = rig.home();
        const caller = { env, folder, signal: new AbortController().signal, step, progress: () => {} };
        return async () => {
          const ms = await timed(async () => {
            const { files } = await delegate({ task: "Go", isolate }, caller);
            if (files?.length !== CHANGED_FILES) throw new Error(`${dist} found ${files?.length} changed files`);
          });
          // Our copy is removed after the outcome, and that work must not fall into the other side's time.
          while (namesIn(findPaths(env).scratch).length > 0) await sleep(SETTLE_MS);
          return ms;
        };
      };
      return interleave({ warmUps: 1, rounds }, { ours: await sideOf(DIST), floor: await sideOf(buildRelease(rig)) });
    },
  };
}

export const DELEGATION_FIGURES: Record<string, Figure> = {
  "task-in-place": overhead("A task's overhead in the project", false, 15),
  "task-isolated": overhead("An isolated task's overhead until its outcome", true, 7),
};
