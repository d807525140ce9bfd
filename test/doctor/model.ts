// Plays a model that meets each live check, using only what reached the stand-in.
import { crc32, inflateSync } from "node:zlib";
import { ruleOf } from "../support/world.ts";

const NAMES = {
  ff0000: "red",
  "00a000": "green",
  "0000ff": "blue",
  ffff00: "yellow",
  "000000": "black",
  ffffff: "white",
};

export const codesIn = (text) => (text.match(/K\d{6}/g) ?? []).join(" ");
export const CITIES = ["Oslo", "Lima", "Cairo"].map((city) => ({ name: "get_weather", args: { city } }));
export const booking = (run) => ({ guest_ref: codesIn(run.prompt), kind: "dbl", stay: { night_count: 3 } });

/** Decodes the PNG, and names the colours in its last row. */
function coloursOf({ data }) {
  const png = Buffer.from(data, "base64");
  const chunks = {};
  for (let at = 8; at < png.length; at += png.readUInt32BE(at) + 12) {
    const body = png.subarray(at + 4, at + 8 + png.readUInt32BE(at));
    if (crc32(body) !== png.readUInt32BE(at + 4 + body.length)) throw new Error("a damaged PNG");
    chunks[body.toString("latin1", 0, 4)] = body.subarray(4);
  }
  const row = inflateSync(chunks.IDAT).subarray(-3 * chunks.IHDR.readUInt32BE(0));
  return [...new Set(row.toString("hex").match(/.{6}/g))].map((pixel) => NAMES[pixel]).join(", ");
}

const WITH_TOOL = {
  book_room: async (run) => (await run.callTool("book_room", booking(run))).text,
  open_door: (run) =>
    run.callTool("open_door", { password: codesIn(JSON.stringify(run.tools) + ruleOf(run)).slice(0, 7) }),
  get_weather: (run) => run.callTools(CITIES).then(() => "OK"),
  run_build: async (run) => (await run.callTool("run_build")).text,
  read_log: async (run) => codesIn((await run.readAll("read_log")).text),
  take_photo: async (run) => coloursOf((await run.callTool("take_photo")).images[0]),
  async get_time(run) {
    await run.callTool("get_time");
    await run.waitForSteer();
    return codesIn(run.takeSteers().join());
  },
};

export async function goodModel(run) {
  if (run.prompt.includes("Search the web")) await run.own.webSearch("Node.js");
  if (run.tools[0]) run.text(await WITH_TOOL[run.tools[0].name](run));
  else if (run.images[0]) run.text(coloursOf(run.images[0]));
  else if (run.history.length > 0) run.text(codesIn(JSON.stringify(run.history)) || "OK");
  else run.text(`OK ${codesIn(ruleOf(run))}`);
}
