// The models that Claude Code and the Claude Agent SDK use. Their titles, skills and subagents ask for a model by its
// family, such as `haiku`, and would otherwise run on paid Claude models whatever the user chose.
import type { ModelInfo } from "../models/select.ts";
import type { Environment } from "../system/paths.ts";
import type { ModelChoice } from "./shared/model-choice.ts";

const MILLION = 1_000_000;
const FAMILIES = ["fable", "opus", "sonnet", "haiku"];

const variableOf = (family: string): string => `ANTHROPIC_DEFAULT_${family.toUpperCase()}_MODEL`;

/** The suffix makes Claude Code assume a window of a million tokens. It does not send it. */
export function claudeId({ id, window }: ModelInfo): string {
  return window >= MILLION ? `${id}[1m]` : id;
}

/** `own` holds the user's own variables. */
export function claudeModelVariables(choice: ModelChoice, own: Environment): Record<string, string> {
  const families = FAMILIES.map((family) => [variableOf(family), claudeId(modelOfFamily(family, choice, own))]);
  return {
    ...Object.fromEntries(families),
    CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(choice.model.window),
    // These headers tell a side request or a subagent from the conversation's next step.
    CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
  };
}

/** What a subagent gets in place of a model that the account lacks: what that model's family gets. */
export function claudeSubstitute(lacking: string, choice: ModelChoice, own: Environment): ModelInfo {
  const family = FAMILIES.find((each) => lacking.toLowerCase().includes(each));
  return family ? modelOfFamily(family, choice, own) : choice.model;
}

/** The user's own choice comes first. Only someone who starts on a Claude model gets Claude's other models. */
function modelOfFamily(family: string, { models, model, find }: ModelChoice, own: Environment): ModelInfo {
  const members = models.filter(({ id }) => id.startsWith(`claude-${family}-`) && !/[@:]/.test(id));
  const newest = members.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true })).at(-1);
  return find(own[variableOf(family)]) ?? (model.id.startsWith("claude-") ? newest : undefined) ?? model;
}
