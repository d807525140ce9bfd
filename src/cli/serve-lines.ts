// The line that `serve` prints for each request when it runs in a terminal.
import { styleText } from "node:util";
import type { RequestSummary } from "../hosts/http/app.ts";
import { formatDollars, formatTokens } from "../spend/format.ts";
import { withoutControlCodes } from "../system/redact.ts";

const LONGEST_FIELD = 60;

export function describeRequest(request: RequestSummary): string {
  const { method, path, status, ms, client, model, purpose, usage, error, aborted } = request;
  const failed = error !== undefined || status >= 400;
  const fields = [
    `${method} ${path}`,
    client,
    model,
    purpose,
    usage && `${formatTokens(usage.input)} in, ${formatTokens(usage.output)} out`,
    usage?.cost !== undefined && formatDollars(usage.cost),
    `${(ms / 1000).toFixed(1)} s`,
    error ?? (aborted && "aborted"),
  ];
  // The path and the model are the client's text.
  const shown = fields.flatMap((field) =>
    field ? withoutControlCodes(field).replace(/\s/g, " ").slice(0, LONGEST_FIELD) : [],
  );
  const time = new Date().toTimeString().slice(0, 8);
  return [styleText("dim", time), styleText(failed ? "red" : "green", String(status)), ...shown].join("  ");
}
