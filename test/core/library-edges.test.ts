// What the library's callers meet: the check of a request, a folded reply and an error.
import { expect, test } from "vitest";
import { checkRequest } from "../../src/contract/check-request.ts";
import { THINKING_LEVELS } from "../../src/contract/step.ts";
import { BridgeError } from "../../src/contract/errors.ts";
import { fold } from "../../src/contract/fold.ts";
import { assistant, fails, image, result, says, text, thinks, tool, toolCall } from "./support/parts.ts";
import { transient, usage, user } from "./support/parts.ts";

const messages = [user("Hi")];

test("a request with every field passes unchanged", () => {
  const request = {
    messages: [
      user("Hi", transient("Mind"), image("A")),
      assistant("So", toolCall("a")),
      { ...result("a", "no"), isError: true },
    ],
    model: "composer-2.5",
    instructions: "Be brief",
    tools: [tool("read"), { ...tool("grep"), description: "Searches" }],
    workspace: "/project",
    sessionId: "session",
    apiKey: "key",
  };
  const choices = { thinking: THINKING_LEVELS, cursorTools: ["agent", "plan"], purpose: ["chat", "aside", "summary"] };
  for (const [field, values] of Object.entries(choices)) {
    for (const value of values)
      expect(checkRequest({ ...request, [field]: value })).toEqual({ ...request, [field]: value });
  }
});

test.each([
  [null, /: request: /],
  [{ messages: [] }, /: messages: /],
  [{ messages, session: "typo" }, /"session"/],
  [{ messages, sessionId: "" }, /: sessionId: /],
  [{ messages, tools: [tool("")] }, /: tools\.0\.name: /],
  [{ messages, tools: [tool("read"), tool("read")] }, /: tools: .*same name/],
  [{ messages: [user({ ...image("A"), mediaType: "application/pdf" })] }, /: messages\.0\.content\.0\.mediaType: /],
  [{ messages: [user(toolCall("a"))] }, /: messages\.0\.content\.0\.type: /],
  [{ messages: [1, 2, 3, 4] }, /: messages\.0: [^;]+; messages\.1: [^;]+; messages\.2: [^;]+$/],
])("a bad request is refused with the field's name: %j", (request, problem) => {
  expect(() => checkRequest(request)).toThrow(
    expect.objectContaining({ code: "invalid-request", problem: expect.stringMatching(problem) }),
  );
});

test("a folded reply is a message for the history: its text, then its calls", async () => {
  const end = { reason: "tool-calls", usage: usage(1), spend: usage(2) };
  const announcement = { type: "tool-start", id: "a", name: "read" };
  const events = [thinks("Hm"), says("One"), announcement, toolCall("a"), says("Two"), { type: "end", ...end }];
  expect(await fold(events)).toEqual({ ...end, text: "OneTwo", message: assistant(text("OneTwo"), toolCall("a")) });
  expect((await fold([{ type: "end", reason: "stop" }])).message).toEqual(assistant());
});

test("folding rejects a step that failed or broke off", async () => {
  const failure = fails("stalled");
  await expect(fold([says("Half"), failure])).rejects.toBe(failure.error);
  await expect(fold([says("Half")])).rejects.toMatchObject({ code: "bug" });
});

test("an error's message is its problem, the specific cause and a remedy", () => {
  const { problem, remedy, message } = new BridgeError("stalled");
  expect(message).toBe(`${problem}. ${remedy}`);
  expect(new BridgeError("stalled", "It broke. Badly.. \n").message).toBe(`${problem}: It broke. Badly. ${remedy}`);
  expect(new BridgeError("stalled", undefined, { remedy: "Wait." }).message).toBe(`${problem}. Wait.`);
});

test("hosts are told to retry what may pass by itself", () => {
  const retryable = [
    "rate-limited",
    "service-failed",
    "connection-lost",
    "stalled",
    "engine-stopped",
    "cli-stopped",
    "agent-lost",
  ];
  const lasting = ["not-signed-in", "key-rejected", "quota-spent", "context-overflow", "native-tool", "closed"];
  expect([...retryable, ...lasting].filter((code) => new BridgeError(code).retryable)).toEqual(retryable);
});
