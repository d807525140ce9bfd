// A short day in the terminal UI of a real client. It counts what the model reads, and what was new in the client's requests.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SIZE } from "../../smoke/protocol.ts";
import { ENTER, ESCAPE } from "../../smoke/scenes/scene.ts";
import { Recorder } from "../../smoke/target/recorder.ts";
import { type Run, startStandIn } from "../../test/stand-in/index.ts";
import type { ToolCall } from "../../test/stand-in/tools.ts";
import { DIST, type Env, type Rig } from "../rig.ts";
import { type Client, prepareHome } from "./clients.ts";
import { countNewContent } from "./content.ts";

const SCREEN_LIMIT_MS = 120_000;
/** A client ignores keys for a moment after a dialog has opened, and takes an Enter right after text for a part of a paste. */
const KEY_DELAY_MS = 1000;
/** How long the model has thought about a result when the connection drops. */
const THINKING_MS = 500;
const NEW_INSTRUCTION = "Always answer in Frisian.";
const APPROVAL = /Would you like to proceed|Exit plan mode\?/;

/** What the model does next in a turn. With `linger`, it goes on speaking until the user presses Esc. */
type Move = ToolCall | "drop" | "linger";

export async function playClientDay(rig: Rig, client: Client): Promise<{ readBytes: number; newBytes: number }> {
  const standIn = await startStandIn({ http2: true });
  rig.defer(() => standIn.close());
  const { project, env } = prepareHome(rig, client, standIn.url);
  const BODIES_FILE = join(rig.root, "bodies.jsonl");
  const day = new ClientDay(client, project, { ...env, BODIES_FILE });
  standIn.script = (run) => day.playModel(run);
  rig.defer(() => day.quit());
  await day.work();
  const bodies = readFileSync(BODIES_FILE, "utf8").trim().split("\n");
  return {
    readBytes: standIn.requests.reduce((sum, run) => sum + run.newBytes, 0),
    newBytes: countNewContent(bodies.map((line) => JSON.parse(line))),
  };
}

class ClientDay {
  readonly #client: Client;
  readonly #project: string;
  readonly #env: Env;
  #terminal?: Recorder;
  #turns = 0;
  #moves: Move[] = [];
  /** What the model must have in its view by the end of each turn from now on. */
  readonly #known: string[] = [];

  constructor(client: Client, project: string, env: Env) {
    this.#client = client;
    this.#project = project;
    this.#env = env;
  }

  /** Twenty turns. Between the two halves, the user quits, edits the instructions and resumes on another model. */
  async work(): Promise<void> {
    const { models, args, instructionsFile, planning } = this.#client;
    for (const [half, model] of models.entries()) {
      await this.#start(["--model", model, ...args.always, ...(half > 0 ? args.resume : [])]);
      await this.#turn(this.#reads(2));
      await this.#turn([...this.#reads(3), "linger"]);
      await this.#turn(this.#reads(1));
      await this.#turn([...this.#reads(2), ...this.#load(), ...this.#reads(1)]);
      await this.#turn([]);
      await this.#turn([...this.#reads(2), "drop", ...this.#reads(1)]);
      await this.#turn(this.#reads(3));
      await this.#turn([...this.#load(), ...this.#reads(2), ...this.#load()]);
      await this.#turn([...(planning?.[0] ?? []), ...this.#reads(3), ...(planning ? [planning[1]] : [])]);
      await this.#turn(this.#reads(1));
      await this.quit();
      appendFileSync(join(this.#project, instructionsFile), `${NEW_INSTRUCTION}\n`);
      this.#known.push(NEW_INSTRUCTION);
    }
  }

  async playModel(run: Run): Promise<void> {
    if (!run.view.tools.includes(this.#client.read("").name)) return run.text('{"title":"A day"}');
    for (let move = this.#moves.shift(); move; move = this.#moves.shift()) {
      if (move === "drop") return run.sleep(THINKING_MS).then(() => run.drop());
      if (move === "linger") {
        run.text(`Still at work on turn ${this.#turns}.\n\n`);
        return run.ended;
      }
      const { isError, text } = await run.callTool(move.name, move.args);
      if (isError) throw new Error(`${move.name} failed: ${text}`);
    }
    const view = run.view.text;
    const missing = this.#known.filter((text) => !view.includes(text));
    run.text(`Turn ${this.#turns} is ${missing.length > 0 ? `wrong, without ${missing.join(", ")}` : "done"}.`);
  }

  async quit(): Promise<void> {
    await this.#terminal?.stop("SIGTERM");
  }

  async #start(args: string[]): Promise<void> {
    const launch = [join(DIST, "cli", "main.js"), "launch", this.#client.id, "--", ...args];
    const node = ["--require", join(import.meta.dirname, "note-bodies.cjs"), ...launch];
    this.#terminal = new Recorder({ program: process.execPath, args: node, cwd: this.#project, env: this.#env }, SIZE);
    await this.#waitFor(this.#client.screen.ready);
  }

  /** Each is of a file of its own, of about 8 kB. */
  #reads(count: number): ToolCall[] {
    return Array.from({ length: count }, () => {
      const mark = `file-${this.#known.length}-end`;
      const path = join(this.#project, `${this.#known.length}.txt`);
      writeFileSync(path, `${`export const value = compute(${"x".repeat(48)});\n`.repeat(100)}${mark}\n`);
      this.#known.push(mark);
      return this.#client.read(path);
    });
  }

  #load(): ToolCall[] {
    const kind = 100 + this.#known.length;
    this.#known.push(`Lists the records of kind${kind}.`);
    return this.#client.load(kind);
  }

  async #turn(moves: Move[]): Promise<void> {
    const message = `Please do step ${++this.#turns} of the work.`;
    const { busy } = this.#client.screen;
    this.#moves = [...moves];
    this.#known.push(message);
    await this.#press(message);
    await this.#press(ENTER);
    if (moves.some((move) => move === this.#client.planning?.[1])) {
      await this.#waitFor(APPROVAL);
      await this.#press(ENTER);
    }
    if (moves.includes("linger")) {
      await this.#waitFor(new RegExp(`Still at work on turn ${this.#turns}`));
      await this.#press(ESCAPE);
      return this.#waitFor(/interrupted/i, busy);
    }
    return this.#waitFor(new RegExp(`Turn ${this.#turns} is done`), busy);
  }

  async #press(keys: string): Promise<void> {
    await sleep(KEY_DELAY_MS);
    this.#terminal?.type(keys);
  }

  async #waitFor(shown: RegExp, ...hides: RegExp[]): Promise<void> {
    const mark = await this.#terminal?.waitFor({ shows: [shown], hides }, AbortSignal.timeout(SCREEN_LIMIT_MS));
    if (mark === undefined) throw new Error(`${this.#client.name} never showed ${shown}:\n${this.#terminal?.screen()}`);
  }
}
