// What the backends' child processes have in common.
import type { Environment } from "../../system/paths.ts";

/** A key is handed over on purpose or not at all. Git's variables would point Cursor at another repository. */
const WITHHELD = /^(CURSOR_API_KEY|GROK_BUILD_API_KEY|ANYCURSOR_TOKEN|GIT_DIR|GIT_WORK_TREE)$/i;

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
