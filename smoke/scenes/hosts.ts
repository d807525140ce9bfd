// OpenCode and pi, after `anycursor setup`: what is typed into each, and what its screen must then show.
import { COUNTING, ENTER, ESCAPE, PROMPTS, RAN_AGAIN, RAN_ONCE, type Scene, type Step, submit } from "./scene.ts";

const OPENCODE_BUSY = /esc (again to )?interrupt/;
const DIFF = [/-.* Status: draft/, /\+.* Status: final/];
const CARD_ABORTED = /Cursor shell did not complete: aborted/;

/** OpenCode 2 folds reads away, and draws a diff only for an edit that it made itself. */
const READ_AND_EDIT = {
  opencode: [/Explored: 1 read/, /Edit .*notes\.txt/],
  "opencode-1": [/Read .*notes\.txt/, /Edit .*notes\.txt/, ...DIFF],
};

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

const inOpenCode = (host: "opencode" | "opencode-1"): Scene[] => [
  {
    name: host,
    host,
    tools: "host",
    runs: ["tool", "long", "long+after"],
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
    name: `${host}-cards`,
    host,
    tools: "cursor",
    runs: ["cards", "endless", "endless+after"],
    steps: [
      OPENCODE_STARTS,
      {
        caption: "Cursor's own read, edit and shell are cards, with no prompt",
        keys: submit(PROMPTS.cards),
        shows: [...READ_AND_EDIT[host], /\$ node sum\.mjs/, RAN_ONCE, /FINISHED/],
        hides: [RAN_AGAIN, /Allow once/, OPENCODE_BUSY],
      },
      {
        caption: "Cursor's shell is running",
        keys: submit(PROMPTS.endless),
        startsCommand: true,
        shows: [/node wait\.mjs/, OPENCODE_BUSY],
      },
      OPENCODE_ASKS_AGAIN,
      {
        caption: "The card says that it was aborted",
        keys: ESCAPE,
        shows: [host === "opencode" ? /Tool execution interrupted/ : CARD_ABORTED],
        hides: [OPENCODE_BUSY],
      },
      OPENCODE_GOES_ON,
    ],
  },
];

export const HOST_SCENES: Scene[] = [
  ...inOpenCode("opencode"),
  ...inOpenCode("opencode-1"),
  {
    name: "pi",
    host: "pi",
    tools: "host",
    runs: ["tool", "long", "long+after"],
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
    runs: ["cards", "endless", "endless+after"],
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
