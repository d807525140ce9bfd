// The account's models in the form of Codex's own catalog, which gives it their windows, levels and `apply_patch`.
import type { ThinkingLevel } from "../contract/step.ts";
import type { ModelInfo } from "../models/select.ts";
import { runChild } from "../system/child.ts";
import { isObject, parseJson } from "../system/files.ts";
import type { Environment } from "../system/paths.ts";
import type { Program } from "../system/programs.ts";
import { describeModel } from "./shared/model-choice.ts";

const TIME_LIMIT_MS = 10_000;

const FALLBACK_INSTRUCTIONS = `You are a coding agent that runs in Codex, on the user's computer.
Work with the tools that you are given, and edit files with apply_patch. Follow the project's AGENTS.md.
Keep going until the task is done, check your work, and then say briefly what you changed.`;

const LEVELS: Record<ThinkingLevel, { effort: string; description: string }> = {
  off: { effort: "none", description: "No thinking" },
  minimal: { effort: "minimal", description: "The least thinking" },
  low: { effort: "low", description: "Quick, with little thinking" },
  medium: { effort: "medium", description: "For everyday work" },
  high: { effort: "high", description: "For hard problems" },
  xhigh: { effort: "xhigh", description: "Slower and more thorough" },
  max: { effort: "max", description: "The most thinking" },
};

/** A catalog entry's instructions replace Codex's own, so they are borrowed from the installed Codex where there is one. */
export async function readCodexInstructions(codex: Program | undefined, env: Environment): Promise<string> {
  if (!codex) return FALLBACK_INSTRUCTIONS;
  const args = [...codex.args, "debug", "models", "--bundled"];
  const { stdout } = await runChild(codex.command, args, { env, signal: AbortSignal.timeout(TIME_LIMIT_MS) });
  const catalog = parseJson(stdout.toString());
  const entries = isObject(catalog) && Array.isArray(catalog.models) ? catalog.models.filter(isObject) : [];
  // An entry with a `tool_mode` is written for models that call every tool from a script.
  const instructions = entries.find((entry) => !entry.tool_mode && entry.base_instructions)?.base_instructions;
  return typeof instructions === "string"
    ? instructions.replace(/ based on GPT-\d+(\.\d+)?/, "")
    : FALLBACK_INSTRUCTIONS;
}

export function toCodexCatalog(models: ModelInfo[], instructions: string): object {
  return {
    models: models.map((model, index) => ({
      slug: model.id,
      display_name: model.name,
      description: describeModel(model),
      priority: index,
      visibility: "list",
      supported_in_api: true,
      context_window: model.window,
      // It caps a larger `model_context_window` in the user's config.
      max_context_window: model.window,
      supported_reasoning_levels: model.levels.map((level) => LEVELS[level]),
      default_reasoning_level: model.defaultLevel && LEVELS[model.defaultLevel].effort,
      // Codex would otherwise have a paid GPT model review approvals, if the list has one that it likes.
      auto_review_model_override: model.id,
      input_modalities: ["text", "image"],
      shell_type: "unified_exec",
      apply_patch_tool_type: "freeform",
      // Without it, Codex sends every tool of every MCP server with each conversation and each subagent.
      supports_search_tool: true,
      truncation_policy: { mode: "tokens", limit: 10_000 },
      support_verbosity: false,
      experimental_supported_tools: [],
      include_skills_usage_instructions: true,
      include_plugin_usage_instructions: true,
      base_instructions: instructions,
    })),
  };
}
