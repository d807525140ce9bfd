// Reads the repository at build time. Paths are relative to its root, with forward slashes.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

// The comment keeps the bundler from taking in the whole repository.
const absolute = (path: string): string => join(/* turbopackIgnore: true */ process.cwd(), "..", path);

export const read = (path: string): Buffer<ArrayBuffer> => readFileSync(absolute(path));

export const namesUnder = (folder: string): string[] =>
  readdirSync(absolute(folder), { recursive: true, encoding: "utf8" })
    .map((name) => `${folder}/${name.replaceAll("\\", "/")}`)
    .sort();

export function kindOf(path: string): "file" | "folder" | undefined {
  const stats = statSync(absolute(path), { throwIfNoEntry: false });
  return stats && (stats.isDirectory() ? "folder" : "file");
}

/** The name that `npm pack` gives the package. The build puts that file at the top of the site. */
export function tarballName(): string {
  const { name, version } = JSON.parse(read("package.json").toString());
  return `${name}-${version}.tgz`;
}
