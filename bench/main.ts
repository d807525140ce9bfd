// Usage: npm run bench [-- NAME...]. Prints a Markdown table of the named figures, or of all.
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { CLIENT_FIGURES } from "./figures/clients.ts";
import { COLD_FIGURES } from "./figures/cold.ts";
import { DELEGATION_FIGURES } from "./figures/delegation.ts";
import { HOST_FIGURES } from "./figures/hosts.ts";
import { LAUNCH_FIGURES } from "./figures/launch.ts";
import { SERVER_FIGURES } from "./figures/server.ts";
import { SPEND_FIGURES } from "./figures/spend.ts";
import { WORKDAY_FIGURES } from "./figures/workday.ts";
import { type Figure, TABLE_HEAD, toRow } from "./measure.ts";
import { Rig } from "./rig.ts";

const FIGURES: Record<string, Figure> = {
  ...WORKDAY_FIGURES,
  ...CLIENT_FIGURES,
  ...SERVER_FIGURES,
  ...COLD_FIGURES,
  ...HOST_FIGURES,
  ...LAUNCH_FIGURES,
  ...SPEND_FIGURES,
  ...DELEGATION_FIGURES,
};

const names = process.argv.slice(2);
const unknown = names.find((name) => !Object.hasOwn(FIGURES, name));
if (unknown !== undefined) {
  console.error(`There is no figure "${unknown}". The figures are ${Object.keys(FIGURES).join(", ")}.`);
  process.exit(2);
}

const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${machine}, ${process.platform}, Node ${process.versions.node}.\n\n${TABLE_HEAD}`);
for (const [name, figure] of Object.entries(FIGURES)) {
  if (names.length > 0 && !names.includes(name)) continue;
  const samples = await Rig.use(join(import.meta.dirname, "work.ts"), (rig) => figure.measure(rig));
  console.log(toRow(name, figure, samples));
}
