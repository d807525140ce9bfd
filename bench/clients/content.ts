// What a client's requests give a model to read, in any of the three protocols. It is the floor of the figures in bytes.
interface Definition {
  name?: string;
  description?: string;
  input_schema?: object;
  parameters?: object;
  format?: object;
  function?: Definition;
  /** A namespace's. */
  tools?: Definition[];
  defer_loading?: boolean;
}

/** A message, or a part of one. */
interface Item {
  type?: string;
  role?: string;
  text?: string;
  content?: Content;
  output?: Content;
  /** What a tool search has loaded, in Claude Code and in Codex. */
  tool_name?: string;
  tools?: Definition[];
}

type Content = string | Item[] | null;

export interface Body {
  system?: Content;
  instructions?: string;
  messages?: Item[];
  input?: Item[];
  tools?: Definition[];
}

/**
 * The bytes of the instructions, tools, messages and results, each counted when it first comes up. The model's own words
 * do not count, and nor does a deferred tool until it is loaded.
 */
export function countNewContent(bodies: Body[]): number {
  // A piece is known by its place too, since a client may well say the same thing twice.
  const pieces = new Map<string, string>();
  const note = (place: string, text: string): void => void pieces.set(`${place} ${text}`, text);
  function noteTool({ function: inner, ...outer }: Definition): void {
    const { name = "", description = "", input_schema, parameters, format, tools = [] } = inner ?? outer;
    note("tool", name + description + (JSON.stringify(input_schema ?? parameters ?? format) ?? ""));
    tools.forEach(noteTool);
  }
  for (const { system, instructions, messages, input, tools = [] } of bodies) {
    const textsIn = (content: Content = null): string[] =>
      typeof content === "string" ? [content] : (content ?? []).flatMap(textsOf);
    const textsOf = (item: Item): string[] => {
      (item.tools ?? tools.filter(({ name }) => name !== undefined && name === item.tool_name)).forEach(noteTool);
      if (item.role === "assistant" || item.type === "reasoning") return [];
      return item.text === undefined ? textsIn(item.content ?? item.output) : [item.text];
    };
    for (const line of textsIn(system ?? instructions).flatMap((text) => text.split(/(?<=\n)/))) note("system", line);
    tools.filter((tool) => !tool.defer_loading).forEach(noteTool);
    (messages ?? input ?? []).forEach((item, at) => textsOf(item).forEach((text) => note(String(at), text)));
  }
  return Buffer.byteLength([...pieces.values()].join(""));
}
