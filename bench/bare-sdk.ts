// The floor: Cursor's SDK, called directly, as a child process that carries out orders and times them itself.
import { Agent, createAgentPlatform, readOnlyFs, type SDKAgent, type SDKCustomTool, tempFs } from "@cursor/sdk";
import { AgentFiles } from "../src/backends/sdk/engine/agent-files.ts";
import { createAgentStore, type OpenAgent } from "../src/backends/sdk/engine/agent-store.ts";
import { asRuleFile, composeRule, RULE_PATH } from "../src/backends/shared/rule.ts";
import { checkDone, INSTRUCTIONS, MODEL, promptFor, RESULT, type Timing, TOOLS, type Turn } from "./work.ts";

export interface Order {
  turn: Turn;
  /** Go on with the last agent. */
  followUp?: boolean;
  /** Report at the first call, and never answer it. */
  park?: boolean;
}

const model = { id: MODEL, params: [], window: 0 };
const request = { model, instructions: INSTRUCTIONS, tools: TOOLS, prompt: { text: "", images: [] } };
const rule = asRuleFile(composeRule(request, { server: "custom-user-tools" }));
// The SDK's default store is slow enough to hide much of a bridge's cost, so there is the choice of one in memory.
const inMemory = new Map<string, OpenAgent>();
const store = process.argv[2] === "memory" ? createAgentStore(inMemory) : undefined;
const platform = store && (await createAgentPlatform({ localStore: store, workspaceRef: process.cwd() }));
let agent: SDKAgent | undefined;

/** No agent is ever closed, so the SDK's executor stays warm. */
function createAgent(): Promise<SDKAgent> {
  const agentId = `agent-${crypto.randomUUID()}`;
  inMemory.set(agentId, { files: new AgentFiles(undefined, () => {}), runs: new Map(), cwd: process.cwd() });
  const fs = readOnlyFs(tempFs({ [`/workspace/${RULE_PATH}`]: rule }));
  const options: Parameters<typeof Agent.create>[0] = {
    agentId,
    apiKey: process.env.CURSOR_API_KEY,
    model: { id: MODEL },
    tools: ["mcp"],
    local: { cwd: process.cwd(), store, fs, reportedWorkspacePath: "/workspace", settingSources: ["project"] },
  };
  return platform ? platform.createAgent(options) : Agent.create(options);
}

async function carryOut({ turn, followUp, park }: Order): Promise<void> {
  const start = performance.now();
  const timing: Timing = { firstToken: 0, calls: [], end: 0 };
  let text = "";
  const execute: SDKCustomTool["execute"] = async () => {
    timing.calls.push(performance.now() - start);
    return park ? new Promise(() => process.send?.(timing)) : { content: [{ type: "text", text: RESULT }] };
  };
  if (!agent || !followUp) agent = await createAgent();
  const run = await agent.send(promptFor(turn), {
    local: { customTools: Object.fromEntries(TOOLS.map(({ name, ...tool }) => [name, { ...tool, execute }])) },
    onDelta({ update }) {
      if (update.type !== "text-delta") return;
      timing.firstToken ||= performance.now() - start;
      text += update.text;
    },
  });
  await run.wait();
  checkDone(turn, timing.calls.length, text);
  process.send?.({ ...timing, end: performance.now() - start });
}

process.on("message", (order: Order) => void carryOut(order));
process.on("disconnect", () => process.exit());
process.send?.("ready");
