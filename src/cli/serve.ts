import { type HostBridge, openBridge } from "../bridge.ts";
import { messageOf, toBridgeError } from "../contract/errors.ts";
import { type RunningServer, startServer } from "../hosts/http/server.ts";
import { errorCode } from "../system/files.ts";
import { createLog } from "../system/log.ts";
import { findPaths } from "../system/paths.ts";
import { Redactor, withoutControlCodes } from "../system/redact.ts";
import { loadSettings } from "../system/settings.ts";
import { chooseKey } from "../backends/registry.ts";
import { loadToken } from "../state/token.ts";
import { complain } from "./output.ts";
import { stopSignal } from "./stop-signal.ts";

export async function serve(port: number): Promise<void> {
  const { env } = process;
  const settings = loadSettings(env);
  const paths = findPaths(env);
  const token = loadToken(settings, paths);
  const redactor = new Redactor();
  redactor.add(token);
  redactor.add(chooseKey(env));
  const log = createLog(paths.log, settings.logLevel, redactor);
  const bridge = openBridge(settings, env);

  let server: RunningServer;
  try {
    server = await startServer(port, { bridge, token, log });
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
  process.stdout.write(banner(server.url, paths.log));
  void checkSignIn(bridge);
  log("info", "server stopping", { signal: await stopped });
  await server.close();
}

/** Says at once what the first request would run into. It also starts the engine, so that request need not wait. */
async function checkSignIn({ account, catalog }: HostBridge): Promise<void> {
  try {
    await account.identify();
    await catalog.refreshIfStale();
  } catch (thrown) {
    const { code, message } = toBridgeError(thrown);
    if (code !== "closed") process.stderr.write(`anycursor: ${withoutControlCodes(message)} (${code})\n`);
  }
}

function cannotListen(port: number, error: unknown): string {
  if (errorCode(error) !== "EADDRINUSE") {
    return `Cannot listen on port ${port}: ${messageOf(error)}. Choose another with --port.`;
  }
  const remedy = "Stop that program, or choose another port with --port and point your clients at it.";
  return `Port ${port} is taken, by another program or another "anycursor serve". ${remedy}`;
}

/** For PowerShell on Windows, and for sh elsewhere. */
function exportLine(urlVariable: string, url: string, tokenVariable: string): string {
  return process.platform === "win32"
    ? `$env:${urlVariable} = "${url}"; $env:${tokenVariable} = anycursor token`
    : `export ${urlVariable}=${url} ${tokenVariable}="$(anycursor token)"`;
}

function banner(url: string, logPath: string): string {
  return `anycursor is serving Cursor's models at ${url}

OpenAI clients
  ${exportLine("OPENAI_BASE_URL", `${url}/v1`, "OPENAI_API_KEY")}
Anthropic clients
  ${exportLine("ANTHROPIC_BASE_URL", url, "ANTHROPIC_AUTH_TOKEN")}

The log is ${withoutControlCodes(logPath)}. Press Ctrl+C to stop.
`;
}
