import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { finish } from "../support/command.ts";
import { PACKAGE_ROOT } from "../support/opencode-home.ts";
import { filesUnder, writeFiles } from "../support/world.ts";
import { expectPiToInstall, testEveryHost } from "./hosts.ts";
import { read, shellExample } from "../support/manual.ts";
import { shell, useMachine } from "./source.ts";

const machine = useMachine();
const name = `anycursor-${JSON.parse(read("package.json")).version}.tgz`;
const tarball = join(machine.root, name);
const tool = (command) =>
  shell(`"${PACKAGE_ROOT}/node_modules/.bin/"${command}`, { cwd: machine.root, env: machine.env });

beforeAll(async () => {
  await shell(shellExample("docs/quick-start.md", "npm pack"), { cwd: machine.clone, env: machine.env });
  renameSync(join(machine.clone, name), tarball);
  // Nothing may lean on the clone.
  rmSync(machine.clone, { recursive: true });
});

testEveryHost(machine);

test("pi installs it from a folder", () => expectPiToInstall(machine, machine.installed));
test("pi installs it from the tarball", () => expectPiToInstall(machine, `npm:anycursor@file:${tarball}`));

test("the tarball holds only what runs, its typings and the manual", () => {
  const packed = execFileSync("tar", ["-tzf", tarball], { encoding: "utf8" }).trim().split("\n");
  const others = packed.filter((path) => !/^package\/dist\/.*\.(js|json|d\.ts)$/.test(path));
  const manual = filesUnder(join(PACKAGE_ROOT, "docs")).map((path) => relative(PACKAGE_ROOT, path));
  const top = ["CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md", "package.json"];
  expect(others.sort()).toEqual([...manual, ...top].map((path) => `package/${path}`).sort());
});

test("--help says where the installed manual is", async () => {
  const [, folder, page] = /The manual is in (.*)\. Start with (\S+)\./.exec(
    await shell("anycursor --help", { env: machine.env }),
  );
  expect(folder.startsWith(realpathSync(machine.installed))).toBe(true);
  expect(readFileSync(join(folder, page), "utf8")).toBe(read("docs/quick-start.md"));
});

test("publint and attw find nothing", async () => {
  expect(await tool(`publint --strict ${name}`)).toContain("All good");
  await tool(`attw --profile esm-only --no-definitely-typed ${name}`);
});

test("a strict TypeScript project can use the library, with no other typings", async () => {
  const compilerOptions = { strict: true, module: "nodenext", target: "es2024", types: [], noEmit: true };
  writeFiles(join(machine.root, "user"), {
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    "main.mts": `
      import { type BridgeError, createBridge } from "anycursor";
      const bridge = createBridge({ settings: { fast: true } });
      export const text: string = (await bridge.complete({ messages: [], thinking: "low" })).text;
      // @ts-expect-error
      bridge.step({ messages: [], thinking: "deep" });
      // @ts-expect-error
      export const code: BridgeError["code"] = "no-such-code";`,
  });
  mkdirSync(join(machine.root, "user/node_modules"));
  symlinkSync(machine.installed, join(machine.root, "user/node_modules/anycursor"));
  expect(await tool("tsc -p user")).toBe("");
});

const refusal = (version) => ({
  code: 1,
  stdout: "",
  stderr: `anycursor needs Node 22.19 or later, and this is ${version}. Install a newer Node.\n`,
});

test("on the last Node that is too old, the command says which it needs", async () => {
  const pretend = 'data:text/javascript,Object.defineProperty(process.versions, "node", { value: "22.18.0" })';
  expect(await finish(spawn(process.execPath, ["--import", pretend, machine.command]))).toEqual(refusal("22.18.0"));
  expect(JSON.parse(read("package.json")).engines.node).toBe(">=22.19.0");
});

test("on the machine's own Node, if that is too old, it says the same", async ({ skip }) => {
  const node = process.env.MACHINE_NODE;
  const version = execFileSync(node, ["-p", "process.versions.node"], { encoding: "utf8" }).trim();
  skip(Number.parseInt(version) >= 22);
  expect(await finish(spawn(node, [machine.command, "--help"]))).toEqual(refusal(version));
});
