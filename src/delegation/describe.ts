import type { Usage } from "../contract/step.ts";
import { withoutControlCodes } from "../system/redact.ts";
import type { Changes, Outcome } from "./contract.ts";

const MAX_LISTED = 100;

/** The outcome in words, for a person or a model. What went wrong comes first. */
export function describeOutcome(outcome: Outcome): string {
  const { status, error, report, handle, usage } = outcome;
  const paragraphs = [
    error && `The task failed. ${error.message} (${error.code})`,
    status === "cancelled" && "The task was cancelled.",
    status === "completed" ? report || "Cursor gave no report." : report && `Cursor had said:\n${report}`,
    describeChanges(outcome),
    [usage && describeUsage(usage), `Handle for a follow-up: ${handle}`].filter(Boolean).join("\n"),
  ];
  return withoutControlCodes(paragraphs.filter(Boolean).join("\n\n"));
}

/** For a host that drops the result of a tool that was cancelled. */
export function describeCancellation({ handle, patch }: Outcome): string {
  return withoutControlCodes(`Cursor's ${handle} was cancelled.${patch ? ` Its changes are in ${patch.file}` : ""}`);
}

function describeChanges({ files, patch }: Changes): string {
  if (!files) return "The changed files could not be determined.";
  if (files.length === 0) return "No files changed.";
  const listed = files
    .slice(0, MAX_LISTED)
    .map(({ path, status }) => `  ${status} ${/\p{Cc}/u.test(path) ? JSON.stringify(path) : path}`);
  if (files.length > MAX_LISTED) listed.push(`  and ${files.length - MAX_LISTED} more`);
  if (!patch) return ["Changed files:", ...listed].join("\n");
  // In a subfolder, `git apply` would silently skip whatever lies outside it.
  const command = `git -C ${quote(patch.root)} apply ${quote(patch.file)}`;
  return ["Changed files, in a patch that is not yet applied:", ...listed, `To apply it: ${command}`].join("\n");
}

function describeUsage({ input, output, cost }: Usage): string {
  const price = cost === undefined ? "" : `, $${cost.toFixed(4)} at list price`;
  return `Usage: ${input} tokens in, ${output} out${price}`;
}

function quote(word: string): string {
  // cmd knows no single quotes, and no Windows path holds a double one. PowerShell and Git Bash would expand $ and `.
  if (process.platform === "win32" && !/[$`]/.test(word)) return `"${word}"`;
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
