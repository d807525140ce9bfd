import { randomUUID } from "node:crypto";
import { rmdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../contract/errors.ts";
import type { Claim, ConversationRecord, RecordStore } from "../contract/records.ts";
import type { Log } from "../contract/ports.ts";
import { attempt, makePrivateFolder, namesIn, removeIfPossible, writeAnew } from "../system/files.ts";
import { inspect, recordFileIn, serialise, take } from "./record-file.ts";

/** Conversations that open alike and have no session id share a key, and each step reads all of a key's records. */
const MAX_AGENTS_PER_KEY = 100;

export function removeAgentFolder(home: string): void {
  removeIfPossible(home);
  // Fails, as it should, while the conversation has another agent.
  attempt(() => rmdirSync(dirname(home)));
}

/** Records as `<root>/<key>/<agent id>/record.json`. They are small, and used synchronously so that claims cannot interleave. */
export class FileRecordStore implements RecordStore {
  readonly #root: string;
  readonly #log: Log;

  constructor(root: string, log: Log) {
    this.#root = root;
    this.#log = log;
  }

  list(key: string): { agentId: string; record: ConversationRecord }[] {
    return namesIn(join(this.#root, key)).flatMap((agentId) => {
      const file = inspect(join(this.#root, key, agentId));
      if (file.state !== "free") return [];
      if (!file.record) this.#log("warn", "ignored a damaged record", { agent: agentId });
      return file.record ? [{ agentId, record: file.record }] : [];
    });
  }

  claim(key: string, agentId: string): Claim | undefined {
    const taken = take(join(this.#root, key, agentId));
    return taken && this.#hold(key, agentId, taken.record);
  }

  create(key: string): Claim {
    this.#makeRoom(key);
    const claim = this.#hold(key, `agent-${randomUUID()}`);
    attempt(() => makePrivateFolder(claim.agent.home));
    return claim;
  }

  clear(key: string): void {
    for (const agentId of namesIn(join(this.#root, key))) this.claim(key, agentId)?.remove();
  }

  /** Deletes the least recently used, unless they are claimed. */
  #makeRoom(key: string): void {
    const usedAt = (id: string): number => attempt(() => statSync(join(this.#root, key, id)).mtimeMs) ?? 0;
    const agents = namesIn(join(this.#root, key)).map((id) => ({ id, usedAt: usedAt(id) }));
    const surplus = agents.sort((a, b) => b.usedAt - a.usedAt).slice(MAX_AGENTS_PER_KEY - 1);
    for (const { id } of surplus) this.claim(key, id)?.remove();
  }

  #hold(key: string, id: string, record?: ConversationRecord): Claim {
    const home = join(this.#root, key, id);
    const file = recordFileIn(home);
    let held = true;
    let saved = record !== undefined;
    const remove = (): void => {
      if (held) removeAgentFolder(home);
      held = false;
    };
    return {
      agent: { id, home },
      record,
      remove,
      save: (next) => {
        if (!held) return;
        try {
          writeAnew(file.heldPath, serialise(next));
          saved = true;
        } catch (error) {
          // An outdated record is worse than none: it would vouch for an agent that has been told more.
          removeIfPossible(file.heldPath);
          saved = false;
          this.#log("warn", "could not save a record", { agent: id, cause: messageOf(error) });
        }
      },
      release: () => {
        if (!saved) remove();
        else if (held) file.release();
        held = false;
      },
    };
  }
}
