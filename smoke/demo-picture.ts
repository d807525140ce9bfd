// Draws docs/images/demo.png: the last screen of the scripted demo that `npm start` plays without a sign-in.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startStandIn } from "../test/stand-in/index.ts";
import { PACKAGE_ROOT } from "../test/support/opencode-home.ts";
import { findChromium } from "./chromium.ts";
import { Renderer } from "./renderer.ts";
import { homeEnvironment } from "./target/home.ts";
import { OPENCODE } from "./target/hosts.ts";
import { Recorder } from "./target/recorder.ts";

const PICTURE = join(PACKAGE_ROOT, "docs", "images", "demo.png");
const SIZE = { cols: 104, rows: 41 };
/** The footer names the scratch folder, which is another each time. */
const FOOTER_ROWS = 2;
const SCALE = 2;
const SHOWS = [/Fixed: the test passes[^]*Composer 2\.5 · [\d.]+s/];

async function recordDemo(): Promise<string> {
  // An empty home has no sign-in, so the demo plays even for someone who has one.
  const home = mkdtempSync(join(tmpdir(), "anycursor-picture-"));
  const standIn = await startStandIn();
  const args = [join(PACKAGE_ROOT, "scripts", "start", "main.ts")];
  const env = homeEnvironment(home, standIn.url);
  const recorder = new Recorder({ program: process.execPath, args, cwd: PACKAGE_ROOT, env }, SIZE);
  try {
    const mark = await recorder.waitFor({ shows: SHOWS }, AbortSignal.timeout(120_000));
    recorder.type(OPENCODE.quitKeys);
    await recorder.waitForExit(AbortSignal.timeout(30_000));
    if (mark === undefined) throw new Error("The demo did not reach its end. Run `npm start` to see why.");
    return recorder.ansi.slice(0, mark);
  } finally {
    await recorder.stop();
    await standIn.close();
    rmSync(home, { recursive: true, force: true });
  }
}

const renderer = await Renderer.open(findChromium(process.env), SCALE);
try {
  writeFileSync(PICTURE, (await renderer.render(await recordDemo(), SIZE, FOOTER_ROWS)).png);
  console.log(`Wrote ${PICTURE}`);
} finally {
  await renderer.close();
}
