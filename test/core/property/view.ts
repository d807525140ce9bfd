// What a model makes of the messages that it reads: a rule that was written in the first turn, and all that came since.
import { tokensIn } from "./tokens.ts";

/** Each line of the instructions has a `g` token, and each tool's description a `d` token. */
const isBriefing = (token) => /^<[gd]/.test(token);

/** `inputs` are the tokens of a message's images and calls. */
export const tokensOfView = (messages) => messages.flatMap(({ text, inputs = [] }) => [...tokensIn(text), ...inputs]);

export function firstMessage({ instructions = "", tools }) {
  const definitions = tools.map(({ name, description }) => `## ${name}\n${description}`);
  return { role: "rule", text: [instructions, ...definitions].join("\n") };
}

/** Cursor's summary keeps the conversation's facts and the latest message, and may lose any note on the instructions. */
export function compact(messages) {
  const latest = messages.findLast(({ role }) => role === "user");
  const facts = tokensOfView(messages.slice(1).filter((each) => each !== latest)).filter((token) => !isBriefing(token));
  return [messages[0], { role: "user", text: facts.join(" "), isSummary: true }, ...(latest ? [latest] : [])];
}

/** The instructions' lines and the tools' descriptions that are in force, once every note has been heeded in its turn. */
export function briefingOf(messages) {
  const lines = new Set();
  const tools = new Map();
  for (const { text } of messages) {
    let [tool, isWithdrawn] = [undefined, false];
    for (const line of text.split("\n")) {
      if (/in place of any that you were given/.test(line)) tools.clear();
      if (/in place of any that you were given|the place of your instructions/.test(line)) lines.clear();
      for (const name of /no longer call these tools: (.*)\./.exec(line)?.[1].split(", ") ?? []) tools.delete(name);
      tool = /^## (\w+)|description of the tool (\w+)/.exec(line)?.slice(1).find(Boolean) ?? tool;
      // A heading may quote a line to say where the change is.
      const isHeading = /no longer apply:$|from now on:$/.test(line);
      if (isHeading) isWithdrawn = line.endsWith("no longer apply:");
      for (const token of isHeading ? [] : tokensIn(line).filter(isBriefing)) {
        if (token.startsWith("<d")) tools.set(tool, token);
        else if (isWithdrawn) lines.delete(token);
        else lines.add(token);
      }
    }
  }
  tools.delete("anycursor_read_more");
  return [...lines, ...tools.values()].toSorted((a, b) => a.localeCompare(b));
}
