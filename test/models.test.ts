import { expect, test } from "vitest";
import { SHIPPED_CATALOG } from "../src/models/catalog.ts";
import { readCatalog } from "../src/models/read-catalog.ts";
import { costOf } from "../src/models/facts.ts";
import { listModels, selectModel } from "../src/models/select.ts";

const LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const toObject = (params) => Object.fromEntries(params.map(({ id, value }) => [id, value]));
const paramsOf = (id, preferences, catalog = SHIPPED_CATALOG) => toObject(selectModel(catalog, id, preferences).params);
const listed = listModels(SHIPPED_CATALOG);
const infoOf = (id) => listed.find((model) => model.id === id);

test("every model at every level sends a whole combination from the catalog, fast and large only on request", () => {
  expect(listed.map(({ id }) => id)).toEqual(expect.arrayContaining(SHIPPED_CATALOG.map(({ id }) => id)));
  expect(new Set(listed.map(({ name }) => name)).size).toBe(listed.length);
  for (const { id, window, levels } of listed) {
    const model = SHIPPED_CATALOG.find((candidate) => candidate.id === id.replace(/[@:].*/, ""));
    const smallest = model.parameters?.find((parameter) => parameter.id === "context")?.values[0].value;
    for (const thinking of [undefined, ...LEVELS]) {
      const sent = paramsOf(id, { thinking });
      const whole = id.startsWith("grok-4.7@500k") ? { ...sent, context: "500k" } : sent;
      expect(
        model.variants.map(({ params }) => toObject(params)),
        `${id} ${thinking}`,
      ).toContainEqual(whole);
      expect([whole.fast === "true", whole.context], id).toEqual([
        id.endsWith(":fast"),
        /@(\w+)/.exec(id)?.[1] ?? smallest,
      ]);
    }
    expect(new Set(levels.map((thinking) => JSON.stringify(paramsOf(id, { thinking })))).size, id).toBe(levels.length);
    expect(selectModel(SHIPPED_CATALOG, id).window).toBe(window);
  }
});

test.each([
  ["composer-2.5", ""],
  ["claude-haiku-4-5", "off high"],
  ["claude-sonnet-4-6", "off low medium high max"],
  ["claude-opus-5", "off low medium high xhigh max"],
  ["claude-opus-5-5", "low medium high xhigh max"],
  ["gpt-5.5", "off low medium high xhigh"],
  ["gemini-3.6-flash", "minimal low medium high"],
  ["deepseek-v41-flash-1017", "off low medium high max"],
  ["kimi-k3", "low high max"],
])("%s has the levels %j", (id, levels) => {
  expect(infoOf(id).levels.join(" ")).toBe(levels);
});

test.each([
  ["composer", {}, { fast: "false" }],
  ["cursor/grok-4.7", {}, { context: "256k", reasoning_effort: "high", fast: "false" }],
  ["grok-4.7@500k", { thinking: "low" }, { reasoning_effort: "low", fast: "false" }],
  ["gpt-5.5", { fast: true, thinking: "xhigh" }, { context: "272k", reasoning: "extra-high", fast: "true" }],
  ["gpt-5.5@1M", { fast: true, thinking: "off" }, { context: "1m", reasoning: "none", fast: "false" }],
  ["gpt-5.4-mini", { thinking: "max" }, { reasoning: "xhigh" }],
  ["claude-haiku-4-5", { thinking: "low" }, { thinking: "true" }],
  ["claude-sonnet-4-6", { thinking: "off" }, { thinking: "false", context: "200k", effort: "medium" }],
  ["claude-sonnet-4-6", { thinking: "low" }, { thinking: "true", context: "200k", effort: "low" }],
  ["kimi-k3", { thinking: "medium" }, { reasoning: "high" }],
  ["gemini-3.1-pro", { fast: true, thinking: "high" }, {}],
])("%s with %j sends %j", (id, preferences, params) => {
  expect(paramsOf(id, preferences)).toEqual(params);
});

test.each([
  ["opus", /short for several.*claude-opus-5, claude-opus-5-5/],
  ["gpt-5.5@1m:fast", /nearest are gpt-5\.5/],
  ["composer-2.5@1m", /nearest are composer-2\.5/],
  ["", /no such model/],
])("%j is refused", (id, message) => {
  expect(() => selectModel(SHIPPED_CATALOG, id)).toThrow(message);
});

test("a model with no variants, or with nothing but an id, is usable, and nonsense is left out", () => {
  const values = (...list) => list.map((value) => ({ value }));
  const parameters = [
    { id: "fast", values: values("true", "false") },
    { id: "effort", values: values("off", "ultra", "high") },
  ];
  const catalog = readCatalog([null, { id: 5 }, { id: "bare" }, { id: "new", parameters }]);
  expect(listModels(catalog).map(({ id, levels, price }) => [id, levels, price])).toEqual([
    ["bare", [], undefined],
    ["new", ["off", "high"], undefined],
    ["new:fast", ["off", "high"], undefined],
  ]);
  expect(paramsOf("new", { thinking: "high" }, catalog)).toEqual({ fast: "false", effort: "high" });
});

test("a price is known or absent, and follows the tier that would be sent", () => {
  expect(infoOf("composer-2.5").price).toEqual({ input: 0.5, cacheRead: 0.2, cacheWrite: 0.5, output: 2.5 });
  expect(listModels(SHIPPED_CATALOG, { fast: true }).find(({ id }) => id === "composer-2.5").price.output).toBe(15);
  expect(["default", "claude-opus-5:fast", "deepseek-v41-flash-1017"].map((id) => infoOf(id).price)).toEqual(
    Array(3).fill(undefined),
  );
});

test.each([
  [
    "claude-opus-5",
    { input: 100_000, cacheRead: 60_000, cacheWrite: 30_000, output: 2000 },
    0.05 + 0.03 + 0.1875 + 0.05,
  ],
  ["grok-4.7", { input: 256_000 }, 0.512],
  ["grok-4.7:fast", { input: 300_000 }, 1.8],
  ["gpt-5.5", { input: 300_000 }, undefined],
])("a call to %s of %j costs %s", (model, usage, dollars) => {
  const cost = costOf(model, { output: 0, cacheRead: 0, cacheWrite: 0, ...usage });
  expect(cost).toEqual(dollars && expect.closeTo(dollars, 9));
});
