import type { Job, ReplyRules } from "../contract.ts";
import { HttpError } from "../errors.ts";
import { parseBody, textPart } from "../fields.ts";
import { checkTools } from "../instruct.ts";
import type { ResponseStore } from "../response-store.ts";
import { type Entry, toHistory } from "../to-history.ts";
import { type Item, type ResponsesBody, responsesBody } from "./schema.ts";
import { type CarriedTool, flatName, TOOL_SEARCH, toToolChoice, toTools } from "./to-tools.ts";

export interface ResponsesJob extends Job {
  /** The whole conversation, with what was referred to by id filled in. */
  items: Item[];
  /** By the name that Cursor knows. */
  tools: Map<string, CarriedTool>;
  store: boolean;
  /** The options that a response repeats. */
  echo: object;
}

type Earlier = Pick<ResponseStore, "conversation" | "item">;

export function toResponsesJob(json: unknown, earlier: Earlier): ResponsesJob {
  const [body, unknownOptions] = parseBody(responsesBody, json);
  const items = resolveItems(body, earlier);
  const added = items.flatMap((item) => ("tools" in item ? item.tools : []));
  const declared = [...added, ...(body.tools ?? [])];
  // A tool may be loaded again and again, but not declared twice.
  checkTools(plain(toTools(body.tools ?? [])), {});
  const tools = new Map(toTools(declared).map((carried) => [carried.tool.name, carried]));
  const format = body.text?.format ?? { type: "text" };
  const rules: ReplyRules = {
    maxTokens: body.max_output_tokens ?? undefined,
    json: format.type === "text" ? undefined : { schema: format.type === "json_schema" ? format.schema : undefined },
    toolChoice: toToolChoice(body),
    oneCallAtATime: body.parallel_tool_calls === false,
  };
  const offered = plain([...tools.values()]);
  checkTools(offered, rules);

  const instructions: Entry[] = body.instructions ? [{ role: "system", content: [textPart(body.instructions)] }] : [];
  const history = toHistory([...instructions, ...items.flatMap(toEntries)], "input");
  const efforts = [body, ...items].map((source) => ("reasoning" in source ? source.reasoning?.effort : undefined));
  return {
    request: { ...history, model: body.model, tools: offered, thinking: efforts.findLast(Boolean) ?? undefined },
    rules,
    stream: body.stream ?? false,
    leftOut: [
      ...unknownOptions,
      ...declared.flatMap((tool) => (tool.type === "hosted" ? `the tool ${tool.kind}` : [])),
    ],
    items,
    tools,
    store: body.store ?? true,
    echo: toEcho(body, json as Record<string, unknown>),
  };
}

function plain(carried: CarriedTool[]): CarriedTool["tool"][] {
  return carried.map(({ tool }) => tool);
}

function resolveItems({ previous_response_id: previous, input }: ResponsesBody, earlier: Earlier): Item[] {
  const before = previous ? (earlier.conversation(previous) ?? forgotten("previous_response_id")) : [];
  const added = input.map((item, index) =>
    item.type === "item_reference" ? (earlier.item(item.id) ?? forgotten(`input[${index}].id`)) : item,
  );
  return [...before, ...added];
}

function forgotten(field: string): never {
  const problem = "This id is not known. The server keeps only its latest stored responses, until it stops.";
  throw new HttpError("unknown-response", `${field}: ${problem} Send the whole history as input.`, { field });
}

function toEntries(item: Item): Entry[] {
  const call = (id: string, name: string, input: unknown): Entry[] => [
    { role: "assistant", content: [{ type: "tool-call", id, name, input }] },
  ];
  switch (item.type) {
    case "message": {
      const { role, content } = item;
      if (role === "assistant") return [{ role, content: content.filter((part) => part.type === "text") }];
      return [{ role: role === "user" ? role : "system", content }];
    }
    case "agent_message":
      return [{ role: "user", content: item.content }];
    case "function_call":
      // Past arguments are only ever restated as text, so they stay as they came, even if cut off.
      return call(item.call_id, flatName(item), item.arguments);
    case "custom_tool_call":
      return call(item.call_id, flatName(item), { input: item.input });
    case "tool_search_call":
      return item.call_id ? call(item.call_id, TOOL_SEARCH, item.arguments) : [];
    case "function_call_output":
    case "custom_tool_call_output":
      return [{ role: "tool", callId: item.call_id, content: item.output }];
    case "tool_search_output": {
      if (!item.call_id) return [];
      const names = toTools(item.tools).map(({ tool }) => tool.name);
      const content = [textPart(`Tools found: ${names.join(", ") || "none"}`)];
      return [{ role: "tool", callId: item.call_id, content }];
    }
    default:
      return [];
  }
}

function toEcho(body: ResponsesBody, sent: Record<string, unknown>): object {
  return {
    model: body.model,
    instructions: body.instructions ?? null,
    previous_response_id: body.previous_response_id ?? null,
    store: body.store ?? true,
    tools: sent.tools ?? [],
    tool_choice: sent.tool_choice ?? "auto",
    parallel_tool_calls: body.parallel_tool_calls ?? true,
    text: { format: body.text?.format ?? { type: "text" } },
    max_output_tokens: body.max_output_tokens ?? null,
    reasoning: sent.reasoning ?? null,
    metadata: body.metadata ?? {},
    temperature: null,
    top_p: null,
  };
}
