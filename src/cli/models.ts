import { describeChange } from "../models/changes.ts";
import { PRICES_DATE } from "../models/facts.ts";
import { print, printJson, printTable } from "./output.ts";
import { withBridge } from "./with-bridge.ts";

const tokens = (count: number): string => (count >= 1e6 ? `${count / 1e6}M` : `${count / 1e3}k`);

export function models({ json = false }: { json?: boolean }): Promise<void> {
  return withBridge((bridge) => {
    const list = bridge.models();
    if (json) return printJson(list);
    printTable([
      ["Model", "Context", "Input", "Cached", "Output", "Thinking levels"],
      ...list.map(({ id, window, levels, price }) => [
        id,
        tokens(window),
        ...[price?.input, price?.cacheRead, price?.output].map((rate) => (rate === undefined ? "-" : `$${rate}`)),
        levels.join(" "),
      ]),
    ]);
    const { fetchedAt } = bridge.catalog.read();
    print(`\nList prices per million tokens, as of ${PRICES_DATE}; "-" is unknown.`);
    print(
      fetchedAt === undefined
        ? "This is the list that ships with anycursor. `anycursor sync-models` fetches your account's."
        : `Your account's list${bridge.backend() === "cli" ? " in Cursor's CLI" : ""}, fetched ${new Date(fetchedAt).toLocaleString()}.`,
    );
  });
}

export function syncModels({ json = false }: { json?: boolean }): Promise<void> {
  return withBridge(async ({ catalog }) => {
    const refreshed = await catalog.refresh();
    const change = describeChange(refreshed);
    if (json) return printJson(change);
    const lines = Object.entries(change).flatMap(([kind, ids]) => ids.map((id) => `${kind.padEnd(8)} ${id}`));
    for (const line of lines) print(line);
    const outcome = lines.length > 0 ? "Restart your coding tool to see the changes." : "Nothing changed.";
    print(`Your account has ${refreshed.after.length} models. ${outcome}`);
  });
}
