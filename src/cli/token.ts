import { findPaths } from "../system/paths.ts";
import { loadSettings } from "../system/settings.ts";
import { loadToken } from "../state/token.ts";

export function printToken({ json = false }: { json?: boolean }): void {
  const token = loadToken(loadSettings(process.env), findPaths(process.env));
  process.stdout.write(`${json ? JSON.stringify({ token }) : token}\n`);
}
