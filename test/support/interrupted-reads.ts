// Esc after three reads, as every host's terminal test plays it.
import { expect } from "vitest";

const NAMES = ["one.txt", "two.txt", "three.txt"];
const markOf = (name) => `The contents of ${name}`;

export const READ_FILES = Object.fromEntries(NAMES.map((name) => [name, `${markOf(name)}\n`]));

/** Has the model read the files and begin to speak. `toCall` gives the host's tool and its arguments for a file's name. */
export async function readAndSpeak(run, toCall) {
  for (const name of NAMES) await run.callTool(...toCall(name));
  run.text("Half of it\n\n");
  await run.ended;
}

/** For the run of the turn after Esc. */
export function expectNoReadSentAgain({ wire, view }) {
  expect(wire.prompt).not.toContain(markOf(""));
  expect(NAMES.map((name) => view.text.split(markOf(name)).length - 1)).toEqual([1, 1, 1]);
}
