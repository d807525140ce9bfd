// Carries out a job: runs its step, and delivers the reply whole or as a stream.
import type { ServerResponse } from "node:http";
import type { HostBridge, HostStepOptions } from "../../bridge.ts";
import type { Log } from "../../contract/ports.ts";
import { digestOf } from "../../contract/records.ts";
import type { StepEvent, HostRequest, Usage } from "../../contract/step.ts";
import type { CatalogModel } from "../../models/catalog.ts";
import { findModel } from "../../models/select.ts";
import { readPdfs } from "../pdf.ts";
import { isObject } from "../../system/files.ts";
import type { Client } from "./clients.ts";
import { enforce } from "./enforce.ts";
import { HttpError, toHttpError } from "./errors.ts";
import { maySearch } from "./instruct.ts";
import { Originals } from "./originals.ts";
import type { HttpJob, ReplyEvent, ReplyWriter } from "./protocol.ts";

export interface AnswerOptions {
  bridge: HostBridge;
  log: Log;
  /** The longest silence on a stream. */
  keepAliveMs?: number;
}

/** What becomes known about a request while it is answered. */
export interface Progress {
  model?: string;
  purpose?: Client["purpose"];
  usage?: Usage;
  /** The code of a failure, also of one in a stream that opened with the status 200. */
  error?: string;
  /** What the user should be told, such as that the budget is nearly spent. */
  warnings?: string[];
}

interface Exchange {
  client: Client;
  outgoing: ServerResponse;
  progress: Progress;
}

const STREAM_HEADERS = { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-store" };
const KEEP_ALIVE_MS = 15_000;
const MAX_LOGGED_OMISSIONS = 200;
const MAX_SESSIONS = 1000;
const LONGEST_OMISSION = 100;
/** Longer than any client's series of retries that we have seen. */
const REJECTION_MEMORY_MS = 60_000;

export class Answerer {
  readonly #options: AnswerOptions;
  readonly #originals = new Originals();
  readonly #loggedOmissions = new Set<string>();
  /** By the digest of the job. A rejected reply has been paid for, so a client's retries get the same error for free. */
  readonly #rejections = new Map<string, HttpError>();
  /** The first folder that each session stated, oldest first. */
  readonly #projects = new Map<string, string>();

  constructor(options: AnswerOptions) {
    this.#options = options;
  }

  /**
   * Resolves with the whole reply, or with undefined once it has been streamed. Both forms put the same events through
   * the same writer, so they agree.
   */
  async answer(job: HttpJob, writer: ReplyWriter, exchange: Exchange): Promise<object | undefined> {
    this.#logOmissions(job.leftOut);
    const events = this.#reply(job, exchange);
    if (job.stream) {
      await stream(events, writer, exchange.outgoing, this.#options.keepAliveMs ?? KEEP_ALIVE_MS);
      return undefined;
    }
    for await (const event of events) writer.write(event);
    return writer.body();
  }

  async *#reply(job: HttpJob, exchange: Exchange): AsyncGenerator<ReplyEvent> {
    const { bridge, log } = this.#options;
    const { client, outgoing, progress } = exchange;
    const model = chooseModel(bridge.catalog.read().models, job);
    const purpose = purposeOf(client, job);
    const options: HostStepOptions = {
      client: client.name,
      isCodingTool: client.isCodingTool,
      sessionLabel: client.session,
      thread: client.thread,
      webSearch: maySearch(job.rules),
      // Where no call is allowed, any that the model makes are refused together.
      oneCallAtATime: job.rules.oneCallAtATime && job.rules.toolChoice?.mode !== "none",
      openingWorkspace: job.openingWorkspace,
      labels: { responses: job.responses },
      project: this.#projectOf(client, job.request.workspace),
    };
    progress.model = model;
    progress.purpose = purpose;

    const disconnected = new AbortController();
    if (outgoing.destroyed) disconnected.abort();
    outgoing.once("close", () => disconnected.abort("closed"));
    // The job itself is changed, since the reply's writer estimates the input's size from it.
    job.request.messages = await readPdfs(job.request.messages, disconnected.signal);
    // Codex asks for a title in its message, and sends along all its instructions for coding, which a title does not need.
    if (client.purpose === "title") job.request.instructions = undefined;
    const rejection = this.#rejections.size > 0 && this.#rejections.get(digestOfJob(job));
    if (rejection) throw rejection;

    const step = (request: HostRequest): AsyncIterable<StepEvent> =>
      watch(bridge.step({ purpose, ...request, model }, disconnected.signal, options), exchange);
    try {
      const summarise = (request: HostRequest): AsyncIterable<StepEvent> => compact(request, step);
      yield* enforce(job, { step: job.isCompaction ? summarise : step, originals: this.#originals, log });
    } catch (error) {
      if (error instanceof HttpError && error.code === "reply-rejected") this.#remember(digestOfJob(job), error);
      progress.error = toHttpError(error).code;
      throw error;
    }
  }

  /** After a `cd`, a subagent's history and a compacted one name only the new folder. The ledger still has one project. */
  #projectOf({ session, statesShellFolder }: Client, stated: string | undefined): string | undefined {
    if (!session || !statesShellFolder) return undefined;
    if (stated && !this.#projects.has(session)) this.#projects.set(session, stated);
    const [oldest = ""] = this.#projects.keys();
    if (this.#projects.size > MAX_SESSIONS) this.#projects.delete(oldest);
    return this.#projects.get(session);
  }

  #remember(digest: string, rejection: HttpError): void {
    this.#rejections.set(digest, rejection);
    setTimeout(() => this.#rejections.delete(digest), REJECTION_MEMORY_MS).unref();
  }

  #logOmissions(leftOut: string[]): void {
    for (const what of leftOut.map((text) => text.slice(0, LONGEST_OMISSION))) {
      if (this.#loggedOmissions.has(what) || this.#loggedOmissions.size >= MAX_LOGGED_OMISSIONS) continue;
      this.#loggedOmissions.add(what);
      this.#options.log("warn", "left out, since Cursor cannot use it", { what });
    }
  }
}

/** The id to ask the bridge for. A form that the client asks for apart from the id is taken only if the model has it. */
function chooseModel(catalog: CatalogModel[], { request, variant = {} }: HttpJob): string {
  const known = (id: string): string | undefined => findModel(catalog, id)?.id;
  let id = request.model;
  if (variant.largeWindow) id = known(id.replace(/(:fast)?$/, "@1m$1")) ?? id;
  if (variant.fast) id = known(`${id}:fast`) ?? id;
  return id;
}

function digestOfJob({ request, rules }: HttpJob): string {
  return digestOf(JSON.stringify([request, rules]));
}

/** Notes a step's usage and warnings as they pass. */
async function* watch(events: AsyncIterable<StepEvent>, { outgoing, progress }: Exchange): AsyncGenerator<StepEvent> {
  for await (const event of events) {
    if (event.type === "end") progress.usage = event.usage;
    if (event.type === "activity" && event.kind === "warning") {
      progress.warnings = [...(progress.warnings ?? []), event.text];
      if (!outgoing.headersSent) outgoing.appendHeader("x-anycursor-warning", event.text.replace(/[^ -~]/g, " "));
    }
    yield event;
  }
}

/** A summary is cheapest from an agent that has the history. One that no longer fits the window is summarised in parts. */
async function* compact(
  request: HostRequest,
  step: (request: HostRequest) => AsyncIterable<StepEvent>,
): AsyncGenerator<StepEvent> {
  for await (const event of step(request)) {
    const overflowed = event.type === "failed" && event.error.code === "context-overflow";
    if (overflowed) yield* step({ ...request, purpose: "summary" });
    else yield event;
  }
}

/**
 * The headers wait for the first output or keep-alive, so that an early failure can still be an HTTP error.
 * Rejects with any failure, having told the client if the stream was open by then.
 */
async function stream(
  events: AsyncIterable<ReplyEvent>,
  writer: ReplyWriter,
  outgoing: ServerResponse,
  keepAliveMs: number,
): Promise<void> {
  const timer = setInterval(() => send(() => writer.keepAlive()), keepAliveMs);
  function send(next: () => string): void {
    if (!outgoing.headersSent) outgoing.writeHead(200, STREAM_HEADERS).write(writer.start());
    const text = next();
    if (!text) return;
    outgoing.write(text);
    timer.refresh();
  }
  try {
    for await (const event of events) {
      send(() => writer.write(event));
      // What a slow client has not read then waits in the core, which holds it compactly and up to a limit.
      if (outgoing.writableNeedDrain) await drainedOrClosed(outgoing);
    }
  } catch (thrown) {
    if (outgoing.headersSent) outgoing.write(writer.fail(toHttpError(thrown)));
    throw thrown;
  } finally {
    clearInterval(timer);
    if (outgoing.headersSent) outgoing.end();
  }
}

function drainedOrClosed(outgoing: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      outgoing.off("drain", done).off("close", done);
      resolve();
    };
    outgoing.on("drain", done).on("close", done);
  });
}

/** What a request is for. Claude Code and OpenCode have no header for a title, so theirs are known by what they ask. */
function purposeOf(client: Client, { request, rules, isCompaction }: HttpJob): Client["purpose"] {
  if (isCompaction) return "side-request";
  if (request.tools?.length) return client.purpose;
  const properties = rules.json?.schema?.properties;
  const fields = isObject(properties) ? Object.keys(properties) : [];
  const isTitle =
    (client.purpose === "side-request" && (fields.includes("title") || fields.join() === "name")) ||
    (client.titlePrompt && request.instructions?.startsWith(client.titlePrompt));
  return isTitle ? "title" : client.purpose;
}
