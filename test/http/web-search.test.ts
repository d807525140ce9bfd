import { expect, test } from "vitest";
import { anthropic, openAi } from "./clients.ts";
import { checkReplyTypes } from "./reply-types.ts";
import { ROUTES, useServer } from "./server.ts";

const server = useServer();
checkReplyTypes();
const model = "composer-2.5";
const messages = [{ role: "user", content: "What is new?" }];
const SOURCES = ["a", "b"].map((name) => ({ title: `Page ${name}`, url: `https://${name}.test/page` }));
/** It is long enough to prove whose conversation it is. */
const ANSWER = `See ${SOURCES[0].url}. That page has all the news of this week, in some detail.`;
const CITATION = { ...SOURCES[0], start_index: 4, end_index: 4 + SOURCES[0].url.length };
const ANTHROPIC_TOOL = { type: "web_search_20250305", name: "web_search" };

const searching = () =>
  server.play(async (run) => run.text((await run.own.webSearch("news", SOURCES)) ? ANSWER : "Not allowed"));

test.each([false, true])("Messages gives a forced search, then the text (streaming: %s)", async (stream) => {
  searching();
  const messages = [{ role: "user", content: `What is new? (${stream})` }];
  const tools = [{ ...ANTHROPIC_TOOL, allowed_domains: [], max_uses: 8 }];
  const body = { model, max_tokens: 100, messages, tools, tool_choice: { type: "tool", name: "web_search" } };
  const api = anthropic(server.url).messages;
  const { content, usage, stop_reason } = await (stream ? api.stream(body).finalMessage() : api.create(body));
  expect(content).toMatchObject([
    { type: "server_tool_use", name: "web_search", input: { query: "news" } },
    { type: "web_search_tool_result", tool_use_id: content[0].id, content: SOURCES },
    { type: "text", text: ANSWER },
  ]);
  expect([usage.server_tool_use.web_search_requests, stop_reason]).toEqual([1, "end_turn"]);
  expect(server.runs()[0].prompt).toMatch(
    /next reply only:\nSearch the web at most 8 times.\nYou must search the web\.$/,
  );

  const history = [...messages, { role: "assistant", content }, { role: "user", content: "Thanks" }];
  await api.create({ ...body, messages: history, tools: [ANTHROPIC_TOOL], tool_choice: undefined });
  expect(server.runs()[1].prompt).toBe("Thanks");
});

test.each([false, true])("Responses gives the search and cites the text (streaming: %s)", async (stream) => {
  searching();
  const body = { model, input: messages, tools: [{ type: "web_search" }] };
  const api = openAi(server.url).responses;
  const { output } = await (stream ? api.stream(body).finalResponse() : api.create(body));
  expect(output).toMatchObject([
    { type: "message", content: [{ text: ANSWER, annotations: [{ type: "url_citation", ...CITATION }] }] },
    {
      type: "web_search_call",
      status: "completed",
      action: { query: "news", sources: SOURCES.map(({ url }) => ({ url })) },
    },
  ]);
  await api.create({ ...body, input: [...messages, ...output, { role: "user", content: "Thanks" }] });
  expect(server.runs()[1].prompt).toBe("Thanks");
});

test.each([false, true])("Chat Completions gives the sources as annotations (streaming: %s)", async (stream) => {
  searching();
  const body = { model, messages, web_search_options: {} };
  const api = openAi(server.url).chat.completions;
  const { choices } = await (stream ? api.stream(body).finalChatCompletion() : api.create(body));
  expect(choices[0].message).toMatchObject({
    content: ANSWER,
    annotations: [{ url_citation: CITATION }, { url_citation: SOURCES[1] }],
  });
});

test.each([
  ["/v1/chat/completions", {}],
  ["/v1/responses", { tools: [{ type: "function", name: "web_search" }] }],
  ["/v1/responses", { tools: [{ type: "web_search" }], tool_choice: "none" }],
  ["/v1/messages", { tools: [{ type: "web_fetch_20250910", name: "web_fetch" }] }],
])("%s with %j does not let Cursor search", async (path, more) => {
  searching();
  expect(await (await server.post(path, ROUTES[path]("Search", more))).text()).toContain('"Not allowed"');
});

test.each([
  ["/v1/responses", { type: "web_search", filters: { allowed_domains: ["a.test"] } }],
  ["/v1/messages", { ...ANTHROPIC_TOOL, blocked_domains: ["b.test"] }],
])("%s refuses %j before any run", async (path, tool) => {
  const response = await server.post(path, ROUTES[path]("Search", { tools: [tool] }));
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining("domains")]);
  expect(server.runs()).toEqual([]);
});

test("an answer from memory is not passed off as a search that was required", async () => {
  server.play((run) => run.text("From memory."));
  const more = { tools: [{ type: "web_search" }], tool_choice: { type: "web_search" } };
  const response = await server.post("/v1/responses", ROUTES["/v1/responses"]("Look it up", more));
  expect([response.status, (await response.json()).error.code]).toEqual([502, "reply-rejected"]);
});
