import { pathToFileURL } from "node:url";
import { beforeAll, test } from "vitest";
import { expectPiToInstall, testEveryHost } from "./hosts.ts";
import { shellExample } from "../support/manual.ts";
import { serveRepository, shell, useMachine } from "./source.ts";

const machine = useMachine();

beforeAll(async () => {
  const env = { ...machine.env, REPOSITORY: pathToFileURL(machine.clone).href };
  await shell(shellExample("docs/quick-start.md", "git+"), { cwd: machine.root, env });
});

testEveryHost(machine);

test("pi installs it from a git URL", async () =>
  expectPiToInstall(machine, `git:${await serveRepository(machine.clone)}`));
