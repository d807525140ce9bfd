// How each host is kept offline, started and ended.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OPENCODE, PACKAGE_ROOT, prepareOpenCode } from "../../test/support/opencode-home.ts";
import type { Scene } from "../scenes.ts";

interface Host {
  program: string;
  args: string[];
  /** Writes a config without anycursor, which `anycursor setup` then adds. Returns the host's variables. */
  prepare: (home: string) => Record<string, string>;
  quitKeys: string;
}

const PI = join(PACKAGE_ROOT, "node_modules", "@earendil-works", "pi-coding-agent", "dist", "bundle", "cli.js");

export const HOSTS: Record<Scene["host"], Host> = {
  opencode: {
    program: OPENCODE,
    args: [],
    prepare: (home) => prepareOpenCode(home, { plugin: [], permission: { bash: "ask" } }),
    quitKeys: "\u0003",
  },
  pi: {
    program: process.execPath,
    args: [PI, "-e", join(import.meta.dirname, "pi-gate.ts")],
    prepare(home) {
      const folder = join(home, ".pi", "agent");
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, "settings.json"), JSON.stringify({ quietStartup: true, theme: "dark" }));
      return { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" };
    },
    quitKeys: "\u0004",
  },
};
