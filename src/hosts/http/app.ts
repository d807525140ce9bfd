import type { HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import type { Bridge } from "../../bridge.ts";
import type { Log } from "../../contract/ports.ts";
import { estimateRequest } from "../../contract/tokens.ts";
import { ChatReply } from "./chat/to-reply.ts";
import { toChatJob } from "./chat/to-request.ts";
import type { Job, ReplyWriter } from "./contract.ts";
import { collect, stream } from "./deliver.ts";
import { enforce } from "./enforce.ts";
import { errorHeaders, HttpError, toAnthropicError, toHttpError, toOpenAiError } from "./errors.ts";
import { requireLocal, requireToken } from "./guards.ts";
import { instruct } from "./instruct.ts";
import { MessagesReply } from "./messages/to-reply.ts";
import { toMessagesJob } from "./messages/to-request.ts";
import { findModel, requireModel, toAnthropicList, toAnthropicModel, toOpenAiList, toOpenAiModel } from "./models.ts";
import { readBody } from "./read-body.ts";
import { ResponseStore } from "./response-store.ts";
import { ResponsesReply } from "./responses/to-reply.ts";
import { toResponsesJob } from "./responses/to-request.ts";

export interface AppOptions {
  bridge: Bridge;
  token: string;
  log: Log;
  /** The longest silence on a stream. */
  keepAliveMs?: number;
}

type Env = { Bindings: HttpBindings };
type Call = Context<Env>;

const KEEP_ALIVE_MS = 15_000;
const MAX_WARNINGS = 200;
const LONGEST_WARNING = 100;

export function createApp(options: AppOptions): Hono<Env> {
  const { bridge, token, log } = options;
  const answer = answerer(options);
  const responses = new ResponseStore();
  const app = new Hono<Env>({ strict: false });

  function route(method: "GET" | "POST", path: string, handle: (call: Call) => Response | Promise<Response>): void {
    app.on(method, path, handle);
    app.all(path, (call) => {
      call.env.outgoing.setHeader("allow", method);
      throw new HttpError("wrong-method", `This route does not take ${call.req.method}. Use ${method}.`);
    });
  }

  app.use((call, next) => {
    requireLocal(call.env.incoming.headers);
    if (call.req.path !== "/health") requireToken(call.env.incoming.headers, token);
    return next();
  });
  route("GET", "/health", (call) => call.json({ name: "anycursor", status: "ok" }));
  route("GET", "/v1/models", (call) =>
    call.json((isAnthropic(call) ? toAnthropicList : toOpenAiList)(bridge.models())),
  );
  route("GET", "/v1/models/:id{.+}", (call) => {
    const model = requireModel(bridge.models(), call.req.param("id") ?? "");
    return call.json(isAnthropic(call) ? toAnthropicModel(model) : toOpenAiModel(model));
  });
  route("POST", "/v1/chat/completions", async (call) => {
    const job = toChatJob(await readBody(call.env.incoming));
    return answer(call, job, new ChatReply(job));
  });
  route("POST", "/v1/responses", async (call) => {
    const job = toResponsesJob(await readBody(call.env.incoming), responses);
    return answer(call, job, new ResponsesReply(job, (id, output) => responses.add(id, job.items, output)));
  });
  route("POST", "/v1/messages", async (call) => {
    const job = toMessagesJob(await readBody(call.env.incoming));
    return answer(call, job, new MessagesReply(job));
  });
  route("POST", "/v1/messages/count_tokens", async (call) => {
    const job = toMessagesJob(await readBody(call.env.incoming), { counting: true });
    return call.json({ input_tokens: estimateRequest(job.request) });
  });
  app.all("*", () => {
    const remedy = "An OpenAI client's base URL ends in /v1, and an Anthropic client's does not.";
    throw new HttpError("unknown-route", `There is no such route. ${remedy}`);
  });
  app.onError((thrown, call) => refuse(call, thrown, log));
  return app;
}

function answerer(options: AppOptions): (call: Call, job: Job, writer: ReplyWriter) => Promise<Response> {
  const { bridge, log, keepAliveMs = KEEP_ALIVE_MS } = options;
  const warned = new Set<string>();
  return async (call, job, writer) => {
    for (const what of job.leftOut.map((text) => text.slice(0, LONGEST_WARNING))) {
      if (warned.has(what) || warned.size >= MAX_WARNINGS) continue;
      warned.add(what);
      log("warn", "left out, since Cursor cannot use it", { what });
    }
    const { outgoing } = call.env;
    const gone = new AbortController();
    if (outgoing.destroyed) gone.abort();
    outgoing.once("close", () => gone.abort("closed"));

    const model = findModel(bridge.models(), job.request.model)?.id ?? job.request.model;
    const events = enforce(bridge.step({ ...instruct(job), model }, gone.signal), job);
    if (!job.stream) return call.json(await collect(events, writer));
    await stream(events, writer, outgoing, keepAliveMs);
    return RESPONSE_ALREADY_SENT;
  };
}

function refuse(call: Call, thrown: unknown, log: Log): Response {
  const error = toHttpError(thrown);
  const { outgoing } = call.env;
  if (outgoing.destroyed) log("info", "the client disconnected");
  else log("warn", "request failed", { status: error.status, code: error.code, field: error.field });
  // A message may quote the request.
  log(error.code === "bug" ? "error" : "debug", error.message, { path: call.req.path, cause: thrown });
  if (outgoing.headersSent) return RESPONSE_ALREADY_SENT;
  const body = isAnthropic(call) ? toAnthropicError(error) : toOpenAiError(error);
  return Response.json(body, { status: error.status, headers: errorHeaders(error) });
}

function isAnthropic({ req }: Call): boolean {
  return req.path.startsWith("/v1/messages") || req.header("anthropic-version") !== undefined;
}
