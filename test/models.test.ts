import { expect, test } from "vitest";
import { CATALOG } from "../src/models/catalog.ts";
import { listModels, selectModel } from "../src/models/select.ts";

const paramsOf = (id, fast = false) =>
  Object.fromEntries(selectModel(id, fast).params.map(({ id, value }) => [id, value]));

test("every listed model sends a combination from the catalog, with every parameter, and fast only on request", () => {
  const listed = listModels();
  expect(listed.map(({ id }) => id)).toEqual(expect.arrayContaining(CATALOG.map(({ id }) => id)));
  expect(new Set(listed.map(({ name }) => name)).size).toBe(listed.length);
  for (const { id, window } of listed) {
    const selection = selectModel(id, false);
    const model = CATALOG.find((candidate) => candidate.id === selection.id);
    expect(
      model.variants.map(({ params }) => params),
      id,
    ).toContainEqual(selection.params);
    expect(Object.keys(paramsOf(id)), id).toEqual(expect.arrayContaining((model.parameters ?? []).map(({ id }) => id)));
    expect([paramsOf(id).fast === "true", selection.window], id).toEqual([id.endsWith(":fast"), window]);
  }
});

test.each([
  ["composer", false, { fast: "false" }],
  ["cursor/grok-4.7", false, { context: "256k", reasoning_effort: "high", fast: "false" }],
  ["gpt-5.5", true, { context: "272k", reasoning: "medium", fast: "true" }],
  ["gpt-5.5@1M", true, { context: "1m", reasoning: "medium", fast: "false" }],
  ["gemini-3.1-pro", true, {}],
])("%s (fast setting: %s) sends %j", (id, fast, params) => {
  expect(paramsOf(id, fast)).toEqual(params);
});

test.each([
  ["opus", /short for several.*claude-opus-5, claude-opus-5-5/],
  ["gpt-5.5@1m:fast", /nearest are gpt-5\.5/],
  ["composer-2.5@1m", /nearest are composer-2\.5/],
  ["", /no such model/],
])("%j is refused", (id, message) => {
  expect(() => selectModel(id, false)).toThrow(message);
});
