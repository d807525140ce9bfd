import { styleText } from "node:util";
import { withoutControlCodes } from "../system/redact.ts";

const NUMBER = /^~?[$\d.,]+[kM*%+]?$|^-$/;

export const CLEAR_LINE = "\r\u001b[2K";

/** The exit code of a command that the user stopped. */
export const INTERRUPTED = 130;

/** Writes to stderr, since a script may be reading the answer on stdout. */
export function tell(message: string): void {
  process.stderr.write(`anycursor: ${withoutControlCodes(message)}\n`);
}

/** Says why the command cannot go on, and makes it exit with 1. */
export function complain(message: string): void {
  tell(message);
  process.exitCode = 1;
}

export function print(line = ""): void {
  process.stdout.write(`${withoutControlCodes(line)}\n`);
}

export function printJson(value: unknown, { oneLine = false } = {}): void {
  // JSON escapes only the first block of control codes.
  const escape = (code: string): string => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`;
  process.stdout.write(`${JSON.stringify(value, undefined, oneLine ? 0 : 2).replace(/[\u007f-\u009f]/g, escape)}\n`);
}

export function printTable(rows: string[][]): void {
  process.stdout.write(`${formatTable(rows).join("\n")}\n`);
}

/** The first row is the heading. Columns of numbers are set to the right. */
export function formatTable(rows: string[][]): string[] {
  const [heading = [], ...body] = rows.map((row) => row.map((cell) => withoutControlCodes(cell).replace(/\s+/g, " ")));
  const columns = heading.map((title, index) => {
    const cells = body.map((row) => row[index] ?? "");
    const isNumeric = cells.every((cell) => cell === "" || NUMBER.test(cell));
    return { width: Math.max(title.length, ...cells.map((cell) => cell.length)), isNumeric };
  });
  const format = (row: string[]): string =>
    columns
      .map(({ width, isNumeric }, index) => {
        const cell = row[index] ?? "";
        return isNumeric ? cell.padStart(width) : cell.padEnd(width);
      })
      .join("  ")
      .trimEnd();
  return [styleText("bold", format(heading)), ...body.map(format)];
}
