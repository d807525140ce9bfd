// The calls that are not in the ledger yet, because Cursor may still report their tokens. Each process keeps its estimates
// of them in a file of its own, so that other processes count them too, and so that they outlast a kill.
import { randomBytes } from "node:crypto";
import { appendFileSync, closeSync, constants, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  attempt,
  isObject,
  makePrivateFolder,
  namesIn,
  OWNER_ONLY,
  removeIfPossible,
  replace,
} from "../system/files.ts";
import { readStored, type StoredFormat, toStoredText } from "../state/files.ts";
import { dayOf, fileOfDay, LINE_FORMAT, type LedgerLine } from "./ledger.ts";
import { recordCall } from "./ledger-totals.ts";
import { isAlive, ownName, startHeartbeat } from "../state/owners.ts";

/** How many ended calls wait for a ledger that cannot be written. Without a budget, calls go on meanwhile. */
const MAX_UNWRITTEN = 1000;

const OPEN_FORMAT: StoredFormat<{ calls: LedgerLine[] }> = {
  version: 1,
  parse({ calls }) {
    if (!Array.isArray(calls)) return undefined;
    return { calls: calls.filter(isObject).flatMap((call) => LINE_FORMAT.parse(call, LINE_FORMAT.version) ?? []) };
  },
};

const folderOf = (ledger: string): string => `${ledger}-open`;
const newName = (): string => `${ownName()}.${randomBytes(4).toString("hex")}.json`;

/** The open calls of every process. Read these before the ledger, so that a call which ends meanwhile is not missed. */
export function readOpenCalls(ledger: string): LedgerLine[] {
  const folder = folderOf(ledger);
  return namesIn(folder).flatMap((name) => readStored(join(folder, name), OPEN_FORMAT).value?.calls ?? []);
}

/** One bridge's way into the ledger. A call is open until it has been reported or given up, and then gets its one line. */
export class LedgerWriter {
  readonly #ledger: string;
  readonly #path: string;
  readonly #openByRun = new Map<object, LedgerLine[]>();
  /** Calls that have ended. They stay in the file of open calls until the ledger takes them. */
  #unwritten: LedgerLine[] = [];
  #fileSize = 0;
  #hasAdopted = false;
  /** Set by a check that passed, and cleared by any write that fails. */
  #isKnownWritable = false;

  constructor(ledger: string) {
    this.#ledger = ledger;
    this.#path = join(folderOf(ledger), newName());
  }

  /** Adds a run's ended calls to the ledger, and replaces its open ones. Returns false if the ledger refused a line. */
  update(run: object, ended: LedgerLine[], open: LedgerLine[]): boolean {
    if (open.length > 0) this.#openByRun.set(run, open);
    else this.#openByRun.delete(run);
    this.#unwritten.push(...ended);
    const isWritten = this.#writeEnded();
    if (isWritten && this.#openByRun.size === 0) this.#removeFile();
    else if (!attempt(() => this.#writeFile()) || !isWritten) this.#isKnownWritable = false;
    return isWritten;
  }

  /** Throws unless a call that began now could be counted. */
  checkWritable(): void {
    // A run under way writes at each call, which would have shown a failure.
    if (this.#isKnownWritable && this.#openByRun.size > 0) return;
    this.#isKnownWritable = false;
    makePrivateFolder(this.#ledger);
    appendFileSync(fileOfDay(this.#ledger, dayOf(new Date())), "", { mode: OWNER_ONLY });
    const isWritten = this.#writeEnded();
    this.#writeFile();
    if (!isWritten) throw new Error(`${this.#ledger} takes no more lines`);
    this.#isKnownWritable = true;
    if (this.#openByRun.size === 0) this.#removeFile();
  }

  #writeEnded(): boolean {
    if (!this.#hasAdopted) this.#adoptOrphans();
    const refused = this.#unwritten.findIndex((line) => !recordCall(this.#ledger, line));
    this.#unwritten = refused < 0 ? [] : this.#unwritten.slice(refused).slice(-MAX_UNWRITTEN);
    return refused < 0;
  }

  /** Nobody will report the calls of a process that has died, so their estimates are final. */
  #adoptOrphans(): void {
    this.#hasAdopted = true;
    const folder = folderOf(this.#ledger);
    for (const name of namesIn(folder)) {
      const [owner = ""] = name.split(".");
      const path = join(folder, name);
      if (isAlive(owner, path) || readStored(path, OPEN_FORMAT).state === "newer") continue;
      // Of several processes that try at once, only one can rename the file.
      const claimed = join(folder, newName());
      attempt(() => replace(path, claimed));
      this.#unwritten.push(...(readStored(claimed, OPEN_FORMAT).value?.calls ?? []));
      removeIfPossible(claimed);
    }
  }

  /** One write in place, padded over what was there. To truncate or rename would wait for the disk, at every call. */
  #writeFile(): true {
    const calls = [...this.#unwritten, ...[...this.#openByRun.values()].flat()];
    const text = toStoredText(OPEN_FORMAT, { calls });
    const size = Buffer.byteLength(text);
    this.#fileSize = Math.max(this.#fileSize, size);
    makePrivateFolder(folderOf(this.#ledger));
    const file = openSync(this.#path, constants.O_WRONLY | constants.O_CREAT, OWNER_ONLY);
    try {
      writeFileSync(file, text + " ".repeat(this.#fileSize - size));
    } finally {
      closeSync(file);
    }
    startHeartbeat(this.#path);
    return true;
  }

  #removeFile(): void {
    if (this.#fileSize > 0) removeIfPossible(this.#path);
    this.#fileSize = 0;
  }
}
