// `cursor_delegate` in the real OpenCode.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { configFile, useOpenCode } from "../support/opencode.ts";
import { startOtherProvider } from "../support/other-provider.ts";
import { isAlive } from "../support/world.ts";
import { handleIn, patchIn, stallingTask, use } from "./support.ts";

const other = await startOtherProvider();
const shared = useOpenCode(async () => ({ config: { provider: other.forOpenCode } }));
const OTHER = { providerID: "other", model: "m" };

async function open(config = {}) {
  const project = shared.world.project(configFile(config));
  const session = await shared.opencode.session(project.folder);
  const events = await shared.opencode.watch(project.folder);
  return {
    project,
    session,
    toasts: () => events.flatMap(({ type, properties }) => (type === "tui.toast.show" ? properties.message : [])),
    /** Resolves with the call's state once the turn is over. `reply` answers a prompt, which then has to come. */
    call: async (input, { reply, ...options } = {}) => {
      const turn = session.say(use(input), { ...OTHER, ...options });
      if (reply) await (await session.permission()).answer(reply);
      await turn;
      return (await session.toolParts()).at(-1).state;
    },
  };
}

test("another provider's model delegates once the user allows it, and a failure is an error", async () => {
  const { project, session, call, toasts } = await open();
  expect((await call({ task: "OWN write no.txt 1" }, { reply: "reject" })).status).toBe("error");
  const refused = await call({ task: "OWN write no.txt 1" }, { agent: "plan" });
  expect(refused.error).toContain("the plan agent may not");
  expect((await call({ task: "OWN write no.txt 1" }, { agent: "explore" })).error).toContain("unavailable tool");
  expect(shared.standIn.requests).toEqual([]);

  const { output } = await call({ task: "OWN write a.txt 1\nTEXT Written." }, { reply: "once" });
  expect(output).toMatch(/^Written.*added a\.txt.*Usage/s);
  expect(project.status()).toEqual(["?? a.txt"]);
  expect(toasts()).toContain("Cursor edit: a.txt");

  // An abort leaves the task free, and a late answer starts nothing.
  const handle = handleIn(output);
  const aborted = call({ task: "OWN write no.txt 1", handle });
  const question = await session.permission();
  await Promise.all([session.post("abort"), aborted]);
  await question.answer("always");
  const failed = await call({ task: "FAIL permission_denied", handle });
  expect(project.status()).toEqual(["?? a.txt"]);
  expect(failed).toMatchObject({ status: "error", error: expect.stringContaining("access-denied") });
});

test("a user's rule for one mode leaves the question for the other, and Esc keeps the patch", async () => {
  const { project, session, call, toasts } = await open({
    permission: { "*": "allow", cursor_delegate: { plan: "allow" } },
  });
  const planned = await session.say('CALL cursor_delegate {"task":"Think","mode":"plan"}', { agent: "plan" });
  expect(planned.text).toContain("returned: Hello from the stand-in.");
  const offered = shared.standIn.requests[0].tools.find(({ name }) => name === "cursor_delegate");
  expect(offered.inputSchema).toMatchObject({ required: ["task"], properties: { isolate: { type: "boolean" } } });

  const { task, reached } = stallingTask(shared.world);
  const turn = call({ task, isolate: true }, { reply: "once" });
  const command = await reached();
  await session.post("abort");
  await turn;
  await expect.poll(() => toasts().at(-1)).toContain("was cancelled");
  expect([existsSync(patchIn(toasts().at(-1))), project.status()]).toEqual([true, []]);
  await expect.poll(() => isAlive(command)).toBe(false);
});

test("a user's blanket denial covers the tool", async () => {
  const { call } = await open({ permission: "deny" });
  expect((await call({ task: "Go" })).error).toContain("unavailable tool");
});
