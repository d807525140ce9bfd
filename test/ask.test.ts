import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { CLI, runCommand } from "./support/command.ts";
import { openTerminal } from "./support/terminal.ts";
import { PDF, PDF_TEXT, pdfOf } from "./support/pdf.ts";
import { isAlive, worldForTest } from "./support/world.ts";

const ask = (world, args, options) => runCommand(world, ["ask", ...args], options);

test("prints the answer alone, from the argument and stdin together, and stores nothing", async () => {
  const world = await worldForTest();
  const outcome = await ask(world, ["--model", "gpt-5.5", "THINK", "2"], { input: "TEXT Forty-two" });
  expect(outcome).toEqual({ code: 0, stdout: "Forty-two\n", stderr: "" });
  expect(world.standIn.requests).toMatchObject([
    { prompt: "THINK 2\n\nTEXT Forty-two", allowedTools: [], model: { id: "gpt-5.5" } },
  ]);
  expect([world.agentFolders(), world.engines().filter(isAlive)]).toEqual([[], []]);
});

test("a program that leaves stdin open still gets its answer", async () => {
  const { env } = await worldForTest();
  const outcome = await promisify(execFile)(process.execPath, [CLI, "ask", "TEXT Yes"], { env });
  expect(outcome).toEqual({ stdout: "Yes\n", stderr: expect.stringContaining("not read") });
});

test("a bare anycursor says what to do first", async () => {
  const world = await worldForTest();
  const firstLine = async (env) => (await runCommand(world, [], { env })).stdout.split("\n")[0];
  expect(await firstLine({ CURSOR_API_KEY: "" })).toMatch(/^Start with `anycursor login`/);
  expect(await firstLine({})).toMatch(/^Run `anycursor launch`/);
});

test("--json prints one object", async () => {
  const { stdout } = await ask(await worldForTest(), ["--json", "TEXT Yes"]);
  expect(JSON.parse(stdout)).toMatchObject({ text: "Yes", usage: { output: 10 } });
});

test("--json escapes the control codes that JSON itself leaves raw", async () => {
  const { stdout } = await ask(await worldForTest({ script: (run) => run.text("a\u009b2J") }), ["--json", "Hi"]);
  expect([stdout, JSON.parse(stdout).text]).toEqual([expect.stringMatching(/^[ -~]+\n$/), "a\u009b2J"]);
});

test("piped text reads the same in UTF-16 and behind a byte order mark", async () => {
  const world = await worldForTest();
  const utf16 = () => Buffer.from("\uFEFFcafé \uFFFD", "utf16le");
  for (const input of [utf16(), utf16().swap16(), "\uFEFFcafé \uFFFD"]) await ask(world, [], { input });
  expect(world.standIn.requests.map(({ prompt }) => prompt)).toEqual(Array(3).fill("café \uFFFD"));
});

test("a piped PDF is read as its text", async () => {
  const world = await worldForTest();
  await ask(world, ["Sum up"], { input: PDF });
  expect(world.standIn.requests[0].prompt).toMatch(new RegExp(`^Sum up\\n.*${PDF_TEXT}$`, "s"));
});

test.each([
  ["a PDF with no text", pdfOf([""]), /PDF that was piped in cannot be read: it has no text/],
  ["Latin-1", Buffer.from("café", "latin1"), /not UTF-8 text.*iconv/],
  ["UTF-16 with no byte order mark", Buffer.from("cafe", "utf16le"), /not UTF-8 text/],
])("%s is refused before anything is sent", async (_, input, message) => {
  const world = await worldForTest();
  expect(await ask(world, ["Read"], { input })).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(message),
  });
  expect(world.standIn.requests).toEqual([]);
});

test("input past the limit is refused without waiting for its end", async () => {
  const world = await worldForTest();
  const asking = promisify(execFile)("sh", ["-c", 'yes | "$0" "$1" ask Read', process.execPath, CLI], {
    env: world.env,
  });
  await expect(asking).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining("more than 8 MB") });
  expect(world.standIn.requests).toEqual([]);
});

test.each([
  ["no prompt", [], {}, /no prompt.*anycursor ask "/],
  ["no key", ["Hi"], { CURSOR_API_KEY: "" }, /not signed in.*CURSOR_API_KEY/],
  ["a wrong key", ["Hi"], { CURSOR_API_KEY: "invalid-key" }, /did not accept.*\(key-rejected\)/],
  ["an unknown model", ["-m", "opus-55", "Hi"], {}, /no such model.*nearest are/],
  ["a spent quota", ["REFUSE You've hit your usage limit"], {}, /quota is used up: You've hit/],
  ["a dropped connection", ["DROP"], {}, /broke off/],
  ["a bad setting", ["Hi"], { ANYCURSOR_FAST: "maybe" }, /ANYCURSOR_FAST.*true or false/],
  ["an unknown flag", ["--modle", "x"], {}, /Did you mean --model/],
])("%s exits with 1 and no answer", async (_, args, env, message) => {
  expect(await ask(await worldForTest(), args, { env })).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(message),
  });
});

test("an answer that breaks off exits with 1", async () => {
  const outcome = await ask(await worldForTest(), ["TEXT Half\nFAIL internal"]);
  expect(outcome).toEqual({ code: 1, stdout: "Half\n", stderr: expect.stringContaining("could not finish") });
});

test("a terminal shows progress and thinking, takes the answer as text, and Ctrl+C stops the run", async () => {
  const seen = Promise.withResolvers();
  async function script(run) {
    await seen.promise;
    run.thinking("Let me see");
    for (const delta of ["Safe\u001b", "[2J", "\u001b[2J text"]) run.text(delta);
    await run.ended;
  }
  const world = await worldForTest({ script });
  const terminal = openTerminal(process.execPath, [CLI, "ask", "Hi"], { cwd: world.root, env: world.env });
  await terminal.shows("Asking Cursor…");
  seen.resolve();
  await expect.poll(terminal.screen).toBe("Let me see\nSafe[2J text");
  terminal.type("\u0003");
  expect(await terminal.exited).toBe(130);
  await world.standIn.requests[0].ended;
});
