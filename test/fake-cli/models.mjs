// Ids seen in the output of `cursor-agent models`, with its quirks: colours, marks, odd spaces and a missing label.
const ROWS = `auto - Auto (default)
composer-2.5 - Composer 2.5 (current)
composer-2.5-fast - Composer 2.5 Fast
gpt-5.3-codex-low - Codex 5.3 Low
gpt-5.3-codex-low-fast - Codex 5.3 Low Fast
gpt-5.3-codex - Codex 5.3
gpt-5.3-codex-fast - Codex 5.3 Fast
gpt-5.3-codex-high - Codex 5.3 High
gpt-5.3-codex-xhigh - Codex 5.3 Extra High
gpt-5.3-codex-xhigh-fast - Codex 5.3 Extra High Fast
gpt-5.5-none - GPT-5.5 None
gpt-5.5-medium - GPT-5.5
gpt-5.5-extra-high - GPT-5.5  Extra High\u200b
gpt-5.6-sol-high - GPT-5.6  Sol\u200b High
gpt-5.1-codex-max - Codex 5.1 Max
gpt-5.1-codex-max-high - Codex 5.1 Max High
gpt-5.1-codex-max-high-fast - Codex 5.1 Max High Fast
claude-opus-5-high - Opus 5
claude-opus-5-thinking-high - Opus 5 Thinking
claude-opus-5-thinking-xhigh-fast - Opus 5 Extra High Thinking Fast
claude-opus-5-5-low - Opus 5.5 1M Low
claude-opus-5-5-medium - Opus 5.5 1M
claude-opus-5-5-max - Opus 5.5 1M Max
claude-fable-5-high - Fable 5 1M (NO ZDR)
nova-2-low - Nova 2 1M Low (NO ZDR)
claude-4.6-sonnet-medium - Sonnet 4.6
claude-4.6-sonnet-medium-thinking - Sonnet 4.6 Thinking
cursor-grok-4.6-xhigh - Grok 4.6 Extra High
cursor-grok-4.6-high-fast - Grok 4.6 Fast
glm-5.2-high - GLM 5.2
glm-5.2-max - GLM 5.2 Max
gemini-3.1-pro`.split("\n");

export const IDS = ROWS.map((row) => row.split(" ")[0]);
export const LISTING = [
  "Available models",
  "",
  ...ROWS.map((row) => row.replace(/^\S+/, "\u001b[36m$&\u001b[39m")),
  "",
  "Tip: use --model <id> (or /model <id> in interactive mode) to switch.",
];
