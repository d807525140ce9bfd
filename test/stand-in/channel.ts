// One agent stream, whichever transport carries it: sends messages and pairs requests with replies.
import { EventEmitter } from "node:events";
import { type ConnectError, endFrame, frame, type HttpResponse } from "./connect.ts";
import type {
  Action,
  ClientMessage,
  ExecArgs,
  ExecReply,
  KvReply,
  KvRequest,
  Query,
  QueryAnswer,
  RunRequest,
  ServerMessage,
} from "./messages.ts";
import { decode, encode } from "./schema.ts";

type Reply = ExecReply & Pick<KvReply, "get"> & QueryAnswer;

interface Waiter {
  replies: Reply[];
  resolve: (replies: Reply[]) => void;
  reject: (reason: unknown) => void;
}

export class Channel extends EventEmitter<{ message: [ClientMessage]; run: [RunRequest]; action: [Action] }> {
  #response?: HttpResponse;
  #destroy?: () => void;
  #nextId = 1;
  readonly #waiting = new Map<number, Waiter>();
  readonly #abort = new AbortController();
  readonly signal = this.#abort.signal;
  readonly opening = new Promise<RunRequest>((resolve) => this.once("run", resolve));

  attach(response: HttpResponse, destroy: () => void): void {
    this.#response = response;
    this.#destroy = destroy;
    response.on("error", () => this.#close()).on("close", () => this.#close());
    response.writeHead(200, { "content-type": "application/connect+proto" });
    response.flushHeaders?.();
  }

  receive(payload: Buffer): void {
    const message = decode("ClientMessage", payload);
    const { run, action, exec, execControl, kv, answer } = message;
    const { close, thrown } = execControl ?? {};
    this.emit("message", message);
    if (run) this.emit("run", run);
    if (action) this.emit("action", action);
    if (exec) this.#waiting.get(exec.id)?.replies.push(exec);
    if (kv) this.#settle(kv.id, kv);
    if (answer) this.#settle(answer.id, answer);
    if (close) this.#settle(close.id);
    if (thrown) this.#settle(thrown.id, { id: thrown.id, thrown: thrown.error });
  }

  send(message: ServerMessage): void {
    this.signal.throwIfAborted();
    this.#response?.write(frame(encode("ServerMessage", message)));
  }

  /** Sends a request and resolves with every reply the client gave to it. */
  request(kind: "exec" | "kv" | "query", body: Partial<ExecArgs> | KvRequest | Query): Promise<Reply[]> {
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      this.send({ [kind]: { id, execId: `exec-${id}`, ...body } });
      this.#waiting.set(id, { replies: [], resolve, reject });
    });
  }

  end(error?: ConnectError): void {
    if (!this.signal.aborted) this.#response?.end(endFrame(error));
    this.#close();
  }

  drop(): void {
    this.#destroy?.();
    this.#close();
  }

  #settle(id: number, last?: Reply): void {
    const waiter = this.#waiting.get(id);
    this.#waiting.delete(id);
    waiter?.resolve(last ? [...waiter.replies, last] : waiter.replies);
  }

  #close(): void {
    this.#abort.abort(new Error("stream closed"));
    for (const waiter of this.#waiting.values()) waiter.reject(this.signal.reason);
    this.#waiting.clear();
  }
}
