// What only Cursor's real service can show. A finding never quotes the model, so the report is safe to share.
import type { BackendTraits } from "../registry/backends.ts";
import { codingTask } from "./coding-check.ts";
import { planMode, sandbox, toolsOff, webSearch } from "./cursor-tool-checks.ts";
import { compaction, fork, resume, rewind, stoppedRun } from "./history-checks.ts";
import type { LiveCheck } from "./live-session.ts";
import { maxMode, usage } from "./billing-checks.ts";
import { slowTool, TOOL_CHECKS } from "./tool-checks.ts";

/** The slow and the expensive come last, so that a user who stops early has seen the rest. */
export function liveChecks(traits: BackendTraits, options: { parkMs: number; compaction?: boolean }): LiveCheck[] {
  const checks = [
    ...TOOL_CHECKS,
    codingTask,
    resume,
    stoppedRun,
    rewind,
    fork,
    toolsOff,
    planMode,
    sandbox,
    webSearch,
    usage,
  ];
  checks.push(slowTool(options.parkMs), maxMode, ...(options.compaction ? [compaction] : []));
  return checks.filter((check) => check.appliesTo?.(traits) ?? true);
}
