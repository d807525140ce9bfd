// The driver on a target: installs, then records each scene that it is asked for, until its input ends.
import { createInterface } from "node:readline";
import { messageOf, type Order, type Reply, REPLY_PREFIX } from "../protocol.ts";
import { install } from "./install.ts";

const [, , root = ""] = process.argv;
const gone = new AbortController();
const input = createInterface({ input: process.stdin }).on("close", () => gone.abort());
const orders = input[Symbol.asyncIterator]();
// The bootstrap turns these into the end of the input, which lets this process stop its programs first.
for (const signal of ["SIGINT", "SIGHUP"]) process.on(signal, () => {});
process.stdout.on("error", () => gone.abort());

const reply = (message: Reply): void => void process.stdout.write(`${REPLY_PREFIX}${JSON.stringify(message)}\n`);

try {
  await install(root, gone.signal);
  // Loaded late, since it needs what was just installed.
  const { play } = await import("./play.ts");
  reply({
    type: "installed",
    machine: { platform: process.platform, arch: process.arch, node: process.versions.node },
  });
  for await (const line of orders) {
    reply({ type: "recorded", recording: await play(root, JSON.parse(line) as Order, gone.signal) });
  }
} catch (error) {
  reply({ type: "failed", problem: messageOf(error) });
}
// The controller has every reply by the time that it hangs up. A terminal's handles could keep this process alive.
for await (const _ of orders);
process.exit();
