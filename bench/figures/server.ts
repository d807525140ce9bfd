// The figures of the core and the engine, taken through the HTTP server.
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Order } from "../bare-sdk.ts";
import type { ChatMessage } from "../chat-client.ts";
import { type Figure, interleave, SETTLE_MS } from "../measure.ts";
import { childrenOf, residentMegabytes } from "../processes.ts";
import { type Rig, stop } from "../rig.ts";
import { type Side, startBareSdk, startServer } from "../sides.ts";
import { PLAIN, RESULT, type Timing } from "../work.ts";
import { HEALTH_FIGURE } from "./health.ts";

/** The fewest pairs that give an interval with room to spare. */
const MIN_PAIRS = 7;
const calling = (calls: number): Order => ({ turn: { calls, deltas: 1 } });
const firstToken = async (side: Side): Promise<number> => (await side.play({ turn: PLAIN })).firstToken;
/** The time from one tool call to the next, around the given call. */
const stepNear = ({ calls }: Timing, call: number): number =>
  ((calls[call + 10] ?? NaN) - (calls[call - 10] ?? NaN)) / 20;

/** A figure of a warm engine. The SDK has its default store, since ours must keep conversations on disk too. */
function againstBareSdk(
  title: string,
  { target, ...counts }: { target: number; warmUps: number; rounds: number },
  sample: (side: Side) => Promise<number>,
): Figure {
  return {
    title,
    floor: "bare SDK",
    unit: "ms",
    target,
    async measure(rig) {
      const [ours, floor] = await Promise.all([startServer(rig), startBareSdk(rig)]);
      return interleave(counts, { ours: () => sample(ours), floor: () => sample(floor) });
    },
  };
}

/** Kilobytes on the wire to the stand-in for 50 calls, beyond those of a turn with none. */
async function countSent(rig: Rig, start: (url: string) => Promise<Side>): Promise<() => Promise<number>> {
  let bytes = 0;
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(new URL(rig.url).port), host: "127.0.0.1", noDelay: true });
    near.on("data", (data) => (bytes += data.length)).on("error", () => far.destroy());
    far.on("error", () => near.destroy());
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  rig.defer(() => relay.close());
  const side = await start(`http://127.0.0.1:${(relay.address() as AddressInfo).port}`);
  const sentFor = async (calls: number): Promise<number> => {
    bytes = 0;
    await side.play(calling(calls));
    return bytes;
  };
  return async () => ((await sentFor(50)) - (await sentFor(0))) / 1000;
}

async function memoryWhenParked(side: Side, holder: (pid: number) => number | undefined): Promise<number> {
  await side.play({ turn: PLAIN });
  for (let run = 0; run < 100; run++) await side.play({ ...calling(1), park: true });
  const megabytes = residentMegabytes(holder(side.child.pid ?? 0) ?? 0);
  await stop(side.child);
  return megabytes || NaN;
}

export const SERVER_FIGURES: Record<string, Figure> = {
  "tool-step": againstBareSdk(
    "Tool step through the HTTP server",
    { target: 2, warmUps: 10, rounds: 41 },
    async (side) => stepNear(await side.play(calling(21)), 10),
  ),
  "first-token": againstBareSdk("First token, new conversation", { target: 1.3, warmUps: 30, rounds: 151 }, firstToken),
  "follow-up": againstBareSdk("First token, second turn", { target: 1.3, warmUps: 15, rounds: 151 }, async (side) => {
    await side.play({ turn: PLAIN });
    await sleep(SETTLE_MS);
    return (await side.play({ turn: PLAIN, followUp: true })).firstToken;
  }),
  deltas: againstBareSdk(
    "20,000 deltas",
    { target: 1, warmUps: 1, rounds: MIN_PAIRS },
    async (side) => (await side.play({ turn: { calls: 0, deltas: 20_000 } })).end,
  ),
  health: HEALTH_FIGURE,
  bytes: {
    title: "Sent for 50 tool calls",
    floor: "the results alone",
    unit: "kB",
    target: 1.1,
    measure: async (rig) =>
      interleave(
        { warmUps: 1, rounds: 3 },
        {
          ours: await countSent(rig, (url) => startServer(rig, rig.home(url))),
          floor: async () => (50 * RESULT.length) / 1000,
        },
      ),
  },
  "long-history": {
    title: "Tool step at 1,000 messages",
    floor: "the same at 100 messages",
    unit: "ms",
    target: 10,
    async measure(rig) {
      const side = await startServer(rig);
      await side.play(calling(100));
      const turns: Timing[] = [];
      // A call and its result are two messages.
      while (turns.length < MIN_PAIRS) turns.push(await side.play(calling(511)));
      return { ours: turns.map((turn) => stepNear(turn, 500)), floor: turns.map((turn) => stepNear(turn, 50)) };
    },
  },
  "full-store": {
    title: "First token after 300 conversations that open alike",
    floor: "the same after 300 that differ",
    unit: "ms",
    async measure(rig) {
      const opening: ChatMessage[] = [{ role: "user", content: "The same for all." }];
      const [alike, different] = await Promise.all([startServer(rig, rig.home(), opening), startServer(rig)]);
      for (let count = 0; count < 300; count++) await Promise.all([alike, different].map(firstToken));
      return interleave(
        { warmUps: 0, rounds: 21 },
        { ours: () => firstToken(alike), floor: () => firstToken(different) },
      );
    },
  },
  memory: {
    title: "Engine's memory with 100 parked runs",
    floor: "bare SDK",
    unit: "MB",
    target: 1.5,
    measure: (rig) =>
      interleave(
        { warmUps: 0, rounds: 3 },
        {
          ours: async () => memoryWhenParked(await startServer(rig), (pid) => childrenOf(pid)[0]),
          floor: async () => memoryWhenParked(await startBareSdk(rig), (pid) => pid),
        },
      ),
  },
};
