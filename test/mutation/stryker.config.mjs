import { tmpdir } from "node:os";
import { join } from "node:path";

// Paths are relative to the repository's root.
export default {
  mutate: ["src/core/**/*.ts"],
  ignorePatterns: ["/*", "!/package.json", "!/src", "!/test", "/test/mutation/out"],
  testRunner: "vitest",
  vitest: { configFile: "test/mutation/vitest.config.ts", related: false },
  // Stryker would read it with a compiler API that TypeScript 7 lacks.
  tsconfigFile: "none",
  disableTypeChecks: false,
  concurrency: 1,
  // Generous, since a mutant that times out counts as caught.
  timeoutMS: 15_000,
  reporters: ["progress-append-only", "clear-text", "html", "json"],
  clearTextReporter: { reportMutants: false, reportTests: false },
  // Outside the repository, where `npm test` would find the copied tests.
  tempDirName: join(tmpdir(), "anycursor-mutation"),
  cleanTempDir: "always",
  incrementalFile: "test/mutation/out/incremental.json",
  htmlReporter: { fileName: "test/mutation/out/report.html" },
  jsonReporter: { fileName: "test/mutation/out/report.json" },
};
