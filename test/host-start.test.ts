// Everyone who has the plugin pays for its imports at each start of their host, also when they never use Cursor.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { runNode } from "./support/command.ts";
import { PACKAGE_ROOT } from "./support/opencode-home.ts";
import { worldForTest } from "./support/world.ts";

const HEAVY = ["zod", "@cursor/sdk", "ajv", "@exodus/bytes"];

/** The heavy packages that our own files import when this one is loaded. */
async function heavyImportsOf(entry) {
  const { root, env } = await worldForTest();
  const imports = join(root, "imports.txt");
  const program = `
    import { appendFileSync } from "node:fs";
    import { registerHooks } from "node:module";
    const ours = ${JSON.stringify(pathToFileURL(join(PACKAGE_ROOT, "dist")).href)};
    registerHooks({
      resolve(specifier, context, next) {
        if (context.parentURL?.startsWith(ours)) appendFileSync(${JSON.stringify(imports)}, specifier + "\\n");
        return next(specifier, context);
      },
    });
    await import(ours + ${JSON.stringify(`/${entry}`)});`;
  writeFileSync(imports, "");
  expect(await runNode(["--input-type=module", "-e", program], { env })).toMatchObject({ code: 0 });
  const specifiers = readFileSync(imports, "utf8").split("\n");
  return HEAVY.filter((name) => specifiers.some((specifier) => `${specifier}/`.startsWith(`${name}/`)));
}

test.each(["hosts/opencode/plugin.js", "hosts/pi/extension.js", "cli/program.js"])(
  "%s loads neither zod nor Cursor's SDK",
  async (entry) => expect(await heavyImportsOf(entry)).toEqual([]),
);

test("the bridge loads zod, and leaves Cursor's SDK to the engine", async () => {
  expect(await heavyImportsOf("bridge.js")).toEqual(["zod"]);
});
