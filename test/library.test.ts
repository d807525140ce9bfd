import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runNode } from "./support/command.ts";
import { PACKAGE_ROOT } from "./support/opencode-home.ts";
import { filesUnder, worldForTest } from "./support/world.ts";

const read = (path) => readFileSync(join(PACKAGE_ROOT, path), "utf8");

test("the manual's example runs a tool loop as one run", async () => {
  const world = await worldForTest({ script: async (run) => run.text(`It is ${(await run.callTool("clock")).text}`) });
  const outcome = await runNode([join(PACKAGE_ROOT, "examples/tool-loop.mjs")], { env: world.env });
  expect(outcome).toEqual({ code: 0, stderr: "", stdout: expect.stringMatching(/^It is \d{4}-\d\d-\d\dT.*\n$/) });
  expect(world.standIn.requests).toHaveLength(1);
  expect(read("docs/library.md")).toContain(read("examples/tool-loop.mjs"));
});

test("the package exports one function, and making a bridge starts and writes nothing", async () => {
  const world = await worldForTest();
  const source = `
    const library = await import("anycursor");
    library.createBridge();
    console.log(Object.keys(library).join(), process.getActiveResourcesInfo().includes("ProcessWrap"));`;
  const { stdout } = await runNode(["--input-type=module", "-e", source], { env: world.env, cwd: PACKAGE_ROOT });
  expect([stdout, filesUnder(world.home)]).toEqual(["createBridge false\n", []]);
});

test.each([
  ["error code", "src/core/errors.ts", /^ {2}"?([a-z-]+)"?: \{/gm, "docs/errors.md", /^\| `([a-z-]+)` \|/gm],
  [
    "setting",
    "src/system/settings.ts",
    /^ {2}(\w+): (?:\[|"text")/gm,
    "docs/settings.md",
    /^\| `(\w+)` \| `ANYCURSOR/gm,
  ],
])("the manual lists every %s", (_, source, inSource, page, inPage) => {
  const names = (path, pattern) => new Set([...read(path).matchAll(pattern)].map((match) => match[1]));
  expect(names(source, inSource).size).toBeGreaterThan(5);
  expect(names(page, inPage)).toEqual(names(source, inSource));
});
