import { copyFileSync, existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { LocalAgentDocument } from "@cursor/sdk";
import { z } from "zod";
import type { AgentStart } from "../../../contract/records.ts";
import { readStored, type StoredFormat, toStoredText } from "../../../state/files.ts";
import { attempt, makePrivateFolder, namesIn, OWNER_ONLY, removeIfPossible, writeAnew } from "../../../system/files.ts";
import {
  checkpointPath,
  documentSchema,
  readAncestry,
  readCheckpoint,
  readRoot,
  writeCheckpoint,
} from "./checkpoint-files.ts";

const CHECKSUM_BYTES = 4;
/** A blob's id is the hex form of a digest of this length, and one blob names another by the digest itself. */
const ID_BYTES = 32;
/** How many bytes may come before the first id in a blob that lists others. */
const LIST_HEADER_BYTES = 12;

const schema = z.object({
  /** How many blobs the folder had, so that a lost one is noticed before a run starts. */
  blobs: z.number(),
  document: documentSchema,
  /** The checkpoint that the latest state descends from. */
  checkpoint: z.string().optional(),
  /** The blobs that were stored since then: those that were new, and those that the folder already had. */
  added: z.array(z.string()).optional(),
  reused: z.array(z.string()).optional(),
});

const FORMAT: StoredFormat<z.output<typeof schema>> = { version: 1, parse: (json) => schema.safeParse(json).data };

const nameOf = (blobId: string): string => encodeURIComponent(blobId);
const rootOf = (document?: LocalAgentDocument): string | undefined => document?.latestCheckpoint?.rootBlobId;

/**
 * One agent's state during one run: `agent.json`, a file per blob of its history, led by a checksum, and its checkpoints.
 *
 * Without a folder, or once the disk refuses a write, state stays in memory so that the run can finish. `agent.json`
 * exists only while the folder is whole, so a later run finds either all of the history or none.
 */
export class AgentFiles {
  /** Absent for a new agent, and if the state that the run was to start from cannot be had. */
  document?: LocalAgentDocument;
  readonly #agent?: AgentStart;
  readonly #onDamage: () => void;
  /** Each blob that this run has met. The SDK reads them all again at every tool step, for its transcript. */
  readonly #inMemory = new Map<string, Uint8Array>();
  readonly #onDisk: Set<string>;
  /** The blobs from this run that only list others, such as the list of a turn's steps. */
  readonly #lists = new Set<string>();
  readonly #startingRoot?: string;
  #checkpoint?: string;
  #added = new Set<string>();
  #reused = new Set<string>();
  #isWhole = true;

  constructor(agent: AgentStart | undefined, onDamage: () => void) {
    this.#agent = agent;
    this.#onDamage = onDamage;
    this.#onDisk = new Set(agent ? namesIn(join(agent.home, "blobs")) : []);
    if (!agent) return;
    attempt(() => mkdirSync(join(agent.home, "blobs"), { mode: 0o700 }));
    const saved = readStored(join(agent.home, "agent.json"), FORMAT).value;
    // A stopped run leaves blobs that were never counted. After a kill one may be half written, and would fail the next run.
    if ((saved?.blobs ?? 0) < this.#onDisk.size) {
      for (const name of this.#onDisk) if (!readBlob(agent.home, name)) this.#deleteBlob(name);
    }
    if (saved && saved.blobs <= this.#onDisk.size) {
      this.document = saved.document;
      this.#checkpoint = saved.checkpoint;
      this.#added = new Set(saved.added);
      // Before there were checkpoints, nothing said which blobs a state needs. So it may need any of them.
      this.#reused = new Set(saved.reused ?? this.#onDisk);
    }
    if (agent.checkpointBefore) this.#keepAs(agent.checkpointBefore);
    if (agent.from) this.#goTo(agent, agent.from);
    this.#startingRoot = rootOf(this.document);
  }

  /** False once some of the state exists only in memory. */
  get isWhole(): boolean {
    return this.#isWhole;
  }

  /** To be called once the run has finished. */
  saveCheckpoint(): void {
    if (this.#agent?.checkpointAfter) this.#keepAs(this.#agent.checkpointAfter);
  }

  saveDocument(document: LocalAgentDocument): void {
    const superseded = rootOf(this.document);
    this.document = document;
    if (rootOf(document) === superseded) return;
    if (superseded !== undefined) this.#dropSuperseded(superseded, rootOf(document));
    this.#saveAgent();
  }

  putBlob(id: string, data: Uint8Array): void {
    const name = nameOf(id);
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32BE(crc32(data));
    const content = Buffer.concat([checksum, data]);
    const known = this.#inMemory.get(name);
    this.#inMemory.set(name, content.subarray(CHECKSUM_BYTES));
    if (this.#onDisk.has(name)) {
      if (!this.#added.has(name)) this.#reused.add(name);
      if (known && Buffer.compare(known, data) === 0) return;
    } else {
      this.#added.add(name);
      if (this.#startsWithId(content.subarray(CHECKSUM_BYTES))) this.#lists.add(name);
    }
    const isWritten = this.#write((home) => {
      const path = join(home, "blobs", name);
      // A fork may share the old file by a hard link, so that file is replaced rather than overwritten.
      if (this.#onDisk.has(name)) rmSync(path);
      writeFileSync(path, content, { mode: OWNER_ONLY });
    });
    if (isWritten) this.#onDisk.add(name);
  }

  getBlob(id: string): Uint8Array | undefined {
    const name = nameOf(id);
    const home = this.#agent?.home;
    if (!home || this.#inMemory.has(name)) return this.#inMemory.get(name);
    if (!this.#onDisk.has(name)) return readEarlierRoot(home, id);
    const data = readBlob(home, name);
    if (data) {
      this.#inMemory.set(name, data);
      return data;
    }
    this.#giveUpFolder(home);
    this.#onDamage();
    return undefined;
  }

  /**
   * At each checkpoint Cursor writes a root that names the whole history, and a list of the turn's steps so far. Keeping
   * them all would take space that grows with the square of the steps.
   */
  #dropSuperseded(oldId: string, newId: string | undefined): void {
    const [before, after] = [oldId, newId].map((id) => id && this.#inMemory.get(nameOf(id)));
    for (const name of this.#lists) {
      if (!before || !after || !names(before, name) || names(after, name)) continue;
      this.#deleteBlob(name);
      this.#inMemory.delete(name);
    }
    if (oldId !== this.#startingRoot) {
      this.#deleteBlob(nameOf(oldId));
      this.#inMemory.delete(nameOf(oldId));
      return;
    }
    // The turn's message names the state before it, so that root stays readable: from its checkpoint, if it has one.
    this.#write((home) => {
      if (this.#checkpoint && linkRoot(home, this.#checkpoint, oldId)) this.#deleteBlob(nameOf(oldId));
    });
  }

  #startsWithId(data: Buffer): boolean {
    const idAt = (at: number): string => data.toString("hex", at, at + ID_BYTES);
    return Array.from({ length: LIST_HEADER_BYTES }, (_, at) => idAt(at)).some((id) => this.#onDisk.has(id));
  }

  #keepAs(id: string): void {
    const { document } = this;
    const rootId = rootOf(document);
    const root = rootId === undefined ? undefined : this.getBlob(rootId);
    if (!document || rootId === undefined || !root) return;
    const blobs = [...this.#added, ...this.#reused].filter((name) => name !== nameOf(rootId));
    this.#write((home) => writeCheckpoint(home, id, root, { parent: this.#checkpoint, blobs, document }));
    this.#setCheckpoint(id);
  }

  /** Drops whatever came after the latest checkpoint, and makes another checkpoint the latest state. */
  #goTo(agent: AgentStart, { home, checkpoint }: NonNullable<AgentStart["from"]>): void {
    const isFork = home !== agent.home;
    const isUsable = isFork || this.document !== undefined;
    const latestRoot = rootOf(this.document);
    this.document = undefined;
    this.#write(() => removeIfPossible(join(agent.home, "agent.json")));
    for (const name of this.#added) this.#deleteBlob(name);
    if (latestRoot !== undefined) this.#deleteBlob(nameOf(latestRoot));
    this.#setCheckpoint(undefined);
    if (checkpoint === undefined || !isUsable) return;

    const file = readCheckpoint(home, checkpoint);
    const root = file && readRoot(home, file);
    const rootId = rootOf(file?.document);
    if (!file || !root || rootId === undefined) return;
    if (isFork && !this.#copyAncestry(home, checkpoint)) return;
    this.putBlob(rootId, root);
    this.document = { ...file.document, agentId: agent.id };
    this.#setCheckpoint(checkpoint);
  }

  /** Takes over a checkpoint, its ancestors and their blobs, and nothing that came later or lies on another branch. */
  #copyAncestry(source: string, checkpoint: string): boolean {
    const ancestry = readAncestry(source, checkpoint);
    if (!ancestry) return false;
    return this.#write((home) => {
      makePrivateFolder(join(home, "checkpoints"));
      for (const [id, { blobs, document }] of ancestry) {
        linkOrCopy(checkpointPath(source, id), checkpointPath(home, id));
        linkRoot(home, id, rootOf(document));
        for (const name of blobs.filter((each) => !this.#onDisk.has(each))) {
          linkOrCopy(join(source, "blobs", name), join(home, "blobs", name));
          this.#onDisk.add(name);
        }
      }
    });
  }

  #setCheckpoint(checkpoint: string | undefined): void {
    this.#checkpoint = checkpoint;
    this.#added = new Set();
    this.#reused = new Set();
    this.#saveAgent();
  }

  #saveAgent(): void {
    const { document } = this;
    if (!document) return;
    const [added, reused] = [[...this.#added], [...this.#reused]];
    const saved = { blobs: this.#onDisk.size, document, checkpoint: this.#checkpoint, added, reused };
    this.#write((home) => writeAnew(join(home, "agent.json"), toStoredText(FORMAT, saved)));
  }

  #deleteBlob(name: string): void {
    this.#added.delete(name);
    this.#reused.delete(name);
    this.#lists.delete(name);
    if (this.#onDisk.delete(name)) this.#write((home) => removeIfPossible(join(home, "blobs", name)));
  }

  #write(action: (home: string) => void): boolean {
    const home = this.#agent?.home;
    if (!home || !this.#isWhole) return false;
    try {
      action(home);
    } catch {
      this.#giveUpFolder(home);
    }
    return this.#isWhole;
  }

  #giveUpFolder(home: string): void {
    this.#isWhole = false;
    removeIfPossible(join(home, "agent.json"));
  }
}

/** Undefined if the file does not match its checksum. */
function readBlob(home: string, name: string): Buffer | undefined {
  const content = attempt(() => readFileSync(join(home, "blobs", name)));
  if (!content || content.length < CHECKSUM_BYTES) return undefined;
  const data = content.subarray(CHECKSUM_BYTES);
  return content.readUInt32BE() === crc32(data) ? data : undefined;
}

function names(blob: Uint8Array, id: string): boolean {
  return Buffer.from(blob.buffer, blob.byteOffset, blob.length).includes(id, 0, "hex");
}

/** Gives a checkpoint's file its root's id as a second name. False if the checkpoint has another root. */
function linkRoot(home: string, checkpoint: string, rootId: string | undefined): boolean {
  if (rootId === undefined || rootOf(readCheckpoint(home, checkpoint)?.document) !== rootId) return false;
  const path = checkpointPath(home, rootId);
  if (!existsSync(path)) linkOrCopy(checkpointPath(home, checkpoint), path);
  return true;
}

function readEarlierRoot(home: string, rootId: string): Buffer | undefined {
  const file = readCheckpoint(home, rootId);
  return file && readRoot(home, file);
}

/** A hard link takes no space, and keeps the content alive for as long as either agent needs it. */
function linkOrCopy(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch {
    copyFileSync(from, to);
  }
}
