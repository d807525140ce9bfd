// A briefing is what a model is told beside the conversation: the instructions, and the tools with their definitions.
//
// Cursor's model reads these only in an agent's first turn. So the agent's rule stays as it was then, each checkpoint
// records which briefing its model knows, and a step sends the difference as a note with its message.
import { diffArrays } from "diff/lib/diff/array.js";
import type { Constraints, ResolvedRequest, RuleSource } from "../contract/ports.ts";
import { type ConversationRecord, shortDigestOf, type Traits, UNKNOWN_BRIEFING } from "../contract/records.ts";
import type { Tool } from "../contract/step.ts";

/** Beyond this many changed lines, finding the difference takes long and saves little. */
const MAX_CHANGED_LINES = 500;
const CONTEXT_LENGTH = 80;

type Content = RuleSource & Pick<Constraints, "advice">;
/** Reads one of an agent's kept texts by its digest. */
export type ReadText = (digest: string) => string | undefined;

export class Briefing {
  /** The digests of its two texts. The tools are apart, since they are large and change at other times. */
  readonly id: string;
  readonly content: Content;
  readonly #texts: Map<string, string>;

  constructor(
    { instructions, tools = [], workspace, cursorTools, webSearch }: ResolvedRequest,
    { advice }: Constraints,
  ) {
    const words = {
      instructions: instructions || undefined,
      workspace,
      cursorTools,
      webSearch: webSearch || undefined,
      advice,
    };
    const texts = [JSON.stringify(words), JSON.stringify(tools)];
    this.content = { ...words, tools };
    this.#texts = new Map(texts.map((text) => [shortDigestOf(text), text]));
    this.id = [...this.#texts.keys()].join(".");
  }

  /** Reads this briefing's own texts without a look at the disk. */
  or(read: ReadText): ReadText {
    return (digest) => this.#texts.get(digest) ?? read(digest);
  }

  /** What a model must be told that knows any one of these briefings. Empty if there is nothing. */
  notesFor(known: string[], read: ReadText): string[] {
    const notes = known.flatMap((id) =>
      id === this.id ? [] : describeChange(readBriefing(id, this.or(read)), this.content),
    );
    return [...new Set(notes)];
  }

  /** True if most words of the instructions are gone. A model would go on heeding its rule over so large a note. */
  replaces(known: string[], read: ReadText): boolean {
    const latest = known.at(-1) ?? this.id;
    const before = latest === this.id ? [] : wordsOf(readBriefing(latest, this.or(read))?.instructions);
    const now = new Set(before.length > 0 ? wordsOf(this.content.instructions) : []);
    return before.filter((word) => !now.has(word)).length > before.length / 2;
  }
}

/** The briefings of which an agent's model knows one, if it has all that it was sent. */
export function knownBy(record: ConversationRecord): string[] {
  return (record.state === "idle" ? record : (record.turn.deliveries.at(-1) ?? record.turn)).known;
}

export const textsOf = (id: string): string[] => id.split(".").filter(Boolean);

/** Undefined if no copy was kept. */
export function readBriefing(id: string | undefined, read: ReadText): Content | undefined {
  const [words, tools] = textsOf(id ?? "").map(read);
  return words && tools ? { ...(JSON.parse(words) as Content), tools: JSON.parse(tools) as Tool[] } : undefined;
}

/** Numbers are left out, since they are mostly clocks and counters. */
function wordsOf(text = ""): string[] {
  return text.match(/\p{L}+/gu) ?? [];
}

function describeChange(before: Content | undefined, now: Content): string[] {
  if (!before) {
    const isPlain = !now.instructions && now.tools.length === 0 && !now.cursorTools;
    const lead = "These are your instructions and tools from now on, in place of any that you were given earlier.";
    return isPlain ? [] : [[lead, now.instructions, now.advice, ...now.tools.map(define)].filter(Boolean).join("\n\n")];
  }
  const earlier = new Map(before.tools.map((tool) => [tool.name, tool]));
  const names = new Set(now.tools.map(({ name }) => name));
  const gone = [...earlier.keys()].filter((name) => !names.has(name));
  return [
    describeText("your instructions", before.instructions, now.instructions),
    describeText("what you were told about the project and your tools", before.advice, now.advice),
    gone.length > 0 ? `You can no longer call these tools: ${gone.join(", ")}.` : "",
    ...now.tools.map((tool) => describeTool(earlier.get(tool.name), tool)),
  ].filter(Boolean);
}

function define({ name, description, inputSchema }: Tool): string {
  return [`## ${name}`, description, JSON.stringify(inputSchema)].filter(Boolean).join("\n");
}

function describeTool(before: Tool | undefined, now: Tool): string {
  if (!before) return `You now have this tool too, which is called like the others:\n${define(now)}`;
  const schema = JSON.stringify(now.inputSchema);
  return [
    describeText(`the description of the tool ${now.name}`, before.description, now.description),
    schema !== JSON.stringify(before.inputSchema) && `The input schema of the tool ${now.name} is now:\n${schema}`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** The model has the line, and needs only enough of it to tell which one is meant. */
function shorten(line: string): string {
  return line.length > 2 * CONTEXT_LENGTH
    ? `${line.slice(0, CONTEXT_LENGTH)} … ${line.slice(-CONTEXT_LENGTH / 2)}`.toWellFormed()
    : line;
}

/** The changed lines with their place, or the whole new text if that is shorter. */
function describeText(what: string, before = "", now = ""): string {
  if (before === now) return "";
  if (!now.trim()) return `Disregard ${what}: none of it applies any longer.`;
  const whole = `This takes the place of ${what}, from now on:\n${now}`;
  const linesOf = (text: string): string[] => text.split(/\r?\n/).filter((line) => line.trim());
  const hunks = diffArrays(linesOf(before), linesOf(now), { maxEditLength: MAX_CHANGED_LINES });
  if (!hunks) return whole;
  const changes = hunks.flatMap(({ added, removed, value }, index) => {
    if (removed) return ["These lines no longer apply:", ...value.map(shorten)];
    if (!added) return [];
    const above = hunks
      .slice(0, index)
      .findLast((hunk) => !hunk.removed)
      ?.value.at(-1);
    const place =
      above === undefined ? "at the start" : `after ${JSON.stringify(above.slice(0, CONTEXT_LENGTH).toWellFormed())}`;
    return [`These lines are new, ${place}, and apply from now on:`, ...value];
  });
  const note = changes.length > 0 ? [`There is a change in ${what}.`, ...changes].join("\n") : "";
  return note.length < whole.length ? note : whole;
}

/** A compaction keeps the rule, and may drop any note of ours. So the model may know any briefing of this turn. */
export function afterCompaction(
  { rule = UNKNOWN_BRIEFING }: Pick<Traits, "rule">,
  told: { known: string[] }[],
): string[] {
  const known = [rule, ...told.flatMap((each) => each.known)];
  // The latest stays last.
  return known.filter((id, index) => known.lastIndexOf(id) === index);
}
