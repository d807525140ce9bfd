// Records what the built package stores, as the sample named in the argument.
import { isUtf8 } from "node:buffer";
import { readFileSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { createBridge } from "../../dist/index.js";
import { installFakeCli } from "../fake-cli/index.ts";
import { chat, user } from "../support/bridge.ts";
import { runCommand } from "../support/command.ts";
import { createWorld, filesUnder, NEW_MODEL, writeFiles } from "../support/world.ts";
import { pathOf, ROOT_MARK, WORKSPACE } from "./sample.ts";

const world = await createWorld();
writeFiles(world.home, {
  ".config/anycursor/config.jsonc": '// Mine\n{ "model": "grok-4.7", "logLevel": "error", }\n',
});
world.standIn.models = [...world.standIn.models, NEW_MODEL];
for (const command of ["token", "sync-models"]) await runCommand(world, [command]);
await runCommand(world, ["delegate", "--cwd", world.project().folder, "TEXT Delegated."]);

async function converse(sessionId, model) {
  const bridge = createBridge({ env: world.env });
  await chat(bridge, { sessionId, model, workspace: WORKSPACE }).step(user("TEXT Remembered."));
  await bridge.close();
}
await converse("sdk");
const cli = await installFakeCli(world);
await converse("cli", "composer-2.5");
cli.close();

const sample = { text: {}, binary: {} };
// The CLI's workspace is written afresh for each run.
for (const path of filesUnder(world.home).filter((name) => /\/anycursor\//.test(name) && !/\/workspace\//.test(name))) {
  const content = readFileSync(path);
  const name = relative(world.home, path);
  if (isUtf8(content) && !name.includes("/blobs/"))
    sample.text[name] = content.toString().replaceAll(world.root, ROOT_MARK);
  else sample.binary[name] = content.toString("base64");
}
writeFileSync(pathOf(process.argv[2]), `${JSON.stringify(sample, undefined, 1)}\n`, { flag: "wx" });
await world.close();
