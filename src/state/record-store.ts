import { randomUUID } from "node:crypto";
import { existsSync, rmdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../contract/errors.ts";
import type { Log } from "../contract/ports.ts";
import type {
  AgentAddress,
  Checkpoint,
  Claim,
  ConversationRecord,
  RecordStore,
  StoredAgent,
} from "../contract/records.ts";
import { attempt, makePrivateFolder, namesIn, removeIfPossible, writeAnew } from "../system/files.ts";
import { readStored, type StoredFormat, writeStored } from "./files.ts";
import {
  appendCheckpoints,
  inspect,
  keepText,
  readCheckpoints,
  readText,
  recordFileIn,
  take,
  writeRecord,
} from "./record-file.ts";

/** Conversations that open alike share a key or a search term, and a step may read all of their records. */
const MAX_AGENTS_PER_KEY = 100;

/** An agent's own list of its entries in the index, so that they can be deleted with it. */
const TERMS: StoredFormat<{ terms: string[] }> = {
  version: 1,
  parse: ({ terms }) =>
    Array.isArray(terms) && terms.every((term) => typeof term === "string" && /^\w+$/.test(term))
      ? { terms }
      : undefined,
};

const termsIn = (home: string): string => join(home, "terms.json");
const indexFolder = (root: string, term: string): string => join(`${root}.index`, term);
const indexEntry = (home: string, term: string): string =>
  join(indexFolder(dirname(dirname(home)), term), `${basename(dirname(home))}.${basename(home)}`);

const forgottenMarkIn = (home: string): string => join(home, "forgotten");

/** Has whoever holds the agent delete it rather than give it back. */
export function markForgotten(home: string): void {
  attempt(() => writeAnew(forgottenMarkIn(home), ""));
}

export const isForgotten = (home: string): boolean => existsSync(forgottenMarkIn(home));

export function removeAgentFolder(home: string): void {
  for (const term of readStored(termsIn(home), TERMS).value?.terms ?? []) removeWithEmptyFolder(indexEntry(home, term));
  removeWithEmptyFolder(home);
}

/**
 * Agents as `<root>/<key>/<agent id>/`, and an index of them as empty files `<root>.index/<term>/<key>.<agent id>`.
 * Everything here is small, and is used synchronously so that claims cannot interleave.
 */
export class FileRecordStore implements RecordStore {
  readonly #root: string;
  readonly #log: Log;

  constructor(root: string, log: Log) {
    this.#root = root;
    this.#log = log;
  }

  list(key: string): StoredAgent[] {
    return latestFirst(join(this.#root, key)).flatMap((id) => this.#read(key, id));
  }

  search(term: string): StoredAgent[] {
    const entries = latestFirst(indexFolder(this.#root, term)).slice(0, MAX_AGENTS_PER_KEY);
    return entries.map((entry) => entry.split(".")).flatMap(([key = "", id = ""]) => this.#read(key, id));
  }

  checkpointsOf({ home }: AgentAddress): Checkpoint[] {
    return readCheckpoints(home);
  }

  textOf({ home }: AgentAddress, digest: string): string | undefined {
    return readText(home, digest);
  }

  claim(key: string, agentId: string): Claim | undefined {
    const taken = take(join(this.#root, key, agentId));
    return taken && this.#hold(key, agentId, taken.record);
  }

  create(key: string): Claim {
    for (const id of latestFirst(join(this.#root, key)).slice(MAX_AGENTS_PER_KEY - 1)) this.claim(key, id)?.remove();
    const claim = this.#hold(key, `agent-${randomUUID()}`);
    attempt(() => makePrivateFolder(claim.agent.home));
    return claim;
  }

  clear(key: string): void {
    for (const agentId of namesIn(join(this.#root, key))) this.claim(key, agentId)?.remove();
  }

  #read(key: string, id: string): StoredAgent[] {
    const home = join(this.#root, key, id);
    const file = inspect(home);
    if (file.state === "held") return [{ key, id, home }];
    if (file.state !== "free") return [];
    if (!file.record) this.#log("warn", "ignored a damaged record", { agent: id });
    return file.record ? [{ key, id, home, record: file.record }] : [];
  }

  #hold(key: string, id: string, record?: ConversationRecord): Claim {
    const home = join(this.#root, key, id);
    const file = recordFileIn(home);
    let held = true;
    let saved = record !== undefined;
    const remove = (): void => {
      if (held && !file.wasTakenOver()) removeAgentFolder(home);
      held = false;
    };
    return {
      agent: { id, home },
      record,
      remove,
      save: (next) => {
        if (!held) return;
        try {
          file.write((path) => writeRecord(path, next));
          saved = true;
        } catch (error) {
          // An outdated record is worse than none: it would vouch for an agent that has been told more.
          removeIfPossible(file.heldPath);
          saved = false;
          this.#log("warn", "could not save a record", { agent: id, cause: messageOf(error) });
        }
      },
      addCheckpoints: (checkpoints) => (held ? appendCheckpoints(home, checkpoints) : undefined),
      keepText: (digest, text) => (held ? keepText(home, digest, text) : undefined),
      index: (terms) => (held ? addToIndex(home, terms) : undefined),
      release: () => {
        if (!saved || isForgotten(home)) remove();
        else if (held) file.release();
        held = false;
      },
    };
  }
}

/** Only the first time counts, since a conversation's opening stays the same. */
function addToIndex(home: string, terms: string[]): void {
  if (existsSync(termsIn(home))) return;
  attempt(() => {
    writeStored(termsIn(home), TERMS, { terms });
    for (const entry of terms.map((term) => indexEntry(home, term))) {
      makePrivateFolder(dirname(entry));
      writeAnew(entry, "");
    }
  });
}

/** The names in a folder. The one that was changed last comes first. */
function latestFirst(folder: string): string[] {
  const names = namesIn(folder);
  if (names.length < 2) return names;
  const dated = names.map((name) => ({ name, at: attempt(() => statSync(join(folder, name)).mtimeMs) ?? 0 }));
  return dated.sort((a, b) => b.at - a.at).map(({ name }) => name);
}

function removeWithEmptyFolder(path: string): void {
  removeIfPossible(path);
  // This fails, as it should, while the folder holds anything else.
  attempt(() => rmdirSync(dirname(path)));
}
