import { defineConfig } from "vitest/config";
import { COMMON } from "../../vitest.config.ts";

export default defineConfig({
  test: { ...COMMON, include: ["test/package/*.package.ts"], testTimeout: 600_000, hookTimeout: 600_000 },
});
