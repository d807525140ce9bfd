import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createLog } from "../../src/system/log.ts";
import { Redactor } from "../../src/system/redact.ts";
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
