// Prints how long a load takes: of the SDK, or of the plugin with the hooks that OpenCode's start waits for.
// It is plain JavaScript, so that no side is charged for starting a transpiler.
// OpenCode has loaded these for itself by then.
import "node:crypto";
import "node:fs";
import "node:os";
import "node:util";

const start = performance.now();
if (process.argv[2] === "sdk") {
  await import("@cursor/sdk");
} else {
  const { default: plugin } = await import(process.argv[2]);
  const hooks = await plugin.server({ client: {}, directory: process.cwd() });
  const config = {};
  await hooks.config(config);
  if (!config.provider.cursor.models["composer-2.5"]) throw new Error("The plugin listed no models.");
}
console.log(`took ${performance.now() - start} ms`);
process.exit();
