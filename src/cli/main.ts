#!/usr/bin/env node
// Nothing is imported before the version check, since an older Node may fail to parse what follows.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);

if (major < 22 || (major === 22 && minor < 19)) {
  process.stderr.write(
    `anycursor needs Node 22.19 or later, and this is ${process.versions.node}. Install a newer Node.\n`,
  );
  process.exitCode = 1;
} else {
  const { run } = await import("./program.ts");
  await run(process.argv);
}
