import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { LocalAgentDocument } from "@cursor/sdk";
import { z } from "zod";
import { attempt, namesIn, OWNER_ONLY, readJson, removeIfPossible, writeAnew } from "../../../system/files.ts";

const VERSION = 1;
const CHECKSUM_BYTES = 4;

const stored = z.object({
  version: z.literal(VERSION),
  blobs: z.number(),
  document: z.looseObject({
    agentId: z.string(),
    latestCheckpoint: z.object({ schemaVersion: z.literal(1), rootBlobId: z.string() }),
  }),
});

/**
 * One agent's state: `agent.json`, and a file per blob of its history, led by a checksum.
 *
 * Without a folder, or once the disk refuses a write, state stays in memory so that the run can finish. `agent.json`
 * exists only while the folder is whole, so a later run finds either all of the history or none.
 */
export class AgentFiles {
  document?: LocalAgentDocument;
  readonly #home?: string;
  readonly #onDamage: () => void;
  /** Each blob that this run has met. The SDK reads them all again at every tool step, for its transcript. */
  readonly #inMemory = new Map<string, Uint8Array>();
  readonly #onDisk: Set<string>;
  #isWhole = true;

  constructor(home: string | undefined, onDamage: () => void) {
    this.#home = home;
    this.#onDamage = onDamage;
    this.#onDisk = new Set(home ? namesIn(join(home, "blobs")) : []);
    if (!home) return;
    attempt(() => mkdirSync(join(home, "blobs"), { mode: 0o700 }));
    const saved = stored.safeParse(readJson(join(home, "agent.json"))).data;
    if (saved && saved.blobs <= this.#onDisk.size) this.document = saved.document as unknown as LocalAgentDocument;
  }

  /** False once some of the state exists only in memory. */
  get isWhole(): boolean {
    return this.#isWhole;
  }

  saveDocument(document: LocalAgentDocument): void {
    const movedOn = document.latestCheckpoint?.rootBlobId !== this.document?.latestCheckpoint?.rootBlobId;
    this.document = document;
    if (!movedOn) return;
    const json = JSON.stringify({ version: VERSION, blobs: this.#onDisk.size, document });
    this.#write((home) => writeAnew(join(home, "agent.json"), json));
  }

  putBlob(id: string, data: Uint8Array): void {
    const name = encodeURIComponent(id);
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32BE(crc32(data));
    const content = Buffer.concat([checksum, data]);
    this.#inMemory.set(name, content.subarray(CHECKSUM_BYTES));
    if (this.#write((home) => writeFileSync(join(home, "blobs", name), content, { mode: OWNER_ONLY }))) {
      this.#onDisk.add(name);
    }
  }

  getBlob(id: string): Uint8Array | undefined {
    const name = encodeURIComponent(id);
    const home = this.#home;
    if (!home || this.#inMemory.has(name) || !this.#onDisk.has(name)) return this.#inMemory.get(name);
    const content = attempt(() => readFileSync(join(home, "blobs", name)));
    const data = content?.subarray(CHECKSUM_BYTES);
    if (data && attempt(() => content?.readUInt32BE()) === crc32(data)) {
      this.#inMemory.set(name, data);
      return data;
    }
    this.#giveUpFolder(home);
    this.#onDamage();
    return undefined;
  }

  #write(action: (home: string) => void): boolean {
    if (!this.#home || !this.#isWhole) return false;
    try {
      action(this.#home);
    } catch {
      this.#giveUpFolder(this.#home);
    }
    return this.#isWhole;
  }

  #giveUpFolder(home: string): void {
    this.#isWhole = false;
    removeIfPossible(join(home, "agent.json"));
  }
}
