import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Agent, type AgentMessage, type AgentOptions, createAgentPlatform, type SDKAgent } from "@cursor/sdk";
import type { RunRequest } from "../../../contract/ports.ts";
import { namesIn, removeIfPossible } from "../../../system/files.ts";
import { requireSignIn } from "./account-task.ts";
import { AgentFiles } from "./agent-files.ts";
import { createAgentStore, type OpenAgent } from "./agent-store.ts";
import { Verdict } from "./failure.ts";
import { realTree } from "./real-tree.ts";
import { report } from "./reports.ts";
import { virtualTree } from "./virtual-tree.ts";

/** Each holds an executor, and one that works in a real project may hold the user's MCP servers. */
const MAX_ANCHORS = 8;

export interface AgentLease {
  handle: Promise<SDKAgent>;
  readHistory(): Promise<AgentMessage[]>;
  /** `finished` says that a run on the handle went through. */
  close(finished: boolean): void;
}

interface OpenHandle {
  agent: SDKAgent;
  /** Handles that agree in this share an executor. */
  executor: string;
}

/**
 * Opens a fresh SDK handle for each run. That takes milliseconds, and leaves no idle handle to go stale or to miss
 * what another process has added to the agent.
 */
export class Agents {
  readonly #open = new Map<string, OpenAgent>();
  readonly #store = createAgentStore(this.#open);
  /** Unlike `Agent.create`, a platform of our own remembers the model catalog between runs. */
  readonly #platform = createAgentPlatform({ localStore: this.#store, workspaceRef: process.cwd() });
  readonly #scratch: string;
  /**
   * One used handle per key and tree stays open. It holds the SDK's executor, which otherwise is rebuilt for each
   * run and on HTTP/2 leaks two descriptors each time. Prewarming would do the same, but has to be given the key,
   * and the key of a browser login is the SDK's alone.
   */
  readonly #anchors = new Map<string, SDKAgent>();
  /** Gives the release of the executor that was built ahead. */
  #warmed?: Promise<(() => Promise<void>) | void>;

  constructor(scratch: string) {
    this.#scratch = scratch;
  }

  /** Loads the rest of the SDK, and builds the executor that a run in a virtual tree will ask for. */
  warmUp(apiKey: string | undefined): void {
    const local: AgentOptions["local"] = { cwd: process.cwd(), settingSources: ["project"], enableAgentRetries: false };
    this.#warmed ??= this.#platform
      .then((platform) => platform.prewarmLocalWorkspace({ apiKey, local }))
      .catch(() => {});
  }

  lease(request: RunRequest, onDamage: () => void): AgentLease {
    const id = request.agent?.id ?? `agent-${randomUUID()}`;
    const files = new AgentFiles(request.agent?.home, onDamage);
    // Our platform looks for agents under its own folder. With the browser login, the SDK looks under the run's.
    const cwd = (!request.apiKey && request.native && request.workspace) || process.cwd();
    this.#open.set(id, { files, runs: new Map(), cwd });
    let opened: OpenHandle | undefined;
    const handle = this.#openHandle(id, request, files).then((result) => (opened = result).agent);
    return {
      handle,
      readHistory: () => Agent.messages.list(id, { runtime: "local", cwd, store: this.#store }),
      close: (finished) => {
        // Not asyncDispose, which waits for the SDK's analytics to be sent.
        if (!opened) handle.then((late) => late.close()).catch(() => {});
        else if (finished) this.#anchor(opened);
        else opened.agent.close();
        // It may have been built while the network was down, so only a run that finishes keeps it.
        this.#warmed?.then((release) => release?.()).catch(() => {});
        this.#warmed = undefined;
        this.#open.delete(id);
        this.#removeTranscript(id);
        if (!files.isWhole) report({ type: "log", level: "warn", message: `the state of ${id} is not whole on disk` });
      },
    };
  }

  async #openHandle(agentId: string, request: RunRequest, files: AgentFiles): Promise<OpenHandle> {
    if (request.agent?.hasHistory && !files.document) throw new Verdict("agent-lost", "it is missing or damaged");
    await requireSignIn(request.apiKey);
    const tree = request.native ? realTree(request, this.#scratch) : virtualTree(request);
    const options: AgentOptions = {
      apiKey: request.apiKey,
      model: { id: request.model.id, params: request.model.params },
      // The SDK turns down every question, so asking one would only cost a model call.
      ...(request.native ? { disallowedTools: ["askQuestion"] } : { tools: request.tools.length > 0 ? ["mcp"] : [] }),
      local: {
        ...tree,
        store: this.#store,
        // The SDK's retries repeat text that was already delivered.
        enableAgentRetries: false,
      },
    };
    const agent = await this.#createOrResume(agentId, options, files.document !== undefined);
    return { agent, executor: JSON.stringify([request.apiKey, tree.cwd, tree.dirs, tree.sandboxOptions]) };
  }

  async #createOrResume(agentId: string, options: AgentOptions, exists: boolean): Promise<SDKAgent> {
    // Only these two find the browser login.
    if (!options.apiKey) return exists ? Agent.resume(agentId, options) : Agent.create({ ...options, agentId });
    const platform = await this.#platform;
    return exists ? platform.resumeAgent(agentId, options) : platform.createAgent({ ...options, agentId });
  }

  #anchor({ agent, executor }: OpenHandle): void {
    const held = this.#anchors.get(executor);
    if (held) agent.close();
    // Set anew, so that the least recently used comes first.
    this.#anchors.delete(executor);
    this.#anchors.set(executor, held ?? agent);
    const [oldest] = this.#anchors;
    if (oldest && this.#anchors.size > MAX_ANCHORS && this.#anchors.delete(oldest[0])) oldest[1].close();
  }

  /** The SDK writes a readable copy of each conversation, which nothing reads. */
  #removeTranscript(agentId: string): void {
    const projects = join(this.#scratch, "projects");
    for (const project of namesIn(projects)) removeIfPossible(join(projects, project, "agent-transcripts", agentId));
  }
}
