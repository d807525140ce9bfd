import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { attempt, valueIn } from "../../src/system/files.ts";

test("attempt absorbs a refusal of the system and damaged JSON, and no fault of the code", () => {
  expect(attempt(() => readFileSync("/no/such/file"))).toBeUndefined();
  expect(attempt(() => JSON.parse("{"))).toBeUndefined();
  expect(() => attempt(() => undefined.field)).toThrow(TypeError);
  expect(() => attempt(() => readFileSync(undefined))).toThrow(TypeError);
});

test.each(["", "null", "[]", '{"a":null}', '{"a":5}'])("%j has no value at a.b", (text) => {
  expect(valueIn(() => text, "a", "b")).toBeUndefined();
});
