// `cursor_delegate` in the real pi.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { startOtherProvider } from "../support/other-provider.ts";
import { setUpPi } from "../support/pi.ts";
import { KEY, writeFiles } from "../support/world.ts";
import { patchIn, stallingTask, use } from "./support.ts";

const other = await startOtherProvider();
const OTHER = ["--model", "other/m"];

async function open() {
  const setUp = await setUpPi();
  writeFiles(setUp.world.home, {
    ".pi/agent/models.json": JSON.stringify(other.forPi),
    ".pi/agent/auth.json": JSON.stringify({ cursor: { type: "api_key", key: KEY } }),
  });
  setUp.world.env.CURSOR_API_KEY = "";
  return setUp;
}

test("pi asks about each of two parallel tasks, and shows progress; Esc keeps the patch", async () => {
  const { terminal, world, project, standIn } = await open();
  const { task, reached } = stallingTask(world);
  const pi = terminal([...OTHER, use({ task: "TEXT one" }, { task: "TEXT two" })]);
  await pi.shows("Hand this task to Cursor?");
  pi.type("\u001b[B\r");
  await pi.shows("did not allow");
  await pi.shows("Hand this task to Cursor?");
  pi.type("\r");
  await pi.shows("Said by another");
  expect(standIn.requests).toHaveLength(1);

  pi.type(`\u001b[200~${use({ task, isolate: true })}\u001b[201~\r`);
  await pi.shows("in a copy of");
  pi.type("\r");
  await reached();
  await pi.shows("Cursor shell: sh -c");
  pi.type("\u001b");
  await pi.shows("added half.txt");
  expect([existsSync(patchIn(pi.screen())), project.status()]).toEqual([true, []]);
});

test("with nobody to ask it refuses, and names the flag", async () => {
  const { run, standIn } = await open();
  await run([...OTHER, "-p", use({ task: "Go" })]);
  expect(other.requests.at(-1).at(-1).content).toContain("Start pi with --cursor-allow-delegate");
  expect(standIn.requests).toEqual([]);
});

test("the flag spares the question, the usage counts, and a failure is an error", async () => {
  const { rpc, project } = await open();
  const pi = rpc([...OTHER, "--cursor-allow-delegate"], { ANYCURSOR_TOOLS: "cursor" });
  const last = () => pi.ofType("tool_execution_end").at(-1);
  await pi.say(use({ task: "OWN write a.txt 1" }));
  expect([last().isError, project.status()]).toEqual([false, ["?? a.txt"]]);
  expect((await pi.send("get_session_stats")).cost).toBeGreaterThan(0);
  await pi.say(use({ task: "FAIL permission_denied" }));
  expect(last()).toMatchObject({ isError: true, result: { content: [{ text: expect.stringContaining("failed") }] } });

  await pi.send("set_model", { provider: "cursor", modelId: "composer-2.5" });
  await pi.command("/cursor plan");
  expect((await pi.say('CALL pi__cursor_delegate {"task":"Go"}')).text).toContain("may make no changes");
});
