import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createLog } from "../../src/system/log.ts";
import { Redactor, withoutControlCodes } from "../../src/system/redact.ts";
import { filesUnder, worldForTest } from "../support/world.ts";

test("the log never outgrows two files of 5 MiB, and keeps its latest lines", async () => {
  const world = await worldForTest();
  const log = createLog(join(world.state, "anycursor.log"), "info", new Redactor());
  for (let n = 0; n < 1000; n++) log("info", "x".repeat(30_000), { n });
  expect(filesUnder(world.state).map((path) => statSync(path).size <= 5 * 1024 * 1024)).toEqual([true, true]);
  expect(world.log().at(-1).n).toBe(999);
});

test.each([
  ["the key is s3cret-value.", "the key is [redacted]."],
  [`key_${"a1".repeat(32)} failed`, "[redacted] failed"],
  ["authorization: Bearer abc.def-123456", "authorization: Bearer [redacted]"],
  ["token eyJhbGciOiJIUzI1.eyJzdWIi.c2ln", "token [redacted]"],
  ["via http://sam:pa55@proxy.test:8080/", "via http://[redacted]@proxy.test:8080/"],
  ["key_rejected at https://example.test/a@b", "key_rejected at https://example.test/a@b"],
])("%j is logged as %j", async (text, logged) => {
  const world = await worldForTest();
  const redactor = new Redactor();
  redactor.add("s3cret-value");
  createLog(join(world.state, "anycursor.log"), "info", redactor)("warn", text, { cause: new Error(text) });
  expect(world.log()).toMatchObject([{ message: logged, cause: expect.stringContaining(logged) }]);
});

test.each([
  ["base64", "QUJD".repeat(2_000_000)],
  ["one word that starts like a token", `eyJ${"QUJD".repeat(2_000_000)}`],
  ...["sk-", "eyJ-", "key_-", "://", "Bearer ", "eyJabcdefgh.-"].map((start) => [start, start.repeat(500_000)]),
])("megabytes of %s pass through the redactor, and a key after them is still found", (_, text) => {
  expect(new Redactor().redact(`${text} key_${"a1".repeat(32)}`).endsWith(" [redacted]")).toBe(true);
});

test("cutting text never leaves half of a key", () => {
  const redactor = new Redactor();
  redactor.add("s3cret-value");
  // The long token shrinks to a word, which brings the place of the cut into view.
  for (let gap = 0; gap < 200; gap++) {
    const text = `key_${"a".repeat(8150)} ${" ".repeat(gap)}s3cret-value${" ".repeat(5000)}`;
    expect(redactor.redactStart(text, 100)).not.toContain("s3");
  }
  expect(redactor.redactStart(`s3cret-value ${"x".repeat(9000)}`, 13)).toBe("[redacted] xx");
});

test.each([
  ["\u001b[1;31mred\u001b(B\u001b[m\r\n", "red\n"],
  ["\u001b]8;;https://example.test\u001b\\link\u001b]8;;\u0007", "link"],
  ["a\u009b2Jb\tc", "ab\tc"],
])("%j is shown as %j", (text, shown) => expect(withoutControlCodes(text)).toBe(shown));

test("megabytes of an escape sequence that never ends are shown as text", () => {
  const rest = `]a${";a".repeat(4_000_000)}`;
  expect(withoutControlCodes(`\u001b${rest}`) === rest).toBe(true);
});
