// Plays a model that meets each live check, using only what is in its view.
import { crc32, inflateSync } from "node:zlib";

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

export async function mendWith(run, pattern, options?) {
  const { text } = await run.callTool("read_file", { path: "version.js" }, options);
  await run.callTool("edit_file", { path: "version.js", old_text: /\^(.*)\$/.exec(text)[1], new_text: pattern });
  return (await run.callTool("run_tests")).text;
}

/** `known` is what the model draws on. */
export async function opensSafe(run, known) {
  await run.callTool("open_safe", { password: /password is (\w+)/.exec(known)?.[1] });
  run.text(`Open. ${/reference (\w+)/.exec(known)?.[1]}`);
}

const WITH_TOOL = {
  book_room: async (run) => (await run.callTool("book_room", booking(run))).text,
  open_door: (run) => run.callTool("open_door", { password: codesIn(run.view.text) }).then(() => "Open."),
  read_file: (run) => mendWith(run, "\\d+\\.\\d+\\.\\d+"),
  async get_tickets(run) {
    if (run.prompt.includes("List every")) return codesIn(run.view.text);
    await run.callTool("get_tickets");
    await run.callTool("wait");
  },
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
  const [tool] = run.view.tools;
  if (run.prompt.includes("Call open_safe")) await opensSafe(run, run.view.text);
  else if (tool && run.prompt !== "Reply only with OK.") run.text(await WITH_TOOL[tool](run));
  else if (run.prompt.includes("this receipt")) run.text(/receipt: (\w+)/.exec(run.prompt)[1]);
  else if (run.images[0]) run.text(coloursOf(run.images[0]));
  else if (run.history.length > 0) run.text(codesIn(JSON.stringify(run.history)) || "OK");
  else run.text(`OK ${codesIn(run.view.rule)}`);
}
