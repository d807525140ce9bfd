// Cursor's state at the end of each turn, as `checkpoints/<id>.json` in an agent's folder. A file is never changed.
//
// A state is a root blob that names every message so far, so whole copies would take space that grows with the square
// of the number of turns. Each root is therefore stored as its difference from an earlier one.
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { LocalAgentDocument } from "@cursor/sdk";
import { z } from "zod";
import { readStored, type StoredFormat, writeStored } from "../../../state/files.ts";

/** The shortest run of bytes that is looked for in the earlier root. */
const BLOCK_BYTES = 32;

export const documentSchema = z
  .looseObject({
    agentId: z.string(),
    latestCheckpoint: z.object({ schemaVersion: z.literal(1), rootBlobId: z.string() }),
  })
  .transform((document) => document as unknown as LocalAgentDocument);

const schema = z.object({
  /** The checkpoint that this one's turn started from. */
  parent: z.string().optional(),
  /** How many ancestors it has. */
  depth: z.int().nonnegative(),
  /** The blobs that were stored since the parent. */
  blobs: z.array(z.string().regex(/^[^/\\]+$/)),
  /** It holds the key to the blobs, so it has to go with them. */
  document: documentSchema,
  /** The ancestor whose root the pieces refer to. */
  base: z.string().optional(),
  /** The root: new bytes in base64, and ranges of the base's root. */
  pieces: z.array(z.union([z.string(), z.tuple([z.int(), z.int()])])),
  checksum: z.number(),
});

export type CheckpointFile = z.output<typeof schema>;
type Piece = CheckpointFile["pieces"][number];

const FORMAT: StoredFormat<CheckpointFile> = { version: 1, parse: (json) => schema.safeParse(json).data };

export const checkpointPath = (home: string, id: string): string =>
  join(home, "checkpoints", `${encodeURIComponent(id)}.json`);

export function readCheckpoint(home: string, id: string): CheckpointFile | undefined {
  return readStored(checkpointPath(home, id), FORMAT).value;
}

/** Undefined if the checkpoint, or one that it builds on, is missing or damaged. */
export function readRoot(home: string, file: CheckpointFile): Buffer | undefined {
  let base: Buffer | undefined = Buffer.alloc(0);
  if (file.base !== undefined) {
    const earlier = readCheckpoint(home, file.base);
    base = earlier && earlier.depth < file.depth ? readRoot(home, earlier) : undefined;
  }
  if (!base) return undefined;
  const root = Buffer.concat(
    file.pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece, "base64") : base.subarray(...piece))),
  );
  return crc32(root) === file.checksum ? root : undefined;
}

/** The checkpoint and its ancestors, by id. Undefined if any of them is missing or damaged. */
export function readAncestry(home: string, id: string): Map<string, CheckpointFile> | undefined {
  const ancestry = new Map<string, CheckpointFile>();
  for (let next: string | undefined = id; next !== undefined; ) {
    const file = readCheckpoint(home, next);
    if (!file || ancestry.has(next)) return undefined;
    ancestry.set(next, file);
    next = file.parent;
  }
  return ancestry;
}

/** It throws if the file system refuses. */
export function writeCheckpoint(
  home: string,
  id: string,
  root: Uint8Array,
  fields: Pick<CheckpointFile, "parent" | "blobs" | "document">,
): void {
  const parent = fields.parent === undefined ? undefined : readCheckpoint(home, fields.parent);
  const depth = parent ? parent.depth + 1 : 0;
  // The base is the ancestor whose depth is ours without its lowest set bit, as in Subversion's skip-deltas. Reading any
  // root then takes only about log2(depth) files. That ancestor is always on the parent's own chain of bases.
  let [baseId, base] = [fields.parent, parent];
  while (base && base.depth > (depth & (depth - 1))) {
    baseId = base.base;
    base = baseId === undefined ? undefined : readCheckpoint(home, baseId);
  }
  const baseRoot = base && readRoot(home, base);
  const pieces = difference(baseRoot ?? Buffer.alloc(0), Buffer.from(root));
  const file = { ...fields, depth, base: baseRoot && baseId, pieces, checksum: crc32(root) };
  writeStored(checkpointPath(home, id), FORMAT, file);
}

/** Spells out `root` with ranges of `base` wherever they have a block in common. */
function difference(base: Buffer, root: Buffer): Piece[] {
  const blockAt = (bytes: Buffer, at: number): string => bytes.toString("latin1", at, at + BLOCK_BYTES);
  const blocks = new Map<string, number>();
  for (let at = base.length - BLOCK_BYTES; at >= 0; at -= BLOCK_BYTES) blocks.set(blockAt(base, at), at);

  const pieces: Piece[] = [];
  let done = 0;
  for (let at = 0; at + BLOCK_BYTES <= root.length; ) {
    const start = blocks.get(blockAt(root, at));
    if (start === undefined) {
      at++;
      continue;
    }
    let length = BLOCK_BYTES;
    while (at + length < root.length && base[start + length] === root[at + length]) length++;
    if (at > done) pieces.push(root.toString("base64", done, at));
    pieces.push([start, start + length]);
    at += length;
    done = at;
  }
  if (done < root.length) pieces.push(root.toString("base64", done));
  return pieces;
}
