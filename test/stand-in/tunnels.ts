// Over HTTP/1.1 each client message is its own POST. They can overtake each other and the response stream.
import { Channel } from "./channel.ts";
import { frameReader } from "./connect.ts";
import { decode } from "./schema.ts";

type Tunnel = { channel: Channel; next: number; early: Map<number, Buffer> };

export class Tunnels {
  readonly #byId = new Map<string, Tunnel>();

  /** The channel that the body of a `RunSSE` request names. */
  open(body: Buffer): Channel {
    let id = "";
    frameReader((payload) => {
      id = decode("RequestId", payload).id;
    })(body);
    const { channel } = this.#get(id);
    channel.signal.addEventListener("abort", () => this.#byId.delete(id));
    return channel;
  }

  append(body: Buffer): void {
    const { requestId, seqno = 0, binary, hex = "" } = decode("Append", body);
    const tunnel = this.#get(requestId.id);
    tunnel.early.set(seqno, binary ?? Buffer.from(hex, "hex"));
    for (let payload = tunnel.early.get(tunnel.next); payload; payload = tunnel.early.get(tunnel.next)) {
      tunnel.early.delete(tunnel.next++);
      tunnel.channel.receive(payload);
    }
  }

  #get(id: string): Tunnel {
    const tunnel = this.#byId.get(id) ?? { channel: new Channel(), next: 0, early: new Map() };
    this.#byId.set(id, tunnel);
    return tunnel;
  }
}
