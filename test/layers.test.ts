// The linter holds the source to the table in scripts/layers.mjs. This is the check that keeps cycles out of that table.
import { expect, test } from "vitest";
import { checkOrder } from "../scripts/layers.mjs";

test("layers may list themselves, packages and earlier layers", () => {
  expect(() => checkOrder({ a: ["a", "zod"], "b/one": ["a"], "b/two": ["b/one"], c: ["b/two"] })).not.toThrow();
});

test("two layers cannot list each other", () => {
  expect(() => checkOrder({ a: ["b"], b: ["a"] })).toThrow("a may not list b");
});

test("two folders cannot import each other through different layers", () => {
  expect(() => checkOrder({ "a/low": [], b: ["a/low"], "a/high": ["b"] })).toThrow("a/high must stand with");
});
