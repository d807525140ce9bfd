// Everything that is not an agent stream: key exchange, catalog, identity and settings.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import type { Usage } from "./messages.ts";
import { encode } from "./schema.ts";

export interface CatalogModel {
  id: string;
  displayName: string;
  aliases?: string[];
  parameters?: { id: string; displayName?: string; values: { value: string; displayName?: string }[] }[];
  variants?: { params: { id: string; value: string }[]; displayName: string; isDefault?: boolean }[];
}

interface Account {
  models: CatalogModel[];
  http2: boolean | ((apiKey: string) => boolean);
  acceptKey: (key: string) => boolean;
  tokens: Tokens;
  isFree: boolean;
  /** Undefined for an agent that never ran. */
  billOf: (agentId: string) => Bill | undefined;
}

export type Cost = { rawCostCents: number; chargedCents: number };
type Bill = { calls: Usage[]; cost?: Cost };

export type Answer = { status: number; type: string; body: string | Buffer };

const FORCE_BIDI_ENABLED = 4;
const NO_TRAINING = 2;
const USER = { apiKeyName: "stand-in", userId: 1, userEmail: "user@example.test", createdAt: "2026-01-01T00:00:00Z" };

const PLAN_REQUIRED = { code: "plan_required", message: "This API is not available for free users." };
const LOCAL_USAGE = /^\/v1\/agents\/(agent-[^/]+)\/usage$/;

const CATALOG = new URL("../../src/models/catalog.json", import.meta.url);
export const DEFAULT_MODELS: CatalogModel[] = JSON.parse(readFileSync(CATALOG, "utf8")).models;

export const json = (value: unknown, status = 200): Answer => ({
  status,
  type: "application/json",
  body: JSON.stringify(value),
});
const proto = (body: Buffer): Answer => ({ status: 200, type: "application/proto", body });
const bearer = (headers: IncomingHttpHeaders) => headers.authorization?.replace("Bearer ", "") ?? "";

type Grant = { apiKey: string; expired: boolean };

export class Tokens {
  readonly #grants = new Map<string, Grant>();

  issue(apiKey: string): string {
    const token = `stand-in-access-token-${randomUUID()}`;
    this.#grants.set(token, { apiKey, expired: false });
    return token;
  }

  grantFor(headers: IncomingHttpHeaders): Grant | undefined {
    return this.#grants.get(bearer(headers));
  }

  expireAll(): void {
    for (const grant of this.#grants.values()) grant.expired = true;
  }
}

export function answerAccountCall(path: string, headers: IncomingHttpHeaders, account: Account): Answer {
  if (path.startsWith("/aiserver.v1.")) {
    // The SDK uses HTTP/1.1 for any http:// backend unless the server's settings overrule it.
    const { http2, tokens } = account;
    const forced = typeof http2 === "function" ? http2(tokens.grantFor(headers)?.apiKey ?? "") : http2;
    const http2Config = forced ? FORCE_BIDI_ENABLED : 0;
    if (path.endsWith("/GetServerConfig")) return proto(encode("ServerConfig", { http2Config }));
    if (path.endsWith("/GetUserPrivacyMode")) return proto(encode("PrivacyMode", { mode: NO_TRAINING }));
    if (path.endsWith("/CreateUserApiKey")) return proto(encode("NewKey", { apiKey: `minted-key-${randomUUID()}` }));
    if (path.endsWith("/GetMe")) return proto(encode("Me", { email: USER.userEmail }));
    return proto(encode("Empty", {}));
  }
  const key = bearer(headers);
  if (!account.acceptKey(key)) return json({ error: { code: "unauthorized", message: "Invalid API key" } }, 401);
  if (path === "/auth/exchange_user_api_key") return json({ accessToken: account.tokens.issue(key) });
  if (path === "/v1/models")
    return account.isFree ? json({ error: PLAN_REQUIRED }, 403) : json({ items: account.models });
  const bill = account.billOf(LOCAL_USAGE.exec(path)?.[1] ?? "");
  if (bill) return json({ totalUsage: billedTokens(bill.calls), cost: bill.cost, runs: [] });
  if (path === "/v1/me") return json(USER);
  return json({ error: { code: "not_found", message: `stand-in has no ${path}` } }, 404);
}

/** Here, unlike in a run's usage, the input leaves out the cache, and the total is the sum of all four counts. */
function billedTokens(calls: Usage[]) {
  const sum = (kind: keyof Usage) => calls.reduce((total, call) => total + (call[kind] ?? 0), 0);
  return {
    inputTokens: sum("input") - sum("cacheRead") - sum("cacheWrite"),
    outputTokens: sum("output"),
    cacheReadTokens: sum("cacheRead"),
    cacheWriteTokens: sum("cacheWrite"),
    totalTokens: sum("input") + sum("output"),
  };
}
