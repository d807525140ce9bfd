// A fake `cursor-agent`, written from Cursor's documentation and from published captures of the real one.
// It handles its arguments, sign-in and files itself. The model is played by the test, over a loopback socket.
import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { onMessages, send } from "./link.mjs";
import { IDS, LISTING } from "./models.mjs";

const [port, ...argv] = process.argv.slice(2);
const { env } = process;
const LOGIN = join(env.XDG_CONFIG_HOME, "cursor", "auth.json");
const link = connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
link.on("error", () => {}).on("close", () => process.exit(70));
let onMessage;
onMessages(link, (message) => onMessage(message));
send(link, { type: "started", argv, env, pid: process.pid, cwd: process.cwd() });
const quirks = await new Promise((resolve) => (onMessage = resolve));
const forever = () => once(link, "close");

async function quit(code, text = "", stream = "stderr") {
  await new Promise((resolve) => process[stream].write(text && `${text}\n`, resolve));
  await new Promise((resolve) => process.stdout.write("", resolve));
  process.exit(code);
}

const typed = (type, names) => names.split(" ").map((name) => [name, { type }]);
const options = Object.fromEntries([
  ...typed(
    "boolean",
    "print stream-partial-output trust approve-mcps force disable-auto-update disable-project-configs",
  ),
  ...typed("string", "output-format format workspace model resume allowed-tools exclude-tools plugin-dir mode sandbox"),
  ["image", { type: "string", multiple: true }],
]);
const { values: flags, positionals } = await Promise.resolve()
  .then(() => parseArgs({ args: argv, options, allowPositionals: true }))
  .catch((error) => quit(1, `error: ${error.message}`));
const [command] = positionals;

if (command === "status") {
  const isAuthenticated = existsSync(LOGIN);
  const status = isAuthenticated ? "authenticated" : "unauthenticated";
  await quit(0, JSON.stringify({ status, isAuthenticated }, null, 2), "stdout");
}
if (command === "login") {
  mkdirSync(dirname(LOGIN), { recursive: true });
  writeFileSync(LOGIN, "{}");
  await quit(0, `Open a browser and navigate to this link: ${env.CURSOR_WEBSITE_URL}/loginDeepControl`, "stdout");
}
if (command === "logout") {
  rmSync(LOGIN, { force: true });
  await quit(0);
}
if (env.CURSOR_API_KEY ? env.CURSOR_API_KEY.includes("invalid") : !existsSync(LOGIN)) {
  await quit(1, "Error: Authentication required. Please run 'agent login' first, or set CURSOR_API_KEY.");
}
if (command === "models") await (quirks.hangsOnModels ? forever() : quit(0, LISTING.join("\n"), "stdout"));

if (quirks.exitsAtOnce) await quit(...quirks.exitsAtOnce);
if (quirks.neverStarts) await forever();
if (!flags.trust || quirks.distrusts) {
  process.stdout.write("\u001b[33m⚠ Workspace Trust Required\u001b[39m\n");
  await forever();
}
if (flags.mode && !["plan", "ask"].includes(flags.mode)) await quit(1, `error: invalid --mode value '${flags.mode}'`);
if (flags.force && quirks.forbidsForce) {
  await quit(1, "Error: Your team administrator has disabled the 'Run Everything' option.");
}
if (flags.sandbox === "enabled" && !flags.force && quirks.lacksSandbox) {
  await quit(1, "Error: Sandbox mode is enabled but not available on this system.");
}
if (!IDS.includes(flags.model) || quirks.lacksModel) {
  await quit(1, `Cannot use this model: ${flags.model}. Available models: ${IDS.join(", ")}`, "stdout");
}
if (!flags.print || flags["output-format"] !== "stream-json") await quit(2, "The fake prints only stream-json.");

const { openChat } = await import("./chat.mjs");
const onRemember = (entry) => send(link, { type: "remembered", entry });
const { opening, actions } = await openChat({ flags, positionals, quirks, quit, onRemember });
let queue = Promise.resolve();
onMessage = ({ id, action, args }) => {
  if (id === undefined) return actions[action]();
  queue = queue.then(async () => send(link, { type: "done", id, value: await actions[action](...args) }));
};
send(link, { type: "opened", ...opening });
