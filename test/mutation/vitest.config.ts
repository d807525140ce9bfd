import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const isSlow = ({ moduleId }) => Number(moduleId.includes("/property/"));

/** A run stops at its first failure, so the quick tests go first. */
class QuickFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => isSlow(a) - isSlow(b));
  }
}

export default defineConfig({
  test: {
    // The other tests run dist/ in child processes, which no mutant reaches.
    include: ["test/core/**/*.test.ts"],
    sequence: { sequencer: QuickFirst },
    isolate: false,
    testTimeout: 120_000,
  },
});
