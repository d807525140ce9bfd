// The owner-only folder of one launch. It holds the generated config and the user's defaults, and goes when the launch ends.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { writingState } from "../state/files.ts";
import { isAlive, ownName, startHeartbeat } from "../state/owners.ts";
import { makePrivateFolder, namesIn, OWNER_ONLY, removeIfPossible } from "../system/files.ts";
import type { Tell } from "./account.ts";
import type { PickFile } from "../integrations/shared/launch.ts";
import { PickWatcher, reportLeftPicks, retryRestoring } from "./picks.ts";

const OWNER_MAY_RUN = 0o700;

export class LaunchFolder {
  readonly #launches: string;
  readonly #path: string;
  readonly #tell: Tell;
  readonly #watchers: PickWatcher[] = [];

  /** First it clears up after the launches that have ended. */
  constructor(launches: string, tell: Tell) {
    this.#launches = launches;
    this.#path = join(launches, ownName());
    this.#tell = tell;
    retryRestoring(launches, tell);
    for (const name of namesIn(launches).filter((each) => /^\d+(-|$)/.test(each))) {
      if (isAlive(name, join(launches, name))) continue;
      reportLeftPicks(join(launches, name), tell);
      removeIfPossible(join(launches, name));
    }
    writingState(() => makePrivateFolder(this.#path));
    startHeartbeat(this.#path);
  }

  /** An object is written as JSON, and a text that begins with `#!` can be run. Returns the file's path. */
  write(name: string, content: string | object): string {
    const path = join(this.#path, name);
    const text = typeof content === "string" ? content : JSON.stringify(content);
    writingState(() => writeFileSync(path, text, { mode: text.startsWith("#!") ? OWNER_MAY_RUN : OWNER_ONLY }));
    return path;
  }

  watchPicks(files: PickFile[]): void {
    this.#watchers.push(...files.map((file) => new PickWatcher(file, this.#path)));
  }

  /** Returns the values that a picker had saved over the user's defaults, if any have been taken out. */
  close(): unknown[] {
    const picked = this.#watchers.flatMap((watcher) => watcher.close(this.#launches, this.#tell) ?? []);
    removeIfPossible(this.#path);
    return picked;
  }
}
