// Starts a server that outlives the command, and stops servers again.
import { homedir } from "node:os";
import { text as readAll } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { findServers, isRegistered, type ServerInfo, urlOfPort } from "../state/servers.ts";
import { startDetached } from "../system/child.ts";
import { isFolder } from "../system/files.ts";
import { COMMAND_SCRIPT } from "../system/installation.ts";
import type { Paths } from "../system/paths.ts";
import { complain, print } from "../terminal/output.ts";

const STOP_LIMIT_MS = 15_000;
const POLL_MS = 50;

interface Announcement {
  url: string;
}

/** Resolves once the server listens, or with its own complaint if it cannot. */
export async function startInBackground(port: number): Promise<Announcement | { problem: string }> {
  const { child, exited } = startDetached(process.execPath, [COMMAND_SCRIPT, "serve", "--port", String(port)], {
    // The present folder may be deleted or unmounted while the server runs.
    cwd: isFolder(homedir()) ? homedir() : undefined,
    env: process.env,
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  if (!child?.stderr) return { problem: `The server could not be started: ${(await exited).status}` };
  child.ref();
  const complaint = readAll(child.stderr).catch(() => "");
  const announced = new Promise<Announcement>((resolve) => child.once("message", resolve));
  const announcement = await Promise.race([announced, exited.then(() => undefined)]);
  if (!announcement) {
    const problem = (await complaint).trim().replace(/^anycursor: /, "");
    return { problem: problem || `The server stopped at once, with ${(await exited).status}.` };
  }
  if (child.connected) child.disconnect();
  child.stderr.destroy();
  child.unref();
  return announcement;
}

/** Tells the command that started this server in the background, if one did, where the server listens. */
export function announceToStarter(url: string): void {
  // The callback takes the error if that command has gone, which is no reason to stop serving.
  process.send?.({ url } satisfies Announcement, () => {});
}

/** Stops every `anycursor serve` of this user's state folder, or only the one on this port. */
export async function stopServers(paths: Paths, port: number | undefined): Promise<void> {
  const servers = (await findServers(paths)).filter(({ url }) => port === undefined || url === urlOfPort(port));
  if (servers.length === 0) print(`No server is running${port === undefined ? "" : ` on port ${port}`}.`);
  await Promise.all(servers.map((server) => stopServer(paths, server)));
}

async function stopServer(paths: Paths, { pid, url, responding }: ServerInfo): Promise<void> {
  const byHand = `If process ${pid} is that server, end it yourself.`;
  // A server that is silent cannot confirm that the process id is still its own.
  if (!responding) return complain(`The server at ${url} does not answer. ${byHand}`);
  process.kill(pid, "SIGTERM");
  // It is not our child, so there is no event to wait for.
  for (let waited = 0; waited < STOP_LIMIT_MS; waited += POLL_MS) {
    if (!isRegistered(paths, pid)) return print(`Stopped the server at ${url}.`);
    await sleep(POLL_MS);
  }
  complain(`The server at ${url} has not stopped. ${byHand}`);
}
