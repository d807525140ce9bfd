// How long the server keeps other clients waiting while it deals with input that is costly to read or check.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { zstdCompressSync } from "node:zlib";
import { TOKEN } from "../chat-client.ts";
import { WORDS_PATTERN } from "../hostile-model.ts";
import { type Figure, interleave, timed } from "../measure.ts";
import { DIST, printed, Rig } from "../rig.ts";
import { MODEL } from "../work.ts";

const PROBE_GAP_MS = 5;

/** A time counts only if the request met the fate that is expected of it. */
async function post(url: string, body: string | Uint8Array, status: number): Promise<void> {
  const encoding = typeof body === "string" ? "identity" : "zstd";
  const headers = { authorization: `Bearer ${TOKEN}`, "content-encoding": encoding };
  const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body });
  const text = await response.text();
  if (response.status !== status) throw new Error(`expected ${status}, and got ${response.status}: ${text}`);
}

function chatBody(content: unknown, more: object = {}): string {
  return JSON.stringify({ model: MODEL, messages: [{ role: "user", content }], ...more });
}

async function sendHostile(url: string, bomb: Uint8Array): Promise<void> {
  const format = { type: "json_schema", json_schema: { schema: { type: "string", pattern: WORDS_PATTERN } } };
  await post(url, chatBody(crypto.randomUUID(), { response_format: format }), 502);
  await post(url, chatBody([{ type: "image_url", image_url: { url: `data:${"a".repeat(800_000)}` } }]), 400);
  await post(url, bomb, 413);
}

/** The longest that `/health` takes to answer while `work` lasts. */
async function longestWait(url: string, work: Promise<void>): Promise<number> {
  let longest = 0;
  do longest = Math.max(longest, await timed(async () => (await fetch(`${url}/health`)).text()));
  while (!(await Promise.race([work.then(() => true), sleep(PROBE_GAP_MS, false)])));
  return longest;
}

export const HEALTH_FIGURE: Figure = {
  title: "Longest wait for `/health` beside a backtracking pattern, an 800 kB bad image URL and a 640 MB zstd body",
  floor: "the same beside a plain request",
  unit: "ms",
  ceiling: 1000,
  measure: () =>
    Rig.use(join(import.meta.dirname, "..", "hostile-model.ts"), async (rig) => {
      const args = [join(DIST, "cli", "main.js"), "serve", "--port", "0"];
      const server = rig.spawn(process.execPath, args, { ...rig.home(), ANYCURSOR_TOKEN: TOKEN });
      const url = await printed(server, /http:[\d./:]+(?=\s)/);
      const bomb = zstdCompressSync(Buffer.alloc(640 * 1024 * 1024, " "));
      return interleave(
        { warmUps: 1, rounds: 7 },
        {
          ours: () => longestWait(url, sendHostile(url, bomb)),
          floor: () => longestWait(url, post(url, chatBody(crypto.randomUUID()), 200)),
        },
      );
    }),
};
