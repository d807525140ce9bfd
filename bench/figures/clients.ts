// What the model reads when the real Claude Code and Codex are in use.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { CLIENTS_FOLDER } from "../../smoke/target/hosts.ts";
import { CLAUDE, type Client, CODEX, prepareHome } from "../clients/clients.ts";
import { type Body, countNewContent } from "../clients/content.ts";
import { playClientDay } from "../clients/day.ts";
import { type Figure, firstRead } from "../measure.ts";
import { DIST, printed, type Rig, stop } from "../rig.ts";
import { DELTA, PLAIN, promptFor } from "../work.ts";

/** Stands where the client's own vendor would, and gives the first request that has tools. */
async function askOwnVendor(rig: Rig, client: Client, args: string[]): Promise<Body> {
  const first = Promise.withResolvers<Body>();
  const server = createServer((request, response) => {
    void json(request)
      .then((body) => (body as Body).tools?.length && first.resolve(body as Body))
      .catch(() => {})
      .finally(() => response.writeHead(400).end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  rig.defer(() => server.close().closeAllConnections());
  const plain = client.plain(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const { project, env } = prepareHome(rig, client);
  const child = rig.spawn(join(CLIENTS_FOLDER, client.id), [...plain.args, ...args], { ...env, ...plain.env }, project);
  child.stdin.end(promptFor(PLAIN));
  child.once("close", () => first.reject(new Error(`${client.name} sent no request`)));
  return first.promise.finally(() => stop(child));
}

const firstReadIn = (client: Client): Figure =>
  firstRead(`${client.name}, with 120 MCP tools`, async (rig) => {
    const args = [...client.args.oneShot, "--model", client.models[0], ...client.args.always];
    const { project, env } = prepareHome(rig, client);
    const launch = [join(DIST, "cli", "main.js"), "launch", client.id, "--", ...args];
    const child = rig.spawn(process.execPath, launch, env, project);
    child.stdin.end(promptFor(PLAIN));
    await Promise.all([printed(child, new RegExp(DELTA.trim())), once(child, "close")]);
    return countNewContent([await askOwnVendor(rig, client, args)]);
  });

const dayIn = (client: Client): Figure => ({
  title: `Read by the model in 20 turns of ${client.name}, with 120 MCP tools`,
  floor: "the new content in its requests",
  unit: "kB",
  target: 1.05,
  async measure(rig) {
    const { readBytes, newBytes } = await playClientDay(rig, client);
    return { ours: [readBytes / 1000], floor: [newBytes / 1000] };
  },
});

export const CLIENT_FIGURES: Record<string, Figure> = {
  "claude-day": dayIn(CLAUDE),
  "codex-day": dayIn(CODEX),
  "claude-first-read": firstReadIn(CLAUDE),
  "codex-first-read": firstReadIn(CODEX),
};
