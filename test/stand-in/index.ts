// A loopback stand-in for Cursor's backend.
import { answerAccountCall, type CatalogModel, DEFAULT_MODELS } from "./account.ts";
import { Channel } from "./channel.ts";
import { frameReader, type HttpRequest, type HttpResponse, readBody } from "./connect.ts";
import { listen } from "./listener.ts";
import { promptScript } from "./prompt-script.ts";
import { Run, type Script } from "./run.ts";
import { Tunnels } from "./tunnels.ts";

export { DEFAULT_MODELS, promptScript };
export type { Run, Script };

interface Options {
  script?: Script;
  models?: CatalogModel[];
  port?: number;
  /** Tells the client to use HTTP/2 for runs. */
  http2?: boolean;
  heartbeatMs?: number;
  acceptKey?: (key: string) => boolean;
  onRunEnd?: (run: Run) => void;
}

type Call = { at: number; http: string; method?: string; path: string; body?: Buffer };

export interface StandIn {
  readonly url: string;
  /** Every agent run. */
  readonly requests: Run[];
  /** Every HTTP request. */
  readonly calls: Call[];
  close: () => Promise<void>;
}

export async function startStandIn({
  script = promptScript,
  models = DEFAULT_MODELS,
  port = 0,
  http2 = false,
  heartbeatMs = 5000,
  acceptKey = (key) => key !== "" && !key.includes("invalid"),
  onRunEnd,
}: Options = {}): Promise<StandIn> {
  const tunnels = new Tunnels();

  async function serveRun(channel: Channel, request: HttpRequest, response: HttpResponse): Promise<void> {
    const socket = listener.socketOf(request);
    channel.attach(response, () => socket?.destroy());
    const transport = request.httpVersionMajor === 2 ? "http/2.0" : "http/1.1";
    const run = new Run(channel, await channel.opening, { transport, headers: { ...request.headers } });
    standIn.requests.push(run);
    await run.play(script, heartbeatMs);
    onRunEnd?.(run);
  }

  async function route(request: HttpRequest, response: HttpResponse): Promise<void> {
    const path = request.url?.split("?")[0] ?? "";
    const call: Call = { at: Date.now(), http: request.httpVersion, method: request.method, path };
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
    else call.body = body;
    const answer = answerAccountCall(path, request.headers, { models, http2, acceptKey });
    response.writeHead(answer.status, { "content-type": answer.type }).end(answer.body);
  }

  const listener = await listen((request, response) => {
    route(request, response).catch((error: Error) => response.destroy(error));
  }, port);

  const standIn: StandIn = {
    url: listener.url,
    requests: [],
    calls: [],
    close: () => listener.close(),
  };
  return standIn;
}
