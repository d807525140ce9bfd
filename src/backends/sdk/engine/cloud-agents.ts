// Carries out the host's calls on cloud agents.
import { Agent } from "@cursor/sdk";
import type { CloudAgents, CloudMessage, CloudRun, CloudUpdate } from "../../../contract/cloud.ts";
import { BridgeError, type ErrorCode, messageOf } from "../../../contract/errors.ts";
import { errorCode, isObject } from "../../../system/files.ts";
import { PLAN_RULE } from "../../shared/plan-mode.ts";
import type { CloudCall } from "../cloud.ts";
import { type CloudAccount, CloudWatcher } from "./cloud-watcher.ts";
import { withTimeLimit } from "./time-limit.ts";

/** Cursor may have to find a machine before it answers. */
const SEND_LIMIT_MS = 120_000;
const WITHOUT_CLOUD = "or run the task without `cloud`.";
const NEEDS_PAID_PLAN = {
  code: "access-denied",
  remedy: `Cloud agents need a paid plan. Get one, ${WITHOUT_CLOUD}`,
} as const;

/** The refusals that only cloud agents meet, by Cursor's code or words. The backend's classifier reads all others. */
const REFUSALS: { pattern: RegExp; code: ErrorCode; remedy: string }[] = [
  { pattern: /^\[plan_required\]|not available for free users/i, ...NEEDS_PAID_PLAN },
  {
    pattern: /^\[(integration_not_connected|repository_\w+)\]/,
    code: "access-denied",
    remedy: `Connect the repository to Cursor under Integrations in its dashboard, ${WITHOUT_CLOUD}`,
  },
  {
    pattern: /^\[feature_unavailable\]/,
    code: "access-denied",
    remedy: `Have cloud agents turned on in Cursor's dashboard, ${WITHOUT_CLOUD}`,
  },
  {
    pattern: /included cloud agent usage|increase your hard limit/i,
    code: "quota-spent",
    remedy: `Raise the spending limit in Cursor's dashboard, ${WITHOUT_CLOUD}`,
  },
  {
    pattern: /^\[agent_busy\]/,
    code: "request-rejected",
    remedy: "The agent is at work on another message. Wait for it to end, or stop it in Cursor's dashboard.",
  },
];

/** The runs that this engine follows, by their id. */
const watchers = new Map<string, CloudWatcher>();

export async function callCloud(call: CloudCall, account: CloudAccount): Promise<unknown> {
  try {
    switch (call.action) {
      case "send":
        return await withTimeLimit(send(call.message, account), SEND_LIMIT_MS);
      case "list-runs":
        return await withTimeLimit(listRuns(call.agentId, account));
      case "read":
        return await read(call.run, account);
      case "cancel":
        return await withTimeLimit(cancel(call.run, account));
    }
  } catch (error) {
    throw explain(error);
  }
}

async function send({ agentId, create, text, mode, model }: CloudMessage, account: CloudAccount): Promise<string> {
  const { window: _window, ...selection } = model;
  const agent = create
    ? await Agent.create({
        ...account,
        agentId,
        name: create.name,
        model: selection,
        cloud: { repos: [{ url: create.repository, startingRef: create.ref }], autoCreatePR: create.opensPullRequest },
      })
    : await Agent.resume(agentId, account);
  const watcher = new CloudWatcher(mode, account);
  const run = await agent.send(mode === "plan" ? `${text}\n\n${PLAN_RULE}` : text, {
    mode,
    model: selection,
    onDelta: ({ update }) => watcher.onUpdate(update),
  });
  watchers.set(run.id, watcher);
  void watcher.follow({ agentId, runId: run.id }, run).then(() => agent.close());
  return run.id;
}

async function listRuns(agentId: string, account: CloudAccount): ReturnType<CloudAgents["listRuns"]> {
  try {
    const { items } = await Agent.listRuns(agentId, { runtime: "cloud", limit: 100, ...account });
    return items.map(({ id, createdAt = 0, status }) => ({ runId: id, createdAt, isRunning: status === "running" }));
  } catch (error) {
    if (isObject(error) && error.status === 404) return [];
    throw error;
  }
}

async function read(run: CloudRun, account: CloudAccount): Promise<CloudUpdate> {
  let watcher = watchers.get(run.runId);
  if (!watcher) {
    watcher = new CloudWatcher(run.mode, account);
    watchers.set(run.runId, watcher);
    void watcher.follow(run);
  }
  try {
    const update = await watcher.read();
    if (update.end) watchers.delete(run.runId);
    return update;
  } catch (error) {
    watchers.delete(run.runId);
    throw error;
  }
}

async function cancel({ agentId, runId }: CloudRun, account: CloudAccount): Promise<void> {
  try {
    // Only the handle that follows the run ends its stream too. Cursor sends no event for a cancellation.
    await (watchers.get(runId)?.run?.cancel() ?? Agent.cancelRun(runId, { runtime: "cloud", agentId, ...account }));
  } catch (error) {
    if (errorCode(error) !== "run_not_cancellable") throw error;
  }
}

function explain(error: unknown): unknown {
  const message = messageOf(error);
  const refusal = REFUSALS.find(({ pattern }) => pattern.test(message));
  if (!refusal) return error;
  const help = isObject(error) && typeof error.helpUrl === "string" ? ` (${error.helpUrl})` : "";
  return new BridgeError(refusal.code, message.replace(/^\[\w+\] */, "") + help, { remedy: refusal.remedy });
}
