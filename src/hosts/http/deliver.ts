// The two forms of a reply. Both put the same events through the same writer, so they agree.
import type { ServerResponse } from "node:http";
import type { ReplyEvent, ReplyWriter } from "./contract.ts";
import { toHttpError } from "./errors.ts";

const STREAM_HEADERS = { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-store" };

export async function collect(events: AsyncIterable<ReplyEvent>, writer: ReplyWriter): Promise<object> {
  for await (const event of events) writer.write(event);
  return writer.body();
}

/**
 * The headers wait for the first output or keep-alive, so that an early failure can still be an HTTP error.
 * Rejects with any failure, having told the client if the stream was open by then.
 */
export async function stream(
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
