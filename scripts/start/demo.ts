// A project with one failing test, and the script by which the stand-in has OpenCode fix it.
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Run, Script } from "../../test/stand-in/index.ts";

export const TASK = "A test fails in this project. Find out why and fix it.";

const FAULTY = "[...numbers].sort()";
const FIXED = "[...numbers].sort((a, b) => a - b)";
const FILES = {
  "median.mjs": `export function median(numbers) {
  const sorted = ${FAULTY};
  return sorted[Math.floor(sorted.length / 2)];
}
`,
  "median.test.mjs": `import assert from "node:assert";
import test from "node:test";
import { median } from "./median.mjs";

test("the median of 9, 10 and 100 is 10", () => assert.equal(median([9, 10, 100]), 10));
`,
};

export function createDemoProject(scratch: string): string {
  const folder = join(scratch, "median");
  mkdirSync(folder);
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(folder, name), content);
  spawnSync("git", ["init", "--quiet"], { cwd: folder });
  return folder;
}

async function say(run: Run, text: string): Promise<void> {
  for (const word of text.split(/(?<= )/)) {
    run.text(word);
    await run.sleep(20);
  }
}

async function testsPass(run: Run): Promise<boolean> {
  const { text } = await run.callTool("shell", { command: "node --test --test-reporter=spec" });
  return text.includes("pass 1");
}

export function demoScript(project: string): Script {
  const path = join(project, "median.mjs");
  return async (run) => {
    if (run.tools.length === 0) return run.text("Scripted demo: fix a failing test");
    if (run.history.length > 0 || run.prompt.trim() !== TASK) {
      return say(
        run,
        "This demo is scripted and knows one task. For real answers, quit, set CURSOR_API_KEY and run `npm start` again.",
      );
    }
    await say(
      run,
      "**Scripted demo:** these words come from a local stand-in, not from Cursor. The tools are real. First, the tests.",
    );
    if (await testsPass(run)) return say(run, "They pass already.");
    await run.callTool("read", { path });
    await say(run, "`sort()` compares numbers as text, so 100 comes before 9. It needs a numeric comparison.");
    await run.callTool("edit", { path, oldString: FAULTY, newString: FIXED });
    const outcome = (await testsPass(run)) ? "Fixed: the test passes." : "The test still fails.";
    return say(
      run,
      `${outcome} OpenCode ran these ${run.toolCalls.length} tools while one Cursor SDK run stayed open. (End of the scripted demo.)`,
    );
  };
}
