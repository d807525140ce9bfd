// The default script: carries out the commands found in the prompt, one per line, in order.
//   SAY <n> [gap ms]   THINK <n>   TEXT <words>   SLEEP <ms>   HISTORY   TOOLS
//   CALL <tool> <json>             (adjacent CALL lines form one parallel batch)
//   READALL <tool> <json>          (one call, then every further page of its result)
//   NATIVE shell <cmd> | NATIVE read <path> | NATIVE write <path> <text>
//   OWN shell <cmd> | OWN read <path> | OWN write <path> <text>   (NATIVE, and reported as Cursor's own tool)
//   OWN search <query> | OWN switch <mode>                        (only if the run offers that tool)
//   FAIL <connect code> [message]  REFUSE <title>   OVERLOAD   DROP   STALL
// Text up to the last closing record tag is restated history, and its commands have been carried out before.
import type { NativeKind } from "./native.ts";
import { describeWhole } from "./paging.ts";
import type { Run } from "./run.ts";
import type { ToolArgs, ToolCall } from "./tools.ts";

const COMMAND =
  /\b(SAY|THINK|TEXT|SLEEP|HISTORY|TOOLS|CALL|READALL|NATIVE|OWN|FAIL|REFUSE|OVERLOAD|DROP|STALL)\b[ \t]*(.*)/g;
const END_OF_RECORD = /^<\/record-\w+>$/m;
const NATIVE_KINDS: NativeKind[] = [
  "shell",
  "shellStream",
  "backgroundShell",
  "write",
  "delete",
  "read",
  "ls",
  "grep",
  "fetch",
  "context",
  "mcpState",
];

function splitWord(text: string): [string, string] {
  const [, first = "", rest = ""] = /^(\S*)\s*(.*)$/.exec(text.trim()) ?? [];
  return [first, rest];
}

const words = (stem: string, count: string) =>
  Array.from({ length: Number.parseInt(count) || 1 }, (_, index) => `${stem}${index} `);

/** The longest JSON object at the start of `text`. Some hosts quote the prompt, so escaped JSON is tried too. */
function leadingJson(text: string): ToolArgs {
  for (const candidate of [text, text.replaceAll('\\"', '"')]) {
    for (let end = candidate.lastIndexOf("}"); end > 0; end = candidate.lastIndexOf("}", end - 1)) {
      try {
        return JSON.parse(candidate.slice(0, end + 1));
      } catch {
        continue;
      }
    }
  }
  return {};
}

const COMMANDS: Record<string, (run: Run, rest: string) => void | Promise<void>> = {
  async SAY(run, rest) {
    const [count, gap] = splitWord(rest);
    for (const word of words("word", count)) {
      run.text(word);
      if (Number.parseInt(gap)) await run.sleep(Number.parseInt(gap));
    }
  },
  THINK: (run, rest) => run.thinking(...words("thought", rest)),
  TEXT: (run, rest) => run.text(rest),
  SLEEP: (run, rest) => run.sleep(Number.parseInt(rest)),
  HISTORY: (run) => run.text(JSON.stringify(run.history)),
  TOOLS: (run) => run.text(run.view.tools.join(",")),
  async READALL(run, rest) {
    const [tool, json] = splitWord(rest);
    run.text(describeWhole(tool, await run.readAll(tool, leadingJson(json))));
  },
  async NATIVE(run, rest) {
    const [name, argument] = splitWord(rest);
    const [path, text] = splitWord(argument);
    const kind = NATIVE_KINDS.find((candidate) => candidate === name);
    if (!kind) throw new Error(`no native request named ${name}`);
    run.text(JSON.stringify(await run.native(kind, /shell/i.test(kind) ? { command: argument } : { path, text })));
  },
  async OWN(run, rest) {
    const [name, argument] = splitWord(rest);
    const [path, text] = splitWord(argument);
    if (name === "shell") await run.own.shell(argument);
    else if (name === "read") await run.own.read(path);
    else if (name === "write") await run.own.write(path, `${text}\n`);
    else if (name === "search") await run.own.webSearch(argument);
    else if (name === "switch") await run.own.switchMode(argument);
    else throw new Error(`no own tool named ${name}`);
  },
  FAIL(run, rest) {
    const [code, message] = splitWord(rest);
    run.fail(code.replace(/\W/g, ""), message || undefined);
  },
  REFUSE: (run, rest) => run.refuse(rest),
  OVERLOAD: (run) => run.overload(),
  DROP: (run) => run.drop(),
  STALL: (run) => run.stall(),
};

export async function promptScript(run: Run): Promise<void> {
  if (run.action === "summarize") return run.summarize(`Summary of ${run.history.length} messages.`);
  if (run.action === "resume") return run.text("Resumed.");
  const latest = run.prompt.split(END_OF_RECORD).at(-1) ?? "";
  const commands = [...latest.matchAll(COMMAND)];
  if (commands.length === 0) return run.text("Hello from the stand-in.");
  let batch: ToolCall[] = [];
  for (const [index, [, name = "", rest = ""]] of commands.entries()) {
    if (name !== "CALL") {
      await COMMANDS[name]?.(run, rest);
      continue;
    }
    const [tool, json] = splitWord(rest);
    batch.push({ name: tool, args: leadingJson(json) });
    if (commands[index + 1]?.[1] === "CALL") continue;
    for (const [at, result] of (await run.callTools(batch)).entries()) {
      run.text(`[${batch[at]?.name} ${result.isError ? "failed" : "returned"}: ${result.text}]`);
    }
    for (const steer of run.takeSteers()) run.text(`[steered: ${steer}]`);
    batch = [];
  }
}
