import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { versionProblem } from "../../src/integrations/shared/versions.ts";
import { openCode } from "../../src/integrations/opencode.ts";
import { OPENCODE_2, PLUGIN_URL } from "../support/opencode-home.ts";
import { writeFiles } from "../support/world.ts";
import { homeWith } from "./support.ts";

const SET_UP = { "opencode.json": JSON.stringify({ plugin: [PLUGIN_URL] }) };

/** Puts a command on PATH that gives this version, for releases that are not installed here or do not exist yet. */
function pretend(home, command, version) {
  const path = join(home.root, "bin", command);
  rmSync(path, { force: true });
  writeFiles(home.root, { [`bin/${command}`]: `#!/bin/sh\necho "${version}"\n` });
  chmodSync(path, 0o755);
}

async function findings(home, host) {
  const { checks } = JSON.parse((await home.run(["doctor", "--json"])).stdout);
  return checks.filter(({ check }) => check === host);
}

test.each([
  ["0.15.0", "failed", /needs 1\.\d+\.\d+ or later/],
  ["1.9.0", "failed", /needs 1\.\d+\.\d+ or later/],
  ["1.19.5", undefined],
  ["1.100.0", undefined],
  ["2.0.19", "failed", /needs 2\.2\.5 or later/],
  ["2.2.5", undefined],
  ["2.10.0", undefined],
  ["3.0.0", "warning", /newer than this anycursor knows/],
  [undefined, "warning", /cannot be told/],
])("OpenCode %s gives %s", (version, status, detail) => {
  const expected = status && { status, detail: expect.stringMatching(detail), remedy: expect.any(String) };
  expect(versionProblem(openCode, version)).toEqual(expected);
});

test("a host that is too old is not set up, and is never ok", async () => {
  const home = await homeWith({ "opencode.json": "{}" });
  pretend(home, "opencode", "opencode v2.0.19");
  expect(await home.run(["setup", "--yes"])).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/2\.0\.19 is too old.*needs 2\.2\.5.*opencode upgrade/),
  });
  expect(home.read()).toBe("{}");
  writeFiles(home.folder, SET_UP);
  expect(await findings(home, "OpenCode")).toMatchObject([
    { status: "failed", detail: expect.stringContaining("2.2.5") },
  ]);
});

test("a newer major version is set up with a warning, and is never ok", async () => {
  const home = await homeWith();
  pretend(home, "opencode", "opencode v3.0.0");
  expect(await home.run(["setup", "--yes"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("3.0.0 is newer"),
  });
  expect(await findings(home, "OpenCode")).toMatchObject([{ status: "warning" }]);
});

test("the real OpenCode 2 is recognised, and gets its entry in the list that the user has", async () => {
  const home = await homeWith({ "opencode.json": '{ "plugins": [] }' }, {}, OPENCODE_2);
  expect((await home.run(["setup", "--yes"])).stdout).not.toContain("Warning");
  expect(JSON.parse(home.read())).toEqual({ plugins: [PLUGIN_URL] });
  expect(await findings(home, "OpenCode")).toMatchObject([
    { status: "ok", detail: expect.stringMatching(/^version 2\./) },
  ]);
});

test("a key that OpenCode 1 left behind is no sign-in for OpenCode 2, whose own cannot be read", async () => {
  const home = await homeWith(SET_UP, {}, OPENCODE_2);
  delete home.env.CURSOR_API_KEY;
  writeFiles(home.env.XDG_DATA_HOME, {
    "opencode/auth.json": JSON.stringify({ cursor: { type: "api", key: "old-key" } }),
  });
  expect(await findings(home, "Sign-in")).toMatchObject([
    { status: "failed", remedy: expect.stringContaining("anycursor login") },
    { status: "skipped", detail: expect.stringContaining("OpenCode keeps its own sign-in") },
  ]);
});
