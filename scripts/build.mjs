// Compiles src/ into a clean dist/. A dist/ that is up to date is left alone, since tests may be running from it.
import { execFileSync, execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");
const compiler = join(root, "node_modules", "typescript", "bin", "tsc");
const stamp = join(root, "dist", ".built-from");

const within = (folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(root, folder, name));
const configs = ["package.json", "tsconfig.json", "tsconfig.build.json"].map((name) => join(root, name));

function digestOf(paths) {
  const hash = createHash("sha256");
  for (const path of paths.sort()) {
    if (path !== stamp && statSync(path).isFile()) hash.update(path).update(readFileSync(path));
  }
  return hash.digest("hex");
}

function build() {
  const options = { cwd: root, stdio: "inherit" };
  rmSync(join(root, "dist"), { recursive: true, force: true });
  if (existsSync(compiler)) {
    execFileSync(process.execPath, [compiler, "-p", "tsconfig.build.json"], options);
  } else {
    // A fresh clone that is being packed has no dev dependencies, nor has a git package that pi installs.
    // So npm fetches the compiler, and there are no typings to check against.
    const { typescript } = JSON.parse(readFileSync(join(root, "package.json"), "utf8")).devDependencies;
    const tsc = 'tsc -p tsconfig.build.json --noCheck --types ""';
    execSync(`npm exec --yes --package=typescript@${typescript} -- ${tsc}`, options);
  }
  chmodSync(join(root, "dist", "cli", "main.js"), 0o755);
}

const input = digestOf([import.meta.filename, ...configs, ...within("src")]);
// The output counts too, so that a file which was edited or deleted in dist/ is made again.
const state = () => `${input} ${digestOf(within("dist"))}`;
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== state()) {
  build();
  writeFileSync(stamp, state());
}
