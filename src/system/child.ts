// What our child processes have in common.
import type { Environment } from "./paths.ts";

/** A key is handed over on purpose or not at all. Git's variables, set in a hook, would point a child at other files. */
const WITHHELD =
  /^(CURSOR_API_KEY|GROK_BUILD_API_KEY|ANYCURSOR_TOKEN|GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|PREFIX))$/i;

export function inheritable(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !WITHHELD.test(name)));
}

/** Whether these processes, pipes and sockets keep the host's process alive. */
export function keepHostAlive(handles: object[], wanted: boolean): void {
  for (const handle of handles as { ref?(): void; unref?(): void }[]) {
    if (wanted) handle.ref?.();
    else handle.unref?.();
  }
}
