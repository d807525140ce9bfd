import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Agent, type AgentOptions, createAgentPlatform, type SDKAgent } from "@cursor/sdk";
import type { RunRequest } from "../../../core/ports.ts";
import { namesIn, removeIfPossible } from "../../../system/files.ts";
import { requireSignIn } from "./account-task.ts";
import { AgentFiles } from "./agent-files.ts";
import { createAgentStore, type OpenAgent } from "./agent-store.ts";
import { Verdict } from "./failure.ts";
import { report } from "./reports.ts";
import { virtualTree } from "./virtual-tree.ts";

export interface AgentLease {
  handle: Promise<SDKAgent>;
  /** `finished` says that a run on the handle went through. */
  close(finished: boolean): void;
}

/**
 * Opens a fresh SDK handle for each run. That takes milliseconds, and leaves no idle handle to go stale or to miss
 * what another process has added to the agent.
 */
export class Agents {
  readonly #open = new Map<string, OpenAgent>();
  readonly #store = createAgentStore(this.#open, process.cwd());
  /** Unlike `Agent.create`, a platform of our own remembers the model catalog between runs. */
  readonly #platform = createAgentPlatform({ localStore: this.#store, workspaceRef: process.cwd() });
  readonly #scratch?: string;
  /**
   * One used handle per key is never closed. It holds the SDK's executor, which otherwise is rebuilt for each
   * run and on HTTP/2 leaks two descriptors each time. Prewarming would do the same, but has to be given the key,
   * and the key of a browser login is the SDK's alone.
   */
  readonly #anchors = new Map<string | undefined, SDKAgent>();

  constructor(scratch: string | undefined) {
    this.#scratch = scratch;
  }

  lease(request: RunRequest, onDamage: () => void): AgentLease {
    const id = request.agent?.id ?? `agent-${randomUUID()}`;
    const files = new AgentFiles(request.agent?.home, onDamage);
    this.#open.set(id, { files, runs: new Map() });
    let opened: SDKAgent | undefined;
    const handle = this.#openHandle(id, request, files).then((agent) => (opened = agent));
    return {
      handle,
      close: (finished) => {
        // Not asyncDispose, which waits for the SDK's analytics to be sent.
        if (!opened) handle.then((late) => late.close()).catch(() => {});
        else if (finished && !this.#anchors.has(request.apiKey)) this.#anchors.set(request.apiKey, opened);
        else opened.close();
        this.#open.delete(id);
        this.#removeTranscript(id);
        if (!files.isWhole) report({ type: "log", level: "warn", message: `the state of ${id} is not whole on disk` });
      },
    };
  }

  async #openHandle(agentId: string, request: RunRequest, files: AgentFiles): Promise<SDKAgent> {
    if (request.agent?.hasHistory && !files.document) throw new Verdict("agent-lost", "it is missing or damaged");
    await requireSignIn(request.apiKey);
    const options: AgentOptions = {
      apiKey: request.apiKey,
      model: { id: request.model.id, params: request.model.params },
      tools: request.tools.length > 0 ? ["mcp"] : [],
      local: {
        ...virtualTree(request),
        cwd: process.cwd(),
        store: this.#store,
        settingSources: ["project"],
        // The SDK's retries repeat text that was already delivered.
        enableAgentRetries: false,
      },
    };
    // Only these two find the browser login.
    if (!request.apiKey) return files.document ? Agent.resume(agentId, options) : Agent.create({ ...options, agentId });
    const platform = await this.#platform;
    return files.document ? platform.resumeAgent(agentId, options) : platform.createAgent({ ...options, agentId });
  }

  /** The SDK writes a readable copy of each conversation, which nothing reads. */
  #removeTranscript(agentId: string): void {
    if (!this.#scratch) return;
    const projects = join(this.#scratch, "projects");
    for (const project of namesIn(projects)) removeIfPossible(join(projects, project, "agent-transcripts", agentId));
  }
}
