// A loopback stand-in for Cursor's backend.
import { EventEmitter, once } from "node:events";
import type { IncomingHttpHeaders } from "node:http";
import { answerAccountCall, type CatalogModel, type Cost, DEFAULT_MODELS, Tokens } from "./account.ts";
import { Channel } from "./channel.ts";
import { CloudService } from "./cloud.ts";
import { frameReader, type HttpRequest, type HttpResponse, readBody } from "./connect.ts";
import { listen, type Tls } from "./listener.ts";
import { Logins } from "./logins.ts";
import { SPILL_OVER_BYTES } from "./paging.ts";
import { promptScript } from "./prompt-script.ts";
import { type Habits, Run, type Script } from "./run.ts";
import { Tunnels } from "./tunnels.ts";
import { countEntries } from "./view.ts";

export { promptScript };
export type { Run, Script };

interface Options extends Partial<Habits> {
  script?: Script;
  models?: CatalogModel[];
  port?: number;
  /** Tells the client to use HTTP/2 for runs, for all keys or for some. Otherwise it chooses: HTTP/1.1 without `tls`. */
  http2?: boolean | ((apiKey: string) => boolean);
  tls?: Tls;
  hang?: StandIn["hang"];
  acceptKey?: (key: string) => boolean;
  /** A free plan cannot list models, which the SDK does before each new agent. */
  isFree?: boolean;
  billing?: StandIn["billing"];
  onRunEnd?: (run: Run) => void;
}

interface Call {
  at: number;
  http: string;
  method?: string;
  path: string;
  headers: IncomingHttpHeaders;
  remotePort?: number;
  body?: Buffer;
}

export interface StandIn {
  readonly url: string;
  /** Every agent run. */
  readonly requests: Run[];
  /** Every HTTP request. */
  readonly calls: Call[];
  /** The cloud agents. */
  readonly cloud: CloudService;
  /** Read as each run starts, so it can be swapped between runs. */
  script: Script;
  /** Also read as each run starts. */
  habits: Habits;
  /** The account's catalog. */
  models: CatalogModel[];
  /** Requests whose path matches are never answered. Runs and their HTTP/1.1 appends are exempt. */
  hang: (path: string) => boolean;
  /** What an agent that has run was charged. Undefined stands for a charge that Cursor has not worked out yet. */
  billing: (agentId: string) => Cost | undefined;
  openRuns: () => Run[];
  /** The first past or future run that matches, once its rules and history are loaded. */
  waitForRun: (predicate?: (run: Run) => unknown) => Promise<Run>;
  /** Runs that carry a token issued before now fail with `unauthenticated`. */
  expireTokens: () => void;
  dropConnections: () => void;
  close: () => Promise<void>;
}

export async function startStandIn({
  script = promptScript,
  models = DEFAULT_MODELS,
  port = 0,
  http2 = false,
  tls,
  hang = () => false,
  acceptKey = (key) => key !== "" && !key.includes("invalid"),
  isFree = false,
  billing = () => undefined,
  onRunEnd,
  ...habits
}: Options = {}): Promise<StandIn> {
  const tunnels = new Tunnels();
  const tokens = new Tokens();
  const logins = new Logins();
  const prepared = new WeakSet<Run>();
  const events = new EventEmitter<{ prepared: [] }>().setMaxListeners(0);

  function startScript(run: Run): unknown {
    prepared.add(run);
    events.emit("prepared");
    return standIn.script(run);
  }

  function billOf(agentId: string) {
    const runs = standIn.requests.filter((run) => run.conversationId === agentId);
    return runs.length > 0 ? { calls: runs.flatMap((run) => run.reported), cost: standIn.billing(agentId) } : undefined;
  }

  async function serveRun(channel: Channel, request: HttpRequest, response: HttpResponse): Promise<void> {
    const socket = listener.socketOf(request);
    channel.attach(response, () => socket?.destroy());
    const transport = request.httpVersionMajor === 2 ? "http/2.0" : "http/1.1";
    const grant = tokens.grantFor(request.headers);
    const origin = { transport, headers: { ...request.headers }, apiKey: grant?.apiKey } as const;
    const run = new Run(channel, await channel.opening, origin, standIn.habits);
    standIn.requests.push(run);
    if (grant?.expired) run.fail("unauthenticated", "stand-in: the access token has expired");
    else void run.play(startScript);
    await run.ended;
    onRunEnd?.(run);
  }

  async function route(request: HttpRequest, response: HttpResponse): Promise<void> {
    const path = request.url?.split("?")[0] ?? "";
    const { remotePort } = request.socket;
    const { method, headers } = request;
    const call: Call = { at: Date.now(), http: request.httpVersion, method, path, headers, remotePort };
    standIn.calls.push(call);
    if (path === "/agent.v1.AgentService/Run") {
      const channel = new Channel();
      request.on(
        "data",
        frameReader((payload) => channel.receive(payload)),
      );
      return serveRun(channel, request, response);
    }
    const body = await readBody(request);
    if (path === "/agent.v1.AgentService/RunSSE") return serveRun(tunnels.open(body), request, response);
    if (path === "/aiserver.v1.BidiService/BidiAppend") tunnels.append(body);
    else {
      call.body = body;
      if (standIn.hang(path)) return;
    }
    if (standIn.cloud.serve(request, body, response, acceptKey)) return;
    const answer =
      logins.answer(request.url ?? "", body) ??
      answerAccountCall(path, request.headers, { models: standIn.models, http2, acceptKey, tokens, isFree, billOf });
    response.writeHead(answer.status, { "content-type": answer.type }).end(answer.body);
  }

  const listener = await listen(
    (request, response) => {
      route(request, response).catch((error: Error) => response.destroy(error));
    },
    { port, tls },
  );

  const standIn: StandIn = {
    url: listener.url,
    requests: [],
    calls: [],
    cloud: new CloudService(),
    script,
    habits: {
      heartbeatMs: 5000,
      spillOverBytes: SPILL_OVER_BYTES,
      checkpoints: "current",
      summarizer: countEntries,
      ...habits,
    },
    models,
    hang,
    billing,
    openRuns: () => standIn.requests.filter((run) => !run.signal.aborted),
    async waitForRun(predicate = () => true) {
      for (;;) {
        const run = standIn.requests.find((candidate) => prepared.has(candidate) && predicate(candidate));
        if (run) return run;
        await once(events, "prepared");
      }
    },
    expireTokens: () => tokens.expireAll(),
    dropConnections() {
      // First, so that their outcome does not blame the client.
      for (const run of standIn.openRuns()) run.drop();
      listener.dropAll();
    },
    close: () => listener.close(),
  };
  return standIn;
}
