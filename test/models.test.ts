import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CatalogCache } from "../src/models/catalog-cache.ts";
import { SHIPPED_CATALOG } from "../src/models/catalog.ts";
import { readCatalog } from "../src/models/live-catalog.ts";
import { costOf } from "../src/models/facts.ts";
import { listModels, resolveModel, selectModel } from "../src/models/select.ts";
import { runCommand } from "./support/command.ts";
import { worldForTest } from "./support/world.ts";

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
      const whole = paramsOf(id, { thinking });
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
    const { window: selected, maxMode = false } = selectModel(SHIPPED_CATALOG, id);
    expect([selected, maxMode], id).toEqual([window, /@(1m|500k)/.test(id)]);
    expect(resolveModel(SHIPPED_CATALOG, id)).toEqual(infoOf(id));
    expect(paramsOf(id, { thinking: infoOf(id).defaultLevel }), id).toEqual(paramsOf(id));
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
  ["grok-4.7@500k", { thinking: "low" }, { context: "500k", reasoning_effort: "low", fast: "false" }],
  ["gpt-5.5", { fast: true, thinking: "xhigh" }, { context: "272k", reasoning: "extra-high", fast: "true" }],
  ["gpt-5.5@1M", { fast: true, thinking: "off" }, { context: "1m", reasoning: "none", fast: "false" }],
  ["gpt-5.4-mini", { thinking: "max" }, { reasoning: "xhigh" }],
  ["claude-haiku-4-5", { thinking: "low" }, { thinking: "true" }],
  ["claude-sonnet-4-6", { thinking: "off" }, { thinking: "false", context: "200k", effort: "medium" }],
  ["claude-sonnet-4-6", { thinking: "low" }, { thinking: "true", context: "200k", effort: "low" }],
  ["composer-2.5-fast", {}, { fast: "true" }],
  ["gpt-5.5-high", { thinking: "low" }, { context: "272k", reasoning: "high", fast: "false" }],
  ["gpt-5.3-codex-xhigh-fast", {}, { reasoning: "extra-high", fast: "true" }],
  ["gpt-5.3-codex-fast", {}, { reasoning: "medium", fast: "true" }],
  ["cursor-grok-4.6-low", {}, { effort: "low", fast: "false" }],
  ["claude-4.6-opus-high", {}, { thinking: "false", context: "200k", effort: "high" }],
  [
    "claude-opus-5-thinking-xhigh",
    {},
    { cyber: "false", thinking: "true", context: "300k", effort: "xhigh", fast: "false" },
  ],
  ["kimi-k3", { thinking: "medium" }, { reasoning: "high" }],
  ["gemini-3.1-pro", { fast: true, thinking: "high" }, {}],
])("%s with %j sends %j", (id, preferences, params) => {
  expect(paramsOf(id, preferences)).toEqual(params);
});

test.each([
  ["sonnet", "claude-sonnet-5-5"],
  ["sonnet-latest", "claude-sonnet-5-5"],
  ["sonnet-4.6", "claude-sonnet-4-6"],
  ["opus[1m]", "claude-opus-5-5@1m"],
  ["fable", "claude-fable-5"],
  ["claude-opus-5@300k", "claude-opus-5"],
  ["anthropic/claude-sonnet-4.6[1m]", "claude-sonnet-4-6@1m"],
  ["claude-4.6-sonnet", "claude-sonnet-4-6"],
  ["claude-haiku-4-5-20251001", "claude-haiku-4-5"],
  [" cursor/openai/GPT-5.5-2026-04-23:fast ", "gpt-5.5:fast"],
  ["glm-5.3", "glm-5p3"],
  ["composer-2.5-fast", "composer-2.5:fast"],
  ["cursor/GPT-5.5-high[1m]", "gpt-5.5-high@1m"],
  ["claude-4.5-opus-high", "claude-4.5-opus-high"],
])("%j means %s", (spelling, id) => {
  expect(resolveModel(SHIPPED_CATALOG, spelling).id).toBe(id);
  expect(selectModel(SHIPPED_CATALOG, spelling)).toEqual(selectModel(SHIPPED_CATALOG, id));
});

test("an alias of several versions means the newest, and one of different models is refused with all of them", () => {
  const model = (id, ...aliases) => ({ id, aliases });
  const catalog = readCatalog([
    model("nova-2.9", "nova", "star"),
    model("nova-2.10"),
    model("nova-2", "nova"),
    model("nova-3-mini", "star"),
  ]);
  expect(resolveModel(catalog, "nova").id).toBe("nova-2.10");
  expect(() => resolveModel(catalog, "star")).toThrow("one of nova-2.9, nova-2.10, nova-2, nova-3-mini.");
});

test("a larger window is as large as its label, and `models` says that it can cost more", async () => {
  expect(["grok-4.7", "grok-4.7@500k", "gpt-5.5@1m"].map((id) => infoOf(id).window)).toEqual([256_000, 500_000, 1e6]);
  const { stdout } = await runCommand(await worldForTest(), ["models"]);
  const marked = stdout.split("\n").flatMap((line) => (line.endsWith("Max Mode") ? line.split(" ")[0] : []));
  expect(marked).toEqual(listed.map(({ id }) => id).filter((id) => id.includes("@")));
  expect(stdout).toMatch(/^Max Mode: .*can cost more/m);
});

test("Grok, Composer and plain Auto are included and come first, and a model that we do not know is paid", () => {
  const ids = ["gpt-5.5", "auto-smart", "grok-4.7", "grok-99", "default", "composer-2.5"];
  const models = listModels(readCatalog(ids.map((id) => ({ id }))));
  expect(models.map(({ id, included }) => `${id} ${included ? "included" : "paid"}`)).toEqual([
    "grok-4.7 included",
    "default included",
    "composer-2.5 included",
    "gpt-5.5 paid",
    "auto-smart paid",
    "grok-99 paid",
  ]);
  expect(["composer-2.5:fast", "grok-4.7@500k"].map((id) => infoOf(id).included)).toEqual([true, true]);
});

test("a variant's warning that data is retained becomes part of the model's name", () => {
  const variants = [{ params: [], displayName: "Nova High (NO ZDR)" }];
  const catalog = readCatalog(["Nova", "Vega (NO ZDR)"].map((displayName) => ({ id: "n", displayName, variants })));
  expect(listModels(catalog).map(({ name }) => name)).toEqual(["Nova (NO ZDR)", "Vega (NO ZDR)"]);
});

test("each team has a list of its own, and a new login drops the login's lists for every team", () => {
  const folder = mkdtempSync(join(tmpdir(), "anycursor-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const open = (team) =>
    new CatalogCache(
      folder,
      () => "sdk",
      () => team,
    );
  const firstOf = (team, key) => open(team).read(key).models[0].id;
  for (const key of [undefined, "key"]) open(7).write(key, readCatalog([{ id: "for-seven" }]));
  expect([firstOf(7), firstOf(8), firstOf(undefined)]).toEqual(["for-seven", "default", "default"]);
  open(8).forgetLogin();
  expect([firstOf(7), firstOf(7, "key"), readdirSync(folder).length]).toEqual(["default", "for-seven", 1]);
});

test.each([
  ["haiku[1m]", /no such model/],
  ["claude-sonnet-4-20250514", /nearest are claude-sonnet-4/],
  [`composer-2.5${" ".repeat(200)}x`, /no such model/],
  ["gpt-5.5@1m:fast", /nearest are gpt-5\.5/],
  ["composer-2.5-high", /nearest are composer-2\.5/],
  ["kimi-k3-fast", /no such model/],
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
  expect(["default", "claude-opus-5:fast", "gpt-5.6-sol"].map((id) => infoOf(id).price)).toEqual(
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
  ["gpt-5.5", { input: 300_000 }, 3],
  ["default", { input: 1 }, undefined],
])("a call to %s of %j costs %s", (model, usage, dollars) => {
  const cost = costOf(model, { output: 0, cacheRead: 0, cacheWrite: 0, ...usage });
  expect(cost).toEqual(dollars && expect.closeTo(dollars, 9));
});
