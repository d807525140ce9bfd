// What a scene is made of, and the prompts and the project that all scenes share.
// The prompts suit a real model as well as the stand-in. No awaited text is in a prompt, so an echo satisfies nothing.

/** The target waits until its screen is so, and the controller checks the same in the picture. */
export interface Expectation {
  shows: RegExp[];
  hides?: RegExp[];
}

export interface Step extends Expectation {
  caption: string;
  keys?: string;
  /** Text to paste. Enter follows once the screen shows it, since some programs drop an Enter that comes with a paste. */
  enters?: string;
  /** A file to make in the project, before anything is typed. */
  creates?: string;
  /** The step lasts until wait.mjs or gate.mjs is running, which no screen shows. That must then end with the scene. */
  startsCommand?: true;
  /** The step lasts until the stand-in has been sent the entered text, which no screen shows. */
  startsRun?: true;
}

export interface Scene {
  name: string;
  host: "opencode" | "opencode-1" | "pi" | "claude" | "codex";
  tools: "host" | "cursor";
  steps: Step[];
  /** The model that the steps choose in the picker, if they do. */
  picks?: string;
  /**
   * Every run that the stand-in must have seen, titles aside. Each is named by the prompts that it was sent, so a run
   * that was sent the history again has a name such as "tool+long". A turn that was interrupted after some output is
   * restated with the next, since Cursor may not have kept it.
   */
  runs: string[];
}

const answerWith = (word: string): string => `Answer with only the word '${word}' in capitals.`;

export const PROMPTS = {
  tool: "Run `node sum.mjs` once. Tell me what it printed, and end with the word 'finished' in capitals.",
  long: "Without tools, count from 1 to 2000, with the word 'item' before each number.",
  cards:
    "Look at notes.txt and change its word 'draft' to 'final'. Then run sum.mjs with Node, once. " +
    "End with the word 'finished' in capitals.",
  endless: "Run wait.mjs with Node, in the foreground, and wait for it.",
  after: "Stop that. Answer with only the word 'ready' in capitals.",
  gated: "Run gate.mjs with Node, in the foreground. When it ends, answer with only the word 'opened' in capitals.",
  silent: "Think for a long time before you name the 5000th prime.",
  reworded: answerWith("reworded"),
  aside: answerWith("aside"),
  onward: answerWith("onward"),
  meanwhile: answerWith("meanwhile"),
  later: answerWith("later"),
  afresh: answerWith("afresh"),
};

export const PID_FILE = "wait.pid";
export const GATE_FILE = "gate.open";
export const PROJECT = {
  "gate.mjs": `import { existsSync, writeFileSync } from "node:fs";

writeFileSync("${PID_FILE}", String(process.pid));
while (!existsSync("${GATE_FILE}")) await new Promise((resolve) => setTimeout(resolve, 100));
console.log("the gate is open");
`,
  "notes.txt": "Release notes\nStatus: draft\n",
  "wait.mjs": `import { writeFileSync } from "node:fs";

writeFileSync("${PID_FILE}", String(process.pid));
setTimeout(() => {}, 300_000);
`,
  // It counts its own runs, so the screen shows if it ran twice.
  "sum.mjs": `import { appendFileSync, readFileSync } from "node:fs";

appendFileSync("runs.log", "x");
console.log(\`sum \${6 * 7}, run \${readFileSync("runs.log").length}\`);
`,
};

/** Signs that the SDK or Node has written over the host's screen. */
export const NEVER_SHOWN = [/load completed/, /\b(INFO|WARN)\b/, /(Experimental|Deprecation)Warning/, /node:internal/];

export const ENTER = "\r";
export const ESCAPE = "\u001b";
/** As a paste, which opens no completion menu that would take the Enter. */
export const paste = (text: string): string => `\u001b[200~${text}\u001b[201~`;
export const submit = (prompt: string): string => paste(prompt) + ENTER;

export const RAN_ONCE = /sum 42, run 1/;
export const RAN_AGAIN = /run [2-9]/;
export const COUNTING = /item \d+/i;
