// Cursor's REST routes for cloud agents, and their event streams. No repository is cloned, and no command is run.
import { randomUUID } from "node:crypto";
import { json } from "./account.ts";
import { CloudRun, type CloudScript, cloudPromptScript } from "./cloud-run.ts";
import type { HttpRequest, HttpResponse } from "./connect.ts";

interface Message {
  prompt: { text: string };
  model?: { id: string };
  mode?: string;
}

interface Creation extends Message {
  agentId: string;
  name?: string;
  repos?: { url: string; startingRef?: string }[];
  autoCreatePR?: boolean;
}

export interface CloudAgent {
  /** The body of the request that made it. */
  creation: Creation;
  runs: CloudRun[];
}

type Answer = ReturnType<typeof json>;

const ROUTE = /^\/v1\/agents(?:\/(bc-[\w-]+)(?:\/(runs|usage)(?:\/(run-[\w-]+)(?:\/(stream|cancel))?)?)?)?$/;

const refuse = (status: number, code: string, message: string, more = {}): Answer =>
  json({ error: { code, message, ...more } }, status);

export class CloudService {
  readonly agents = new Map<string, CloudAgent>();
  /** Read as each run starts. */
  script: CloudScript = cloudPromptScript;
  plan: "paid" | "free" | "spent" = "paid";
  isConnected: (repository: string) => boolean = () => true;
  /** Carries out the next request that starts a run, and then drops its connection in place of the answer. */
  losesNextAnswer = false;
  /** Answers every cloud route with 503. */
  isDown = false;

  /** Every run, oldest first within its agent. */
  get runs(): CloudRun[] {
    return [...this.agents.values()].flatMap(({ runs }) => runs);
  }

  /** False if the request is not for a cloud route. */
  serve(request: HttpRequest, body: Buffer, response: HttpResponse, acceptKey: (key: string) => boolean): boolean {
    const url = new URL(request.url ?? "", "http://stand-in");
    const match = ROUTE.exec(url.pathname);
    if (!match) return false;
    const key = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const answer = acceptKey(key)
      ? this.#answer(match.slice(1), request, body, response)
      : refuse(401, "unauthorized", "Invalid API key");
    if (answer?.status === 201 && this.losesNextAnswer) {
      this.losesNextAnswer = false;
      response.destroy();
    } else if (answer) response.writeHead(answer.status, { "content-type": answer.type }).end(answer.body);
    return true;
  }

  #answer(route: (string | undefined)[], request: HttpRequest, body: Buffer, response: HttpResponse) {
    const [agentId, collection, runId, action] = route;
    if (this.isDown) return refuse(503, "unavailable", "Service unavailable");
    if (!agentId) return this.#create(JSON.parse(body.toString()));
    const agent = this.agents.get(agentId);
    if (!agent) return refuse(404, "agent_not_found", "Agent not found");
    if (!collection) return json(describe(agent));
    if (collection === "usage") return json(usageOf(agent, new URL(request.url ?? "", "http://stand-in")));
    if (!runId && request.method === "GET")
      return json({ items: agent.runs.toReversed().map((run) => run.describe()) });
    if (!runId) {
      if (agent.runs.some((run) => run.isRunning)) return refuse(409, "agent_busy", "The agent has an active run");
      return json({ run: this.#start(agent, JSON.parse(body.toString())) }, 201);
    }
    const run = agent.runs.find(({ id }) => id === runId);
    if (!run) return refuse(404, "run_not_found", "Run not found");
    if (action === "stream") return run.stream(response, request.headers["last-event-id"]?.toString());
    if (action !== "cancel") return json(run.describe());
    if (!run.isRunning) return refuse(409, "run_not_cancellable", "The run has ended");
    run.cancel();
    return json({ id: run.id });
  }

  #create(creation: Creation): Answer {
    if (this.plan === "free") return refuse(403, "plan_required", "Cloud Agent is not available for free users");
    if (this.plan === "spent")
      return refuse(400, "usage_limit_exceeded", "You've used all included Cloud Agent usage.");
    if (creation.repos?.some(({ url }) => !this.isConnected(url))) {
      const help = { provider: "github", helpUrl: "https://dashboard.example.test/integrations" };
      return refuse(400, "integration_not_connected", "GitHub is not connected for this repository", help);
    }
    if (this.agents.has(creation.agentId)) return refuse(409, "agent_id_conflict", "The agent exists");
    const agent = { creation, runs: [] };
    this.agents.set(creation.agentId, agent);
    const run = this.#start(agent, creation);
    return json({ agent: describe(agent), run }, 201);
  }

  #start(agent: CloudAgent, { prompt, model, mode }: Message) {
    const { agentId, repos = [], autoCreatePR } = agent.creation;
    // The branch belongs to the agent, not to one run, and its repository is named without a scheme.
    const branches = repos.map(({ url }) => ({
      repoUrl: url.replace(/^\w+:\/\//, ""),
      branch: `cursor/task-${agentId.slice(3, 7)}`,
      prUrl: autoCreatePR ? `${url}/pull/1` : undefined,
    }));
    const run = new CloudRun({
      id: `run-${randomUUID()}`,
      agentId,
      prompt: prompt.text,
      model: model?.id,
      mode,
      branches,
    });
    agent.runs.push(run);
    const created = run.describe();
    void run.play(this.script);
    return created;
  }
}

function describe({ creation: { agentId: id, name, repos }, runs }: CloudAgent) {
  const { createdAt, id: latestRunId } = runs.at(-1)?.describe() ?? {};
  const status = runs.some((run) => run.isRunning) ? "ACTIVE" : "IDLE";
  return {
    id,
    name,
    repos,
    status,
    url: `https://agents.example.test/${id}`,
    createdAt,
    updatedAt: createdAt,
    latestRunId,
  };
}

/** Here, unlike in the stream, the input leaves out the cache. */
function usageOf(agent: CloudAgent, url: URL) {
  const runs = agent.runs.filter(({ id }) => id === (url.searchParams.get("runId") ?? id));
  const count = (calls: number) => {
    const { inputTokens, outputTokens, cacheReadTokens } = CloudRun.usageOf(calls);
    const totalTokens = inputTokens + outputTokens;
    return {
      inputTokens: inputTokens - cacheReadTokens,
      outputTokens,
      cacheReadTokens,
      cacheWriteTokens: 0,
      totalTokens,
    };
  };
  const calls = runs.reduce((sum, run) => sum + run.modelCalls, 0);
  return {
    totalUsage: count(calls),
    cost: { rawCostCents: calls, chargedCents: calls },
    runs: runs.map((run) => ({ id: run.id, usage: count(run.modelCalls) })),
  };
}
