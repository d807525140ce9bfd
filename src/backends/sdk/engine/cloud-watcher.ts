// Follows one cloud run, and keeps its updates until the host reads them.
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, type InteractionUpdate, type Run, type SDKMessage, type TokenUsage } from "@cursor/sdk";
import type { CloudEnd, CloudRun, CloudUpdate } from "../../../contract/cloud.ts";
import type { BridgeError } from "../../../contract/errors.ts";
import type { Usage } from "../../../contract/step.ts";
import { Redactor } from "../../../system/redact.ts";
import { classifyFailure } from "../../shared/classify.ts";
import { planViolation } from "../../shared/plan-mode.ts";
import { toCard } from "../../shared/to-card.ts";
import { toUsage } from "./read-update.ts";
import { withTimeLimit } from "./time-limit.ts";

/** A read ends after this even without an update, so that the host can look at the budget. */
const LONGEST_READ_MS = 10_000;
const FOLLOW_AGAIN_MS = 5000;

/** A run that is found again gives only messages, which name some tools differently from the updates. */
const TOOL_NAMES = new Map([
  ["run_terminal_cmd", "shell"],
  ["read_file", "read"],
  ["edit_file", "edit"],
  ["delete_file", "delete"],
]);

export interface CloudAccount {
  apiKey?: string;
  teamId?: number;
}

type RunIds = Pick<CloudRun, "agentId" | "runId">;

export class CloudWatcher {
  /** The SDK's handle, once there is one. */
  run?: Run;
  readonly #mode: CloudRun["mode"];
  readonly #account: CloudAccount;
  readonly #redactor = new Redactor();
  readonly #startedCalls = new Set<string>();
  #unread: CloudUpdate = { cards: [], modelCalls: [] };
  #text = "";
  /** Set once the run is followed by its messages, which hold no usage. */
  #foundAgain?: RunIds;
  #violation?: BridgeError;
  #lostContact?: { cause: unknown };
  #wakeReader = (): void => {};

  constructor(mode: CloudRun["mode"], account: CloudAccount) {
    this.#mode = mode;
    this.#account = account;
    this.#redactor.add(account.apiKey);
  }

  /** Rejects if the run can no longer be followed, which says nothing about whether it goes on. */
  async read(): Promise<CloudUpdate> {
    const { cards, modelCalls, end } = this.#unread;
    if (cards.length + modelCalls.length === 0 && !end && !this.#lostContact) {
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
        setTimeout(resolve, LONGEST_READ_MS).unref();
      });
    }
    if (this.#lostContact) throw this.#lostContact.cause;
    const update = this.#unread;
    this.#unread = { cards: [], modelCalls: [] };
    if (update.end || !this.#foundAgain) return update;
    return {
      ...update,
      soFar: { toolCalls: this.#startedCalls.size, usage: await this.#totalUsage(this.#foundAgain) },
    };
  }

  /** `sent` is the handle of a run that this process started, whose updates come to `onUpdate`. Never rejects. */
  async follow(ids: RunIds, sent?: Run): Promise<void> {
    try {
      let run = sent ?? (await this.#lookUp(ids));
      let streamed: TokenUsage | undefined;
      while (run.status === "running") {
        this.run = run;
        if (run !== sent) this.#foundAgain = ids;
        const status = await this.#readToEnd(run, run !== sent);
        streamed = run.usage ?? streamed;
        if (status === "finished") break;
        // The SDK also reports an error when it has only given up on the stream, as it does after two hours. And after
        // a cancellation its handle does not know of the branch.
        const current = await this.#lookUp(ids).catch((error: unknown) => {
          if (status !== "cancelled") throw error;
          return run;
        });
        if (current.status === "running" && status === "cancelled") break;
        if (current.status === "error" && !current.error) break;
        if (current.status === "running") await sleep(FOLLOW_AGAIN_MS);
        run = current;
      }
      const end = this.#toEnd(run, await this.#totalUsage(ids, streamed));
      this.#unread.end = end;
    } catch (cause) {
      this.#lostContact = { cause };
    }
    this.#wakeReader();
  }

  onUpdate(update: InteractionUpdate): void {
    if (update.type === "text-delta") this.#text += update.text;
    if (update.type === "tool-call-started") this.#onCall(update.callId, update.toolCall.type, update.toolCall.args);
    if (update.type !== "model-call-completed") return;
    this.#unread.modelCalls.push(toUsage(update.usage));
    this.#wakeReader();
  }

  #lookUp({ agentId, runId }: RunIds): Promise<Run> {
    return withTimeLimit(Agent.getRun(runId, { runtime: "cloud", agentId, ...this.#account }));
  }

  async #readToEnd(run: Run, usesMessages: boolean): Promise<Run["status"]> {
    // The messages begin again from the run's start.
    if (usesMessages) this.#text = "";
    // They are read in either case, or the SDK's buffer of them would fill up.
    for await (const message of run.stream()) if (usesMessages) this.#onMessage(message);
    return (await run.wait()).status;
  }

  #onMessage(message: SDKMessage): void {
    if (message.type === "tool_call")
      this.#onCall(message.call_id, TOOL_NAMES.get(message.name) ?? message.name, message.args);
    if (message.type !== "assistant") return;
    for (const part of message.message.content) if (part.type === "text") this.#text += part.text;
  }

  #onCall(id: string, tool: string, args: unknown): void {
    if (this.#startedCalls.has(id)) return;
    this.#startedCalls.add(id);
    const call = { id, tool, args, state: "running" } as const;
    this.#unread.cards.push(toCard(call, this.#redactor));
    this.#wakeReader();
    if (this.#mode !== "plan" || this.#violation) return;
    this.#violation = planViolation(call, this.#redactor);
    // If the run cannot be stopped, its end still reports what it did.
    if (this.#violation) this.run?.cancel().catch(() => {});
  }

  /** The stream may have missed some model calls, and Cursor's own count may lag behind it. So the larger one wins. */
  async #totalUsage({ agentId, runId }: RunIds, streamed?: TokenUsage): Promise<Usage | undefined> {
    const billed = await withTimeLimit(Agent.getUsage(agentId, { runId, ...this.#account })).catch(() => undefined);
    const tokens = billed?.runs.find((run) => run.runId === runId)?.usage;
    // Unlike the stream, this count leaves the cache out of the input.
    const counted = tokens && {
      ...tokens,
      inputTokens: tokens.inputTokens + tokens.cacheReadTokens + tokens.cacheWriteTokens,
    };
    const sizeOf = (usage: TokenUsage | undefined): number => (usage ? usage.inputTokens + usage.outputTokens : 0);
    const total = sizeOf(counted) > sizeOf(streamed) ? counted : streamed;
    return total && toUsage(total);
  }

  #toEnd(run: Run, usage: Usage | undefined): CloudEnd {
    const { branch, prUrl } = run.git?.branches[0] ?? {};
    const known = { report: this.#redactor.redact(run.result || this.#text), usage, branch, pullRequest: prUrl };
    if (!this.#violation && run.status !== "error") {
      return { ...known, status: run.status === "finished" ? "completed" : "cancelled" };
    }
    const failure = { message: "the cloud run gave no cause", ...run.error, fallback: "service-failed" as const };
    const context = { backend: "sdk" as const, hasKey: Boolean(this.#account.apiKey), redactor: this.#redactor };
    const { code, message } = this.#violation ?? classifyFailure(failure, context);
    return { ...known, status: "failed", error: { code, message } };
  }
}
