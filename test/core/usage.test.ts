// `usage` is the context's size, and `spend` is the bill.
import { expect, test } from "vitest";
import { answers, calls, fails, finishes, says, usage, user, uses } from "./support/parts.ts";
import { Rig } from "./support/rig.ts";

const lookUps = (count) => Array(count).fill({ type: "call-elsewhere" });
const totals = (total) => ({ type: "run-totalled", usage: total });
const endOf = async (request, ...events) =>
  (await new Rig({ tools: [], ...request }).send([user("x".repeat(4000))], [...events, finishes()])).last;

test("usage is the latest model call's, and spend the sum of all", async () => {
  const end = await endOf({}, uses(1, { cost: 0.25 }), uses(2, { cost: 0.5 }));
  expect([end.usage, end.spend]).toEqual([usage(2, { cost: 0.5 }), usage(3, { cost: 0.75 })]);
});

test("a sum has a cost only if every part has one", async () => {
  expect((await endOf({}, uses(1, { cost: 1 }), uses(2))).spend).toStrictEqual(usage(3));
  expect((await endOf({}, uses(1), uses(2, { cost: 1 }))).spend).toStrictEqual(usage(3));
});

test("each model call of a turn is reported once, by the step after its tools", async () => {
  const rig = new Rig();
  const first = await rig.send([user("Go")], [calls("a")]);
  const second = await rig.send(first.results, [uses(1), calls("b")]);
  const repeated = rig.core.step({ ...rig.request, messages: rig.messages.slice(0, -1) }, first.controller.signal);
  const third = (await Array.fromAsync(repeated)).at(-1);
  const fourth = await rig.send(second.results, [uses(2), says("Done"), uses(3), finishes()]);
  expect(first.last).toStrictEqual({ type: "end", reason: "tool-calls" });
  expect([second.last.spend, third.spend, fourth.last.spend]).toEqual([usage(1), undefined, usage(5)]);
});

test("what was spent before a failure, a retry or an abort is still reported", async () => {
  const send = (...scripts) => new Rig().send([user("Go")], ...scripts);
  expect((await send([uses(1), fails("quota-spent")])).last.spend).toEqual(usage(1));
  expect((await send([fails("quota-spent")])).last).not.toHaveProperty("spend");
  expect((await send([uses(1), fails("connection-lost")], [uses(2), ...answers()])).last.spend).toEqual(usage(3));

  const rig = new Rig();
  const step = await rig.begin(user("Go"));
  await rig.play(uses(1));
  step.controller.abort();
  await rig.play();
  expect(step.last).toMatchObject({ reason: "aborted", spend: usage(1) });
});

test("a run's total is spend, and the context's size is the request's share of it", async () => {
  const end = await endOf({}, ...lookUps(9), totals(usage(4, { cost: 2 })));
  expect([end.usage, end.spend]).toEqual([usage(1, { cost: 0.5 }), usage(4, { cost: 2 })]);
  expect((await endOf({}, ...lookUps(9), totals(usage(4)))).usage).toStrictEqual(usage(1));
});

test("the share is at least the average of the model calls that the run can have made", async () => {
  expect((await endOf({}, totals(usage(4)))).usage).toEqual(usage(4));
  expect((await endOf({}, ...lookUps(1), totals(usage(4)))).usage).toEqual(usage(2));
});

test("the share is never more than the total, and is all of it for a side call", async () => {
  expect((await endOf({}, totals(usage(0.5)))).usage).toEqual(usage(0.5));
  expect((await endOf({}, totals(usage(1, { input: 0 })))).usage).toEqual(usage(1, { input: 0 }));
  expect((await endOf({ purpose: "aside" }, totals(usage(4)))).usage).toEqual(usage(4));
});
