// The floor for `anycursor ask`: the shortest script that gets the same answer from Cursor's SDK with no access to files.
// It is plain JavaScript, so that it pays for no type stripping. Usage: node bare-ask.mjs MODEL PROMPT
import { Agent, readOnlyFs, tempFs } from "@cursor/sdk";

const [id, prompt] = process.argv.slice(2);
const local = { cwd: process.cwd(), fs: readOnlyFs(tempFs({})) };
const agent = await Agent.create({ apiKey: process.env.CURSOR_API_KEY, model: { id }, tools: [], local });
const run = await agent.send(prompt, {
  onDelta({ update }) {
    if (update.type === "text-delta") process.stdout.write(update.text);
  },
});
await run.wait();
process.exit();
