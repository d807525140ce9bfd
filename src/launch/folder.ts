// The owner-only folder of one launch. It holds the generated config and the user's defaults, and goes when the launch ends.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { writingState } from "../state/files.ts";
import { makePrivateFolder, namesIn, OWNER_ONLY, removeIfPossible } from "../system/files.ts";
import { ConfigError } from "../system/jsonc.ts";
import { isRunning } from "../system/process-tree.ts";
import type { Tell } from "./account.ts";
import type { PickFile } from "./client.ts";
import { pickedModel, readDefaults, restoreDefaults, type SavedDefaults, saveDefaults } from "./picks.ts";

export class LaunchFolder {
  readonly #path: string;
  readonly #tell: Tell;
  #defaults?: SavedDefaults;

  /**
   * First it puts back the picks of other launches: of those that were killed, and of those that still run, since this
   * launch would otherwise take such a pick for the user's own default.
   */
  constructor(launches: string, tell: Tell) {
    this.#path = join(launches, String(process.pid));
    this.#tell = tell;
    for (const name of namesIn(launches).filter((each) => /^\d+$/.test(each))) {
      const defaults = readDefaults(join(launches, name));
      if (defaults && pickedModel(defaults)) this.#restore(defaults);
      if (Number(name) === process.pid || !isRunning(Number(name))) removeIfPossible(join(launches, name));
    }
  }

  writeJson(name: string, value: object): string {
    const path = join(this.#path, name);
    this.#write(() => writeFileSync(path, JSON.stringify(value), { mode: OWNER_ONLY }));
    return path;
  }

  saveDefaults(file: PickFile, models: { id: string }[]): void {
    const modelIds = models.map(({ id }) => id);
    this.#defaults = this.#write(() => saveDefaults(this.#path, file, modelIds));
  }

  /** Returns the Cursor model that the client had saved as its default, if that has now been undone. */
  close(): string | undefined {
    const picked = this.#defaults && pickedModel(this.#defaults);
    const wasRestored = this.#defaults && this.#restore(this.#defaults);
    removeIfPossible(this.#path);
    return wasRestored ? picked : undefined;
  }

  #restore(defaults: SavedDefaults): boolean {
    try {
      return restoreDefaults(defaults);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      this.#tell(`${error.message}. If you picked a Cursor model, check that it is not the default there now.`);
      return false;
    }
  }

  #write<Result>(write: () => Result): Result {
    return writingState(() => {
      makePrivateFolder(this.#path);
      return write();
    });
  }
}
