import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { ToolResult } from "../../../contract/ports.ts";
import { parseJson } from "../../../system/files.ts";
import type { Tool } from "../../../contract/step.ts";
import { onLines } from "../../shared/lines.ts";
import type { FromRelay, ToRelay } from "./protocol.ts";

/** A connection that sends more than this before the secret is dropped. */
const LONGEST_GREETING = 1024;

/** The bridge's end of the relay: a loopback port that serves one run, and only those who know its secret. */
export class RelayListener {
  /** Whether the CLI ever started the relay. It says nothing when that fails. */
  wasReached = false;
  readonly #secret = Buffer.from(randomBytes(32).toString("hex"));
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
  readonly #sockets = new Set<Socket>();
  /** Where each unanswered call came from. */
  readonly #callers = new Map<string, Socket>();
  readonly #tools: Tool[];
  readonly #listener: (message: FromRelay) => void;

  constructor(tools: Tool[], listener: (message: FromRelay) => void) {
    this.#tools = tools;
    this.#listener = listener;
  }

  /** Resolves with the ticket that lets a relay in. */
  async open(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.#server.on("error", () => {}).unref();
    return `${(this.#server.address() as AddressInfo).port}:${this.#secret.toString()}`;
  }

  answer(id: string, result: ToolResult): void {
    const socket = this.#callers.get(id);
    this.#callers.delete(id);
    if (socket) send(socket, { type: "result", id, result });
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(socket: Socket): void {
    let isTrusted = false;
    let greeting = 0;
    this.#sockets.add(socket.unref());
    socket.on("error", () => {});
    socket.on("close", () => {
      this.#sockets.delete(socket);
      for (const [id, caller] of this.#callers) if (caller === socket) this.#listener({ type: "given-up", id });
    });
    onLines(socket, (line) => {
      if (socket.destroyed) return;
      if (isTrusted) return this.#receive(socket, line);
      const offered = Buffer.from(line);
      isTrusted = offered.length === this.#secret.length && timingSafeEqual(offered, this.#secret);
      if (!isTrusted) return void socket.destroy();
      this.wasReached = true;
      send(socket, { type: "welcome", tools: this.#tools });
    });
    socket.on("data", (chunk: string) => {
      greeting += chunk.length;
      if (!isTrusted && greeting > LONGEST_GREETING) socket.destroy();
    });
  }

  #receive(socket: Socket, line: string): void {
    const message = parseJson(line) as FromRelay | undefined;
    if (message?.type === "call") this.#callers.set(message.id, socket);
    // The text that the model wrote before this call comes over the CLI's stdout. The delay lets that be read first.
    if (message) setImmediate(this.#listener, message);
  }
}

function send(socket: Socket, message: ToRelay): void {
  socket.write(`${JSON.stringify(message)}\n`);
}
