import module from "node:module";
import { join } from "node:path";
import { attempt, makePrivateFolder } from "./files.ts";
import { type Environment, findPaths } from "./paths.ts";

/** Makes later imports quicker from the second start on. It changes the whole process, so a plugin must not call it. */
export function keepCompiledCode(env: Environment): void {
  useCompileCache(join(findPaths(env).cache, "compiled"));
}

export function useCompileCache(folder: string): void {
  attempt(() => {
    // Whoever can write to this folder can make us run their code.
    makePrivateFolder(folder);
    // Bun has no such function.
    module.enableCompileCache?.(folder);
  });
}
