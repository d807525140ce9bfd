// What is typed into each host, and what its screen must then show.
// The prompts suit a real model as well as the stand-in. No awaited text is in a prompt, so an echo satisfies nothing.

/** The target waits until its screen is so, and the controller checks the same in the picture. */
export interface Expectation {
  shows: RegExp[];
  hides?: RegExp[];
}

export interface Step extends Expectation {
  caption: string;
  keys?: string;
  /** The step lasts until wait.mjs is running, which no screen shows. That must then end with the scene. */
  startsCommand?: true;
}

export interface Scene {
  name: string;
  host: "opencode" | "pi";
  tools: "host" | "cursor";
  steps: Step[];
}

export const PROMPTS = {
  tool: "Run `node sum.mjs` once. Tell me what it printed, and end with the word 'finished' in capitals.",
  long: "Without tools, count from 1 to 2000, with the word 'item' before each number.",
  cards:
    "Look at notes.txt and change its word 'draft' to 'final'. Then run sum.mjs with Node, once. " +
    "End with the word 'finished' in capitals.",
  endless: "Run wait.mjs with Node, in the foreground, and wait for it.",
  after: "Stop that. Answer with only the word 'ready' in capitals.",
};

export const PID_FILE = "wait.pid";
export const PROJECT = {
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

const ENTER = "\r";
const ESCAPE = "\u001b";
/** As a paste, which opens no completion menu that would take the Enter. */
const submit = (prompt: string): string => `\u001b[200~${prompt}\u001b[201~${ENTER}`;

const RAN_ONCE = /sum 42, run 1/;
const RAN_AGAIN = /run [2-9]/;
const OPENCODE_BUSY = /esc (again to )?interrupt/;
const COUNTING = /item \d+/i;
const DIFF = [/-.* Status: draft/, /\+.* Status: final/];
const CARD_ABORTED = /Cursor shell did not complete: aborted/;

const OPENCODE_STARTS: Step = {
  caption: "Started on Cursor's default model",
  shows: [/Ask anything/, /Composer 2\.5/],
};
const OPENCODE_ASKS_AGAIN: Step = { caption: "Esc asks for a second Esc", keys: ESCAPE, shows: [/again to interrupt/] };
const OPENCODE_GOES_ON: Step = {
  caption: "The next turn works",
  keys: submit(PROMPTS.after),
  shows: [/READY/],
  hides: [OPENCODE_BUSY],
};
const PI_STARTS: Step = { caption: "Started on Cursor's default model", shows: [/composer-2\.5/, /Turns ended: 0/] };
const PI_GOES_ON: Step = {
  caption: "The next turn works",
  keys: submit(PROMPTS.after),
  shows: [/READY/, /Turns ended: 3/],
};

export const SCENES: Scene[] = [
  {
    name: "opencode",
    host: "opencode",
    tools: "host",
    steps: [
      OPENCODE_STARTS,
      {
        caption: "The tool waits for permission",
        keys: submit(PROMPTS.tool),
        shows: [/Permission required/, /\$ node sum\.mjs/, /Allow once/],
        hides: [/sum 42/],
      },
      {
        caption: "The tool ran once, and the model has its result",
        keys: ENTER,
        shows: [RAN_ONCE, /FINISHED/],
        hides: [RAN_AGAIN, /Allow once/, OPENCODE_BUSY],
      },
      { caption: "A long answer streams", keys: submit(PROMPTS.long), shows: [COUNTING, OPENCODE_BUSY] },
      OPENCODE_ASKS_AGAIN,
      { caption: "The answer is aborted", keys: ESCAPE, shows: [/interrupted/], hides: [/item 2000/i, OPENCODE_BUSY] },
      OPENCODE_GOES_ON,
    ],
  },
  {
    name: "opencode-cards",
    host: "opencode",
    tools: "cursor",
    steps: [
      OPENCODE_STARTS,
      {
        caption: "Cursor's own read, edit and shell are cards, with no prompt",
        keys: submit(PROMPTS.cards),
        shows: [/Read .*notes\.txt/, /Edit .*notes\.txt/, ...DIFF, /\$ node sum\.mjs/, RAN_ONCE, /FINISHED/],
        hides: [RAN_AGAIN, /Allow once/, OPENCODE_BUSY],
      },
      {
        caption: "Cursor's shell is running",
        keys: submit(PROMPTS.endless),
        startsCommand: true,
        shows: [/node wait\.mjs/, OPENCODE_BUSY],
      },
      OPENCODE_ASKS_AGAIN,
      { caption: "The card says that it was aborted", keys: ESCAPE, shows: [CARD_ABORTED], hides: [OPENCODE_BUSY] },
      OPENCODE_GOES_ON,
    ],
  },
  {
    name: "pi",
    host: "pi",
    tools: "host",
    steps: [
      PI_STARTS,
      {
        caption: "The tool waits for permission",
        keys: submit(PROMPTS.tool),
        shows: [/Allow node sum\.mjs\?/, /Yes/],
        hides: [/sum 42/],
      },
      {
        caption: "The tool ran once, and the model has its result",
        keys: ENTER,
        shows: [RAN_ONCE, /FINISHED/, /Turns ended: 1/],
        hides: [RAN_AGAIN],
      },
      { caption: "A long answer streams", keys: submit(PROMPTS.long), shows: [COUNTING] },
      { caption: "Esc aborts it", keys: ESCAPE, shows: [/aborted/, /Turns ended: 2/], hides: [/item 2000/i] },
      PI_GOES_ON,
    ],
  },
  {
    name: "pi-cards",
    host: "pi",
    tools: "cursor",
    steps: [
      PI_STARTS,
      {
        caption: "Cursor's own read, edit and shell are cards, with no prompt",
        keys: submit(PROMPTS.cards),
        shows: [
          /read .*notes\.txt/,
          /edit .*notes\.txt/,
          ...DIFF,
          /\$ node sum\.mjs/,
          RAN_ONCE,
          /FINISHED/,
          /Turns ended: 1/,
        ],
        hides: [RAN_AGAIN, /Allow node/],
      },
      {
        caption: "Cursor's shell is running",
        keys: submit(PROMPTS.endless),
        startsCommand: true,
        shows: [/Cursor shell: node wait\.mjs/],
      },
      { caption: "The card says that it was aborted", keys: ESCAPE, shows: [CARD_ABORTED, /Turns ended: 2/] },
      PI_GOES_ON,
    ],
  },
];
