// What `/cursor status` and `/cursor usage` say.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../contract/errors.ts";
import { dayOf, firstOfLast, readUsage, totalOf, type UsageRow } from "../../state/ledger.ts";
import { PROVIDER_ID } from "../provider.ts";
import type { Session } from "./session.ts";

const USAGE_DAYS = 30;

export async function describeStatus(session: Session, context: ExtensionContext): Promise<string> {
  const { models, fetchedAt } = session.catalog();
  const origin = fetchedAt ? `fetched on ${dayOf(new Date(fetchedAt))}` : "the shipped list";
  return [
    `Account: ${await describeAccount(session, context)}`,
    `Models: ${models.length}, ${origin}`,
    `Fast: ${session.fast ? "on" : "off"}`,
    `Tools: ${session.tools === "host" ? "pi's" : `Cursor's own, in ${session.mode} mode`}`,
    `Compaction near a full window: ${session.settings.autoCompaction ? "pi's" : "left to Cursor"}`,
    `Settings: ${session.problem?.message ?? session.paths.settings}`,
    `Log: ${session.paths.log}`,
  ].join("\n");
}

async function describeAccount(session: Session, { modelRegistry }: ExtensionContext): Promise<string> {
  const signIn = await modelRegistry.getProviderAuth(PROVIDER_ID);
  if (!signIn) return `not signed in. Run /login ${PROVIDER_ID}.`;
  try {
    const { email = "signed in" } = await session.withAccount(signIn.auth.apiKey, ({ account }) => account.identify());
    return `${email} (${signIn.source})`;
  } catch (error) {
    return `${messageOf(error)} (${signIn.source})`;
  }
}

export function describeUsage({ paths }: Session): string {
  const { rows, unreadable } = readUsage(paths.usage, firstOfLast(USAGE_DAYS));
  const caveat = unreadable > 0 ? [`Left out ${unreadable} of the records, which cannot be read.`] : [];
  if (rows.length === 0) return [`No model calls in the last ${USAGE_DAYS} days.`, ...caveat].join("\n");
  const today = dayOf(new Date());
  return [
    `Today: ${figures(rows.filter(({ day }) => day === today))}`,
    `Last ${USAGE_DAYS} days: ${figures(rows)}`,
    ...[...Map.groupBy(rows, ({ model }) => model)].map(([model, own]) => `  ${model}: ${figures(own)}`),
    ...caveat,
    "This covers every tool that uses anycursor here. List prices are not your bill: your plan may include them.",
  ].join("\n");
}

function figures(rows: UsageRow[]): string {
  const { calls, input, output, unpricedCalls, dollars } = totalOf(rows);
  if (calls === 0) return "no calls";
  const count = (number: number): string => number.toLocaleString("en-US");
  const unpriced = unpricedCalls > 0 ? ` and ${count(unpricedCalls)} with no known price` : "";
  const price = dollars ? dollars + unpriced : "no known price";
  return `${count(calls)} ${calls === 1 ? "call" : "calls"}, ${count(input)} tokens in, ${count(output)} out, ${price}`;
}
