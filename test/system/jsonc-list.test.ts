import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJsonc } from "../../src/system/jsonc.ts";
import { appendItem, removeIfEmpty, removeItem, renameItem } from "../../src/system/jsonc-list.ts";

const parse = (text) => parseJsonc({ path: "file" }, text);
const comments = (text) => text.match(/\/\/ c,\]|\/\* c,\n?\] \*\//g) ?? [];
const RUNS = { seed: 5, numRuns: 1500 };

const gap = fc
  .array(fc.constantFrom(" ", "\t", "\n", "\n  ", "// c,]\n", "/* c,] */", "/* c,\n] */"), { maxLength: 3 })
  .map((parts) => parts.join(""));
const spaced = (member) => fc.tuple(gap, member, gap).map((parts) => parts.join(""));
const container = (open, close, members) =>
  fc
    .tuple(members, fc.boolean(), gap)
    .map(([list, trailing, end]) => `${open}${list.join(",")}${trailing && list.length ? "," : ""}${end}${close}`);
const list = container(
  "[",
  "]",
  fc.array(spaced(fc.constantFrom('"a"', '"b,]"', '["c", {"d": 1}]')), { maxLength: 3 }),
);
const property = (name, value) => spaced(spaced(value).map((text) => `"${name}":${text}`));
const members = fc
  .tuple(property("x", fc.constant("1")), property("list", list), property("y", list))
  .chain((all) => fc.shuffledSubarray(all));
const file = spaced(container("{", "}", members));

test("appending, in any layout, only inserts, and keeps every value, comment and line end", async () => {
  await fc.assert(
    fc.property(file, fc.constantFrom("\n", "\r\n"), (layout, eol) => {
      const before = parse(`${eol}${layout.replaceAll("\n", eol)}`);
      const { text, values } = appendItem(before, "list", "new");
      expect(values).toEqual({ ...before.values, list: [...(before.values.list ?? []), "new"] });
      let matched = 0;
      for (const character of text) if (character === before.text[matched]) matched++;
      expect(matched).toBe(before.text.length);
      expect(new Set(text.match(/\r?\n/g))).toEqual(new Set([eol]));
    }),
    RUNS,
  );
});

test("removing or renaming any item, in any layout, keeps every other value and every comment", async () => {
  await fc.assert(
    fc.property(file, fc.nat(), (text, pick) => {
      const before = appendItem(parse(text), "list", "new");
      const items = before.values.list;
      const index = pick % items.length;
      const after = removeIfEmpty(removeItem(before, "list", index), "list");
      expect({ list: [], ...after.values }).toEqual({ ...before.values, list: items.toSpliced(index, 1) });
      expect(comments(after.text)).toEqual(comments(text));
      const renamed = renameItem(before, { key: "list", index }, "z", {
        keepOptions: Array.isArray(before.values.list[index]),
      });
      expect([renamed.values.list[index]].flat()[0]).toBe("z");
    }),
    RUNS,
  );
});

test.each([
  ['["a", "b"]', 1, '["a"]'],
  ['["a", "b"]', 0, '["b"]'],
  ['[ "a", "b", "c" ]', 1, '[ "a", "c" ]'],
  ['[\n  "a", // one\n  "b"\n]', 1, '[\n  "a" // one\n]'],
  ['[\n  "a", // one\n  "b"\n]', 0, '[\n  // one\n  "b"\n]'],
  ['[\n  "a",\n  "b",\n]', 0, '[\n  "b",\n]'],
])("%j without item %i is %j", (before, index, after) => {
  expect(removeItem(parse(`{"list": ${before}}`), "list", index).text).toBe(`{"list": ${after}}`);
});
