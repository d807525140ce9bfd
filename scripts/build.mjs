// Compiles src/ into a clean dist/.
import { execFileSync, execSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");
const compiler = join(root, "node_modules", "typescript", "bin", "tsc");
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
