// The classifier's rules, on text in the forms that the SDK and the CLI give.
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { classifyFailure } from "../../src/backends/shared/classify.ts";
import { Redactor } from "../../src/system/redact.ts";

const classify = (failure, backend = "sdk", hasKey = true) =>
  classifyFailure(typeof failure === "string" ? { message: failure } : failure, {
    backend,
    hasKey,
    redactor: new Redactor(),
  });

test.each([
  ["[resource_exhausted] Error", "service-failed"],
  ["[resource_exhausted] monthly limit reached", "quota-spent"],
  ["[resource_exhausted] too many requests", "rate-limited"],
  ["[unavailable] nothing is up in your region", "service-failed"],
  ["[unavailable] connect ETIMEDOUT", "connection-lost"],
  ["[internal] the quota service is down", "service-failed"],
  ["[internal] input token limit passed", "context-overflow"],
  ["[internal] write EPROTO SSL routines: no application protocol", "connection-lost"],
  ["[internal] blob not found", "agent-lost"],
  ["[unknown] invalid API key", "key-rejected"],
  ["[unauthenticated] rate limit on sign-ins", "key-rejected"],
  ["[permission_denied] the socket closed for you", "access-denied"],
  ["[usage_limit_exceeded] Two dollars must be left", "quota-spent"],
  ["You've hit your free requests limit", "quota-spent"],
  ["Payment method required Add a card first", "quota-spent"],
  ["Bad request. Nova is only available to paid users", "access-denied"],
  ["Service Unavailable Service Unavailable", "service-failed"],
  ["This conversation's data is missing", "agent-lost"],
])("%j is %s on both backends", (text, code) => {
  expect(classify(text).code).toBe(code);
  const mark = text.startsWith("[") ? "RetriableError" : "NonRetriableError";
  expect(classify(`Warning: no keychain, and a rate limit ahead\nError: ${mark}: ${text}`, "cli").code).toBe(code);
});

test.each([
  ["RetriableError: something new broke", "service-failed"],
  ["RetriableError: billing quota unreadable", "service-failed"],
  ["NonRetriableError: [internal] something new broke", "request-rejected"],
  ["NonRetriableError: Odd Your chat was not found on a socket closed to you", "request-rejected"],
  ["ActionRequiredError: [resource_exhausted] Error", "quota-spent"],
  ["ActionRequiredError: [unavailable] Proxy p:1 refused to tunnel to c:443: 407", "proxy-failed"],
])("by the CLI's retry mark, %j is %s", (text, code) => expect(classify(text, "cli").code).toBe(code));

test.each([
  [{ name: "NetworkError", httpStatus: 503, message: "down" }, "service-failed"],
  [{ name: "NetworkError", code: "unavailable", message: "no route" }, "connection-lost"],
  [{ name: "RateLimitError", message: "slow down" }, "rate-limited"],
  [{ name: "RateLimitError", message: "[usage_limit_exceeded] nothing left" }, "quota-spent"],
  [{ message: "something of ours", fallback: "bug" }, "bug"],
])("the SDK's error %j is %s", (failure, code) => expect(classify(failure).code).toBe(code));

test("only a refusal with no explanation casts doubt on the agent, and only one of an image on the image", () => {
  const texts = ["[not_found] Error", "Odd title Odd detail", "[internal] Error", "Image Too Large It has 9000 pixels"];
  expect(texts.map((text) => classify(text).suspect)).toEqual(["agent-state", undefined, undefined, "image"]);
});

test("the remedy fits the backend and the sign-in", () => {
  expect(classify("ActionRequiredError: Update Required", "cli").remedy).toBe("Run `cursor-agent update`.");
  expect(classify("An administrator has disabled the 'Run Everything' mode", "cli").remedy).toMatch(/`sandbox`/);
  expect(classify("An administrator has disabled scripts", "cli").remedy).toMatch(/admin to allow it/);
  expect(classify("Error: Authentication required", "cli", false)).toMatchObject({
    code: "not-signed-in",
    remedy: expect.stringContaining("cursor-agent login"),
  });
});

test("a refusal on today's plans says what still works, and on which day the usage resets", () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(2026, 11, 31, 12) });
  onTestFinished(() => vi.useRealTimers());
  const paid = classify("Nova 2 is not included in your weekly usage Buy credits or switch to a Grok model.");
  expect(paid.message).toMatch(/^This is a paid model, .*Nova 2 .*Included models, such as composer-2\.5.* still work/);
  const weekly = classify("ActionRequiredError: Weekly usage limit reached. It resets in 4 days. Buy credits.", "cli");
  expect(weekly.message).toMatch(/this week is used up.*another one will not help.*around Monday, January 4\.$/);
  expect([paid.code, weekly.code]).toEqual(["quota-spent", "quota-spent"]);
});

test("no words turn an outage into a spent quota, a denial or a refusal", async () => {
  const words = fc.constantFrom(
    "usage limit",
    "quota",
    "in your region",
    "Request blocked",
    "Model Blocked",
    "billing",
  );
  const status = fc.constantFrom("unavailable", "internal", "deadline_exceeded", "aborted");
  const property = fc.property(status, fc.array(fc.oneof(words, fc.string())), (code, parts) => {
    expect(classify(`[${code}] ${parts.join(" ")}`).retryable).toBe(true);
  });
  await fc.assert(property, { seed: 16, numRuns: 300 });
});

test.each([" ", "sandbox ", "chat ", "Error: [", "\n"])("megabytes of %j give a short error", (unit) => {
  expect(classify(`Odd ${unit.repeat(1_000_000)}`, "cli").message.length).toBeLessThan(800);
});
