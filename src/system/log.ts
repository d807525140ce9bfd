import { appendFileSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Log, LogLevel } from "../contract/ports.ts";
import { attempt, makePrivateFolder, OWNER_ONLY } from "./files.ts";
import type { Redactor } from "./redact.ts";

const RANK = { debug: 0, info: 1, warn: 2, error: 3 } satisfies Record<LogLevel, number>;
const MAX_FILE_BYTES = 5 * 1024 * 1024;
const MAX_FIELD_LENGTH = 20_000;

/**
 * Appends a JSON object per line. A full file becomes `<path>.1`, replacing the one before. No descriptor is kept
 * open, so several processes can share the file. A log that cannot be written never fails a step.
 */
export function createLog(path: string, threshold: LogLevel, redactor: Redactor): Log {
  const clean = (_key: string, value: unknown): unknown => {
    const plain = value instanceof Error ? (value.stack ?? value.message) : value;
    if (typeof plain !== "string") return plain;
    const start = redactor.redactStart(plain, MAX_FIELD_LENGTH);
    return plain.length > MAX_FIELD_LENGTH ? `${start}… (${plain.length} characters)` : start;
  };
  return (level, message, fields) => {
    if (RANK[level] < RANK[threshold]) return;
    const line = JSON.stringify({ time: new Date().toISOString(), level, pid: process.pid, message, ...fields }, clean);
    attempt(() => {
      const size = statSync(path, { throwIfNoEntry: false })?.size;
      if (size === undefined) makePrivateFolder(dirname(path));
      else if (size + Buffer.byteLength(line) >= MAX_FILE_BYTES) renameSync(path, `${path}.1`);
      appendFileSync(path, `${line}\n`, { mode: OWNER_ONLY });
    });
  };
}
