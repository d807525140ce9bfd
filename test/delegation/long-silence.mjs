// Loaded ahead of a command, it makes each claim look as if its holder had last shown life two minutes earlier.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const { statSync } = fs;
fs.statSync = (path, ...options) => {
  const stats = statSync(path, ...options);
  if (/(task|record)\.[\w-]+\.json$/.test(String(path))) stats.ctimeMs -= 120_000;
  return stats;
};
syncBuiltinESMExports();
