#!/usr/bin/env node
// Nothing is imported before the version check, since an older Node may fail to parse what follows.
// This file must itself parse on Node 12, which Ubuntu 22.04 ships: so no top-level await, `?.` or `??`.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);

function fail(message: string): void {
  process.stderr.write(`anycursor ${message}\n`);
  process.exitCode = 1;
}

async function start(): Promise<void> {
  // Node exits with 0 when all that is left is a promise that nothing can settle.
  const abandoned = (): void => fail("stopped before its work was done. Please report it.");
  process.once("beforeExit", abandoned);
  (await import("../system/compile-cache.ts")).keepCompiledCode(process.env);
  const { run } = await import("./run.ts");
  await run(process.argv);
  process.off("beforeExit", abandoned);
}

if (major < 22 || (major === 22 && minor < 19)) {
  fail(`needs Node 22.19 or later, and this is ${process.versions.node}. Install a newer Node.`);
} else {
  void start();
}
