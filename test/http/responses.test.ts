import { expect, test } from "vitest";
import { textUnder } from "../delegation/support.ts";
import { PNG, ruleOf } from "../support/world.ts";
import { openAi } from "./clients.ts";
import { checkReplyTypes } from "./reply-types.ts";
import { eventsIn, launchForTest, ROUTES, useServer } from "./server.ts";

const server = useServer();
checkReplyTypes();
const RESPONSES = "/v1/responses";
const model = "composer-2.5";
const user = (content) => ({ role: "user", content });
const send = (path, text, more) => server.post(path, ROUTES[path](text, more));
const api = () => openAi(server.url).responses;
const create = (body) => api().create({ model, ...body });

test("events are numbered, and every item is opened, filled and closed", async () => {
  const more = { stream: true, tools: [{ type: "function", name: "read" }] };
  const events = eventsIn(await (await send(RESPONSES, "THINK 1\nTEXT Hi\nCALL read {}", more)).text());
  const item = (...inner) => ["output_item.added", ...inner, "output_item.done"];
  const part = (name, text) => item(`${name}.added`, `${text}.delta`, `${text}.done`, `${name}.done`);
  expect(events.map(({ type }) => type.replace("response.", ""))).toEqual([
    "created",
    "in_progress",
    ...part("reasoning_summary_part", "reasoning_summary_text"),
    ...part("content_part", "output_text"),
    ...item("function_call_arguments.delta", "function_call_arguments.done"),
    "completed",
  ]);
  expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
  const done = events.filter(({ type }) => type === "response.output_item.done");
  expect(done.map((event) => [event.output_index, event.item])).toEqual([...events.at(-1).response.output.entries()]);
});

test("earlier responses and items can be referred to, and a fork does not see its sibling", async () => {
  const first = await create({ input: "TEXT Root" });
  const second = await create({ input: "TEXT Left", previous_response_id: first.id });
  const references = [first, second].map(({ output }) => ({ type: "item_reference", id: output[0].id }));
  await create({ input: [user("TEXT Root"), references[0], user("TEXT Left"), references[1], user("On")] });
  await create({ input: "Right", previous_response_id: first.id });

  expect(server.actions()).toEqual(["start", "follow-up", "follow-up", "rewind"]);
  expect(server.runs()[3].prompt).toBe("Right");
  expect(JSON.stringify(server.runs()[3].history)).toContain("Root");
  expect(JSON.stringify(server.runs()[3].history)).not.toContain("Left");

  // Instructions hold for one response only, so the model either never reads them or reads that they are withdrawn.
  const dutch = await create({ input: "TEXT Ja", instructions: "Speak Dutch." });
  await create({ input: "Next", previous_response_id: dutch.id });
  expect(server.runs().at(-1).view.text.split("Dutch").length).not.toBe(2);
});

test("a response that was not stored cannot be continued", async () => {
  const { id } = await create({ input: "Hi", store: false });
  const error = { status: 400, code: "previous_response_not_found", param: "previous_response_id" };
  await expect(create({ input: "More", previous_response_id: id })).rejects.toMatchObject(error);
});

test("namespaced and freeform tools go out and come back in their own form", async () => {
  const patch = {
    type: "custom",
    name: "patch",
    format: { type: "grammar", syntax: "lark", definition: "start: X" },
  };
  const files = { type: "namespace", name: "files", description: "", tools: [{ type: "function", name: "read" }] };
  const tools = [{ type: "namespace", name: "functions", description: "", tools: [patch] }, files];
  const input = [
    { type: "additional_tools", role: "developer", tools },
    user('CALL patch {"input":"a\\nb"}\nCALL files__read {}'),
  ];
  const { output } = await openAi(server.url).responses.stream({ model, input }).finalResponse();
  expect(output).toMatchObject([
    { type: "custom_tool_call", namespace: "functions", name: "patch", input: "a\nb" },
    { type: "function_call", namespace: "files", name: "read", arguments: "{}" },
  ]);
  const image = [{ type: "input_image", image_url: `data:image/png;base64,${PNG}` }];
  const results = output.map(({ type, call_id }, at) => ({
    type: `${type}_output`,
    call_id,
    output: at ? image : "Done",
  }));
  expect((await create({ input: [...input, ...output, ...results] })).output_text).toContain("patch returned: Done");

  const [run, ...others] = server.runs();
  expect([run.toolCalls[1].result.images.length, others]).toEqual([1, []]);
  expect(ruleOf(run)).toContain("lark grammar:\nstart: X");
});

test("a response has every field that Open Responses requires", async () => {
  const tools = [{ type: "function", name: "read" }];
  expect(await create({ input: "Hi", tools, temperature: 0.2, prompt_cache_key: "key" })).toMatchObject({
    completed_at: expect.any(Number),
    tools: [{ name: "read", description: null, parameters: null, strict: null }],
    reasoning: { effort: null, summary: null },
    truncation: "disabled",
    temperature: 0.2,
    top_p: 1,
    presence_penalty: 0,
    frequency_penalty: 0,
    top_logprobs: 0,
    max_tool_calls: null,
    background: false,
    service_tier: "default",
    safety_identifier: null,
    prompt_cache_key: "key",
  });
});

test("a stored response can be retrieved until it is deleted, and tokens are counted without a run", async () => {
  const response = await create({ input: "TEXT Kept" });
  expect(await api().retrieve(response.id)).toEqual(response);
  await api().delete(response.id);
  await expect(api().retrieve(response.id)).rejects.toMatchObject({ status: 404 });
  await expect(api().delete(response.id)).rejects.toMatchObject({ status: 404 });
  expect(await api().inputTokens.count({ model, input: "a".repeat(400) })).toMatchObject({ input_tokens: 100 });
  expect(server.runs()).toHaveLength(1);
});

test("deleting a response takes its text off the disk, from a parked run and from later responses too", async () => {
  const isStored = (text) => textUnder(server.world.state).includes(text);
  const tools = [{ type: "function", name: "read" }];
  const first = await create({ input: "CALL read {}\nCALL read {}\nTEXT Next\nCALL read {}", tools });
  const results = first.output.map(({ call_id }) => ({ type: "function_call_output", call_id, output: "secret-a" }));
  const parked = await create({ previous_response_id: first.id, input: results, tools });
  await create({ input: "secret-other" });
  await expect.poll(() => isStored("secret-a")).toBe(true);
  await api().delete(parked.id);
  expect([isStored("secret-a"), isStored("secret-other")]).toEqual([false, true]);

  const opening = await create({ input: "secret-b" });
  const later = await create({ previous_response_id: opening.id, input: "Stays" });
  const branch = await create({ previous_response_id: opening.id, input: "Branch" });
  await api().delete(opening.id);
  const last = await create({ previous_response_id: later.id, input: "secret-c" });
  expect([isStored("secret-b"), server.runs().at(-1).view.text]).toEqual([false, expect.stringContaining("Stays")]);
  expect((await api().retrieve(branch.id)).id).toBe(branch.id);

  const restarted = await launchForTest(server.world);
  await openAi(restarted.url).responses.delete(last.id);
  expect(isStored("secret-c")).toBe(false);
});

const PLANS = [
  { role: "system", content: "Speak Dutch." },
  user("We launch on Tuesday."),
  { role: "assistant", content: "Ja." },
];

test("the compact route gives an item that stands for the history and its system messages", async () => {
  server.play((run) => (run.thinking("Hm"), run.text("Launch: Tuesday.")));
  const { output } = await api().compact({ model, input: PLANS });
  expect(output).toMatchObject([{ type: "compaction" }]);
  await create({ input: [...output, user("When?")] });

  const [summary, next] = server.runs();
  expect(summary.prompt).toMatch(/We launch on Tuesday.*Write a summary/s);
  expect(next.prompt).toBe("Summary of the conversation so far:\nLaunch: Tuesday.\n\nWhen?");
  expect(ruleOf(next)).toContain("Speak Dutch.");
});

test("a compaction trigger streams one item, also when the history has outgrown the window", async () => {
  server.play((run) =>
    server.runs().length === 1 ? run.fail("invalid_argument", "input too long") : run.text("Short."),
  );
  const input = [...PLANS, user("More."), { type: "compaction_trigger" }];
  const { id, output } = await api()
    .stream({ model, input, tools: [{ type: "function", name: "read" }] })
    .finalResponse();
  expect(output).toMatchObject([{ type: "compaction" }]);
  await create({ input: "When?", previous_response_id: id });
  expect(server.runs().map(({ tools }) => tools.length)).toEqual([0, 0, 0]);
  expect(server.runs()[2].prompt).toBe("Summary of the conversation so far:\nShort.\n\nWhen?");
});

test("an empty summary is a failure", async () => {
  server.play(() => {});
  await expect(api().compact({ model, input: "Sum up nothing" })).rejects.toMatchObject({ code: "reply-rejected" });
});

test("a compaction item of version 1, as clients have stored it, still opens", async () => {
  const encrypted_content =
    "anycursor.eyJ2ZXJzaW9uIjoxLCJzdW1tYXJ5IjoiTGF1bmNoOiBUdWVzZGF5LiIsImluc3RydWN0aW9ucyI6IlNwZWFrIER1dGNoLiJ9";
  await create({ input: [{ type: "compaction", encrypted_content }, user("Stored?")] });
  expect(server.runs()[0].prompt).toContain("Launch: Tuesday.");
  expect(ruleOf(server.runs()[0])).toContain("Speak Dutch.");
});
