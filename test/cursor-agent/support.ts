// One world with the fake CLI for all tests of a file. Each test gets a session of its own and a fresh script.
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { openBridge } from "../../dist/bridge.js";
import { DEFAULT_SETTINGS } from "../../dist/system/settings.js";
import { setUpCli } from "../fake-cli/index.ts";
import { promptScript } from "../stand-in/index.ts";
import { chat, user } from "../support/bridge.ts";

export let world, cli, open;
let bridge;
let session = 0;

export const newChat = (request) => chat(bridge, { sessionId: `s${session}`, ...request });
export const actions = () => world.actions(`s${session}`);
export const warnings = ({ events }) => events.flatMap((event) => (event.kind === "warning" ? event.text : []));

/** Spares the test the start of an MCP client and server. */
export function withoutTools(quirks, request) {
  cli.quirks = { skipsMcp: true, ...quirks };
  return newChat({ tools: [], ...request });
}

export function openHostBridge() {
  const host = openBridge(DEFAULT_SETTINGS, world.env);
  onTestFinished(() => host.close());
  return host;
}

export function shareOneCli() {
  let close;
  beforeAll(async () => {
    ({ world, cli, bridge, open } = await setUpCli((closer) => (close = closer)));
    await withoutTools().step(user("Fetches the list of models"));
  });
  beforeEach(() => {
    session++;
    Object.assign(cli, { script: promptScript, quirks: {}, requests: [], processes: [] });
  });
  afterAll(() => close());
}
