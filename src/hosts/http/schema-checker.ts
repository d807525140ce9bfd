// Checks JSON against a client's schema. A schema can make that take arbitrarily long, so it happens in a worker thread,
// which is stopped at a time limit. The server stays free meanwhile.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { digestOf } from "../../contract/records.ts";
import type { Check, Verdict } from "./schema-worker.ts";

const TIME_LIMIT_MS = 5000;
const MEMORY_LIMIT_MB = 512;
const MAX_REMEMBERED = 1000;

/** Digests of the schemas that have compiled. A client sends the same tools with every request. */
const usable = new Set<string>();
let idleWorker: Worker | undefined;
/** Checks take turns, so that each has the whole time limit to itself. */
let lastCheck: Promise<unknown> = Promise.resolve();

/** Why no JSON could be checked against this schema, if that is so. */
export async function faultOfSchema(schema: object): Promise<string | undefined> {
  const digest = digestOf(JSON.stringify(schema));
  if (usable.has(digest)) return undefined;
  const { unchecked } = await checkSchema(schema, "null");
  if (usable.size >= MAX_REMEMBERED) usable.clear();
  if (!unchecked) usable.add(digest);
  return unchecked;
}

export function checkSchema(schema: object, json: string): Promise<Verdict> {
  const verdict = lastCheck.then(() => checkInWorker({ schema, json }));
  lastCheck = verdict.catch(() => {});
  return verdict;
}

async function checkInWorker(check: Check): Promise<Verdict> {
  const worker = idleWorker ?? (await startWorker());
  idleWorker = undefined;
  try {
    worker.postMessage(check);
    const [verdict] = await once(worker, "message", { signal: AbortSignal.timeout(TIME_LIMIT_MS) });
    idleWorker = worker;
    return verdict;
  } catch {
    void worker.terminate();
    return { unchecked: "it takes too much time or memory" };
  }
}

/** Resolves once the worker has loaded its libraries, since that time does not count toward the limit. */
async function startWorker(): Promise<Worker> {
  const resourceLimits = { maxOldGenerationSizeMb: MEMORY_LIMIT_MB };
  const worker = new Worker(new URL("./schema-worker.js", import.meta.url), { resourceLimits, execArgv: [] });
  await once(worker, "message");
  worker.unref();
  // `once` reports an error during a check. One that comes after the time limit must not end the server.
  return worker.on("error", () => {});
}
