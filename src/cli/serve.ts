import { describeSignIn } from "../backends/registry.ts";
import { type HostBridge, openBridge } from "../bridge.ts";
import { BridgeError, messageOf, toBridgeError } from "../contract/errors.ts";
import type { RequestSummary } from "../hosts/http/app.ts";
import { type RunningServer, startServer } from "../hosts/http/server.ts";
import { readCodexInstructions, toCodexCatalog } from "../launch/codex-catalog.ts";
import { DEFAULT_PORT, findServers, registerServer, urlOfPort } from "../state/servers.ts";
import { loadToken } from "../state/token.ts";
import { errorCode } from "../system/files.ts";
import { VERSION } from "../system/installation.ts";
import { findPaths } from "../system/paths.ts";
import { findProgram } from "../system/programs.ts";
import { withoutControlCodes } from "../system/redact.ts";
import { loadSettings, type Settings } from "../system/settings.ts";
import { complain, print, tell } from "./output.ts";
import { describeRequest } from "./serve-lines.ts";
import { startInBackground, stopServers } from "./serve-background.ts";
import { stopSignal } from "./stop-signal.ts";

export interface ServeOptions {
  port?: number;
  detach?: boolean;
  stop?: boolean;
}

export async function serveCommand({ port, detach, stop }: ServeOptions): Promise<void> {
  // Stopping needs no settings, so it also works while they are broken.
  if (stop) return stopServers(findPaths(process.env), port);
  const settings = loadSettings(process.env);
  await (detach ? serveDetached : serveHere)(port ?? settings.port ?? DEFAULT_PORT, settings);
}

async function serveHere(port: number, settings: Settings): Promise<void> {
  const { env } = process;
  const paths = findPaths(env);
  const token = loadToken(settings, paths);
  const bridge = openBridge(settings, env, { secrets: [token] });
  const { log } = bridge;
  let instructions: Promise<string> | undefined;
  let server: RunningServer;
  try {
    server = await startServer(port, {
      bridge,
      token,
      log,
      health: { version: VERSION, pid: process.pid },
      async codexCatalog() {
        instructions ??= readCodexInstructions(findProgram("codex", env), env);
        return toCodexCatalog(bridge.models(), await instructions);
      },
      onRequest: report,
    });
  } catch (error) {
    await bridge.close();
    return complain(cannotListen(port, error));
  }
  const stopped = stopSignal();
  log("info", "server started", { url: server.url });
  // The server is of use even when nobody reads its output.
  for (const output of [process.stdout, process.stderr]) {
    output.on("error", (cause) => log("warn", "could not print", { cause }));
  }
  const unregister = registerServer(paths, server.url);
  process.stdout.write(banner(server.url, paths.log, "Press Ctrl+C to stop."));
  void checkSignIn(bridge);
  log("info", "server stopping", { signal: await stopped });
  await server.close();
  unregister();
}

async function serveDetached(port: number, settings: Settings): Promise<void> {
  const paths = findPaths(process.env);
  const running = (await findServers(paths)).find(({ url }) => url === urlOfPort(port));
  if (running?.responding && running.version === VERSION) {
    return print(`anycursor is already serving at ${running.url}, as process ${running.pid}.`);
  }
  if (running) {
    const state = running.responding ? `runs version ${running.version}, not ${VERSION}` : "does not answer";
    return complain(`The server at ${running.url} ${state}. Run \`anycursor serve --stop\` first.`);
  }
  const started = await startInBackground(port);
  if ("problem" in started) return complain(started.problem);
  process.stdout.write(banner(started.url, paths.log, "To stop it, run: anycursor serve --stop"));
  if (!describeSignIn(settings, process.env).source) warn(new BridgeError("not-signed-in"));
}

function report(request: RequestSummary): void {
  if (process.stdout.isTTY) process.stdout.write(`${describeRequest(request)}\n`);
  for (const warning of request.warnings ?? []) tell(warning);
}

/** Says at once what the first request would run into. It also starts the engine, so that request need not wait. */
async function checkSignIn({ account, catalog }: HostBridge): Promise<void> {
  try {
    await account.identify();
    await catalog.refreshIfStale();
  } catch (thrown) {
    const error = toBridgeError(thrown);
    if (error.code !== "closed") warn(error);
  }
}

function warn({ message, code }: BridgeError): void {
  tell(`${message} (${code})`);
}

function cannotListen(port: number, error: unknown): string {
  if (errorCode(error) !== "EADDRINUSE") {
    return `Cannot listen on port ${port}: ${messageOf(error)}. Choose another with --port.`;
  }
  const remedy = "Stop that program, or choose another port with --port and point your clients at it.";
  return `Port ${port} is taken, by another program or another \`anycursor serve\`. ${remedy}`;
}

/** For PowerShell on Windows, and for sh elsewhere. */
function exportLine(urlVariable: string, url: string, tokenVariable: string): string {
  return process.platform === "win32"
    ? `$env:${urlVariable} = "${url}"; $env:${tokenVariable} = anycursor token`
    : `export ${urlVariable}=${url} ${tokenVariable}="$(anycursor token)"`;
}

function banner(url: string, logPath: string, howToStop: string): string {
  return `anycursor is serving Cursor's models at ${url}

OpenAI clients
  ${exportLine("OPENAI_BASE_URL", `${url}/v1`, "OPENAI_API_KEY")}
Anthropic clients
  ${exportLine("ANTHROPIC_BASE_URL", url, "ANTHROPIC_AUTH_TOKEN")}

The log is ${withoutControlCodes(logPath)}. ${howToStop}
`;
}
