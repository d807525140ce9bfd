// Conversations with tool calls, as each release stored them: with and without a session id, at rest and in mid-turn.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { chat, setUp, user } from "../support/bridge.ts";
import { writeFiles } from "../support/world.ts";
import { pathOf, readSample } from "./sample.ts";

test.each(["0.1.0", "0.2.0"])("those of %s go on without their history being sent again", async (release) => {
  const { world, standIn, bridge } = await setUp();
  const name = `conversations/${release}`;
  writeFiles(world.home, readSample(name, world.root));
  for (const { isOpen, request, messages } of JSON.parse(readFileSync(pathOf(name), "utf8")).conversations) {
    const talk = Object.assign(chat(bridge), { request: { ...request, instructions: "Be thorough." }, messages });
    await talk.step(user("Next"));
    const { prompt, view } = standIn.requests.at(-1);
    expect(prompt).not.toMatch(/question|Old output/);
    expect([prompt.includes("Be thorough."), prompt.includes("New output")]).toEqual([true, isOpen]);
    expect(view.text).toMatch(/First question.*Old output.*Second answer/s);
    await talk.step(user("Again"));
    expect(standIn.requests.at(-1).prompt).toBe("Again");
  }
});
