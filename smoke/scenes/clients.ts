// Claude Code and Codex through `anycursor launch`, from a new user's first screen to the exit.
import { COUNTING, ENTER, ESCAPE, GATE_FILE, PROMPTS, RAN_AGAIN, type Scene, type Step } from "./scene.ts";

const DOWN = "\u001b[B";
const RIGHT = "\u001b[C";
const CTRL_C = "\u0003";
const CTRL_U = "\u0015";
const PICKER_ROWS = [/Composer 2\.5.* 200k context/, /Grok 4\.6 .* 256k context/];

const answers = (caption: string, name: keyof typeof PROMPTS, busy: RegExp): Step => ({
  caption,
  enters: PROMPTS[name],
  shows: [new RegExp(name === "after" ? "READY" : name.toUpperCase())],
  hides: [busy],
});

const exits = (id: string): Step => ({
  caption: "At the exit, the user's own default model is put back",
  enters: "/exit",
  shows: [new RegExp(`Plain \`${id}\` keeps its own default model`)],
});

const CLAUDE_BUSY = /esc to interrupt|… \(\d+s|^[·✢✳✶✻✽*] \w+…/m;
const CLAUDE_ASKS = /Do you want to proceed/;
const CLAUDE_SIDE_PANEL = /esc to (close|dismiss)/i;

const CLAUDE: Scene = {
  name: "claude",
  host: "claude",
  tools: "host",
  picks: "grok-4.6",
  runs: [
    "tool",
    "long",
    "long+after",
    "silent",
    "reworded",
    "aside",
    "onward",
    "gated",
    // A side question forks from the last finished turn. Claude Code sends the earlier side question with it.
    "gated+aside+meanwhile",
    "later",
    "compact",
    "afresh",
  ],
  steps: [
    { caption: "A new user's first screen asks for no sign-in", shows: [/Choose the text style/] },
    { caption: "The security notes", keys: ENTER, shows: [/Press Enter to continue/] },
    { caption: "It asks about the folder", keys: ENTER, shows: [/❯ No, exit/] },
    { caption: "Yes is chosen", keys: DOWN, shows: [/❯ Yes, I trust/] },
    {
      caption: "Started on Composer, with our status line below the user's own",
      keys: ENTER,
      shows: [/own status line\n +Composer 2\.5 · included · 0\/200k \(0%\) · session \$0\.00 · today \$0\.00/],
    },
    { caption: "The picker has Cursor's models", enters: "/model", shows: PICKER_ROWS },
    { caption: "Grok is chosen", keys: DOWN.repeat(7), shows: [/❯ \d+\. +Grok 4\.6  /] },
    { caption: "The status line follows the pick", keys: ENTER, shows: [/Grok 4\.6 · included · 0\/256k/] },
    {
      caption: "The tool waits for permission",
      enters: PROMPTS.tool,
      shows: [CLAUDE_ASKS, /❯ 1\. Yes/],
      hides: [/sum 42/],
    },
    {
      caption: "The tool ran once, and the status line has the cost",
      keys: ENTER,
      shows: [/sum 42, run 1/, /FINISHED/, /session \$0\.\d*[1-9]/],
      hides: [RAN_AGAIN, CLAUDE_BUSY],
    },
    { caption: "A long answer streams", enters: PROMPTS.long, shows: [COUNTING] },
    { caption: "Esc aborts it", keys: ESCAPE, shows: [/Interrupted/], hides: [CLAUDE_BUSY] },
    answers("The next turn works", "after", CLAUDE_BUSY),
    { caption: "A turn with no output yet", enters: PROMPTS.silent, startsRun: true, shows: [CLAUDE_BUSY] },
    { caption: "Esc takes it back", keys: ESCAPE, shows: [/─\n❯.Think/], hides: [CLAUDE_BUSY] },
    { caption: "The message is deleted", keys: CTRL_U, shows: [/READY/], hides: [/Think for/] },
    answers("Another one takes its place", "reworded", CLAUDE_BUSY),
    { caption: "A side question", enters: `/btw ${PROMPTS.aside}`, shows: [/ASIDE/, CLAUDE_SIDE_PANEL] },
    { caption: "It is closed", keys: ESCAPE, shows: [/today \$/], hides: [CLAUDE_SIDE_PANEL] },
    answers("The conversation goes on", "onward", CLAUDE_BUSY),
    { caption: "A slow command waits for permission", enters: PROMPTS.gated, shows: [CLAUDE_ASKS, /node gate\.mjs/] },
    { caption: "It is running", keys: ENTER, startsCommand: true, shows: [/today \$/], hides: [CLAUDE_ASKS] },
    {
      caption: "A side question while it runs",
      enters: `/btw ${PROMPTS.meanwhile}`,
      shows: [/MEANWHILE/, CLAUDE_SIDE_PANEL],
    },
    { caption: "It is closed", keys: ESCAPE, shows: [/today \$/], hides: [CLAUDE_SIDE_PANEL] },
    { caption: "The waiting run gets the real result", creates: GATE_FILE, shows: [/OPENED/], hides: [CLAUDE_BUSY] },
    answers("The conversation goes on", "later", CLAUDE_BUSY),
    { caption: "Compacted", enters: "/compact", shows: [/Compacted/], hides: [CLAUDE_BUSY] },
    answers("The next turn starts from the summary", "afresh", CLAUDE_BUSY),
    exits("claude"),
  ],
};

const CODEX_BUSY = /esc to interrupt/;

const CODEX: Scene = {
  name: "codex",
  host: "codex",
  tools: "host",
  picks: "grok-4.6",
  runs: ["tool", "long", "long+after", "aside", "onward", "compact", "tool+long+after+onward+afresh"],
  steps: [
    { caption: "A new user's first screen asks for no sign-in", shows: [/Trust and continue/] },
    {
      caption: "Started on Composer, with no offer of another model",
      keys: ENTER,
      shows: [/Ask Codex/, /Composer 2\.5 .*[\da-f]{8}-[\da-f]{4}/],
    },
    { caption: "The picker has Cursor's models", enters: "/model", shows: PICKER_ROWS },
    {
      caption: "Grok has thinking levels",
      keys: DOWN.repeat(6) + ENTER,
      shows: [/Reasoning Level for Grok 4\.6/, /Extra high/],
    },
    { caption: "Grok is in use", keys: ENTER, shows: [/Model changed to grok-4\.6/, /Ask Codex/] },
    {
      caption: "The tool waits for permission",
      enters: PROMPTS.tool,
      shows: [/\$ node sum\.mjs/, /Yes, proceed/],
      hides: [/sum 42/],
    },
    { caption: "The tool ran once", keys: ENTER, shows: [/sum 42, run 1/, /FINISHED/], hides: [RAN_AGAIN, CODEX_BUSY] },
    { caption: "A long answer streams", enters: PROMPTS.long, shows: [COUNTING] },
    { caption: "Esc aborts it", keys: ESCAPE, shows: [/interrupted/i], hides: [CODEX_BUSY] },
    answers("The next turn works", "after", CODEX_BUSY),
    {
      caption: "A side chat",
      enters: `/side ${PROMPTS.aside}`,
      shows: [/ASIDE/, /Ask a follow-up/],
      hides: [CODEX_BUSY],
    },
    { caption: "Closing it asks first", keys: CTRL_C, shows: [/Cancel +Archive/] },
    { caption: "It is closed", keys: RIGHT + ENTER, shows: [/Ask Codex/], hides: [/ASIDE|Archive/] },
    // Codex refuses a command until it has closed the turn.
    { ...answers("The conversation goes on", "onward", CODEX_BUSY), shows: [/ONWARD[^]*Worked for/] },
    { caption: "Compacted", enters: "/compact", shows: [/Context compacted/], hides: [CODEX_BUSY] },
    answers("The next turn starts from the summary and the user's messages", "afresh", CODEX_BUSY),
    exits("codex"),
  ],
};

export const CLIENT_SCENES: Scene[] = [CLAUDE, CODEX];
