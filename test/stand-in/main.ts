// Usage: node main.ts [--port N] [--log FILE] [--http2] [--script FILE] [--models FILE.json]
import { appendFileSync, readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { startStandIn } from "./index.ts";

const text = { type: "string" } as const;
const { values } = parseArgs({
  options: { port: text, log: text, script: text, models: text, http2: { type: "boolean" } },
});

const standIn = await startStandIn({
  port: Number(values.port ?? 0),
  http2: values.http2,
  script: values.script ? (await import(pathToFileURL(values.script).href)).default : undefined,
  models: values.models ? JSON.parse(readFileSync(values.models, "utf8")) : undefined,
  onRunEnd(run) {
    if (values.log) appendFileSync(values.log, `${JSON.stringify(run)}\n`);
  },
});
console.log(standIn.url);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void standIn.close());
