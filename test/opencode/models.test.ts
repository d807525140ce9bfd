// Sign-in, and the models that it brings.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { SHIPPED_CATALOG } from "../../src/models/catalog.ts";
import { listModels } from "../../src/models/select.ts";
import { inBothOpenCodes, isTitle } from "../support/opencode.ts";
import { filesUnder, KEY, NEW_MODEL } from "../support/world.ts";

inBothOpenCodes(
  (shared) => {
    let folder;
    beforeEach(async () => {
      folder ??= shared.world.project().folder;
      await shared.opencode.signOut(folder);
    });
    const picker = () => shared.opencode.models(folder);

    async function openSignedIn(body) {
      await shared.opencode.signIn(folder, KEY);
      return shared.opencode.session(folder, body);
    }

    test("no key and a wrong key are errors, and a key entered in OpenCode's sign-in works until it is removed", async () => {
      const session = await shared.opencode.session(folder);
      const notSignedIn = { text: "", error: { message: expect.stringMatching(/not signed in.*API key/) } };
      expect(await session.say("Hi")).toMatchObject(notSignedIn);

      await shared.opencode.signIn(folder, "invalid-key");
      expect(await session.say("Hi")).toMatchObject({
        text: "",
        error: { message: expect.stringMatching(/did not accept the API key.*Create a new key/) },
      });

      await shared.opencode.signIn(folder, KEY);
      expect((await session.say("TEXT In")).text).toBe("In");
      await shared.opencode.signOut(folder);
      expect(await session.say("TEXT Out")).toMatchObject(notSignedIn);
      expect(shared.standIn.requests).toMatchObject([{ apiKey: KEY }]);
    });

    test("the browser login is a method of OpenCode's sign-in, and only OpenCode stores its key", async () => {
      await shared.opencode.signInByBrowser(folder);
      expect((await (await shared.opencode.session(folder)).say("TEXT In")).text).toBe("In");
      expect(shared.standIn.requests[0].apiKey).toMatch(/^minted-key-/);
      expect(filesUnder(join(shared.world.home, ".cursor"))).toEqual([]);
    });

    test("each model's variants are its levels, cheapest first, and its price is shown", async () => {
      const models = await picker();
      for (const { id, levels } of listModels(SHIPPED_CATALOG)) expect(models[id].levels, id).toEqual(levels);
      expect([models["grok-4.7"].name, models["gpt-5.5"].name]).toEqual(["Grok 4.7 · included", "GPT-5.5 · paid"]);
      expect(models["claude-opus-5"].cost).toMatchObject({ input: 5, output: 25, cache: { read: 0.5, write: 6.25 } });
    });

    test("a variant sets the level, no variant leaves Cursor's default, and the title takes the cheapest", async () => {
      const session = await openSignedIn({});
      await session.say("One", { model: "gpt-5.5", variant: "xhigh" });
      await session.say("Two", { model: "gpt-5.5" });
      const runs = [
        await shared.standIn.waitForRun(isTitle),
        ...shared.standIn.requests.filter((run) => !isTitle(run)),
      ];
      expect(runs.map(({ model }) => model.params.find(({ id }) => id === "reasoning").value)).toEqual([
        "none",
        "extra-high",
        "medium",
      ]);
    });

    test("the gauge shows the last model call, and the cost is that of the calls which OpenCode can be told", async () => {
      const session = await openSignedIn();
      shared.standIn.script = async (run) => {
        for (const input of [100_000, 120_000]) {
          run.usage({ input, output: 0 });
          await run.callTool("glob", { pattern: "*" });
        }
        run.usage({ input: 140_000, output: 8000 });
        run.text("Done");
      };
      expect((await session.say("Go")).tokens.input).toBe(140_000);
      // The last step reports two model calls, and OpenCode 2 prices only the one that its gauge shows.
      expect(await session.cost()).toBeCloseTo(shared.version === 1 ? 0.2 : 0.14, 6);
    });

    test("a start never waits for the catalog, and a new model appears after the background refresh", async () => {
      const { standIn, opencode, world } = shared;
      const cacheFiles = () => filesUnder(join(world.state, "catalogs")).filter((path) => path.endsWith(".json"));
      const others = cacheFiles();
      await opencode.signIn(folder, "a-key-of-its-own");
      await picker();
      const ownFile = () => cacheFiles().find((path) => !others.includes(path));
      await expect.poll(ownFile).toBeDefined();
      const file = ownFile();
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), fetchedAt: 1 }));
      const { models } = standIn;
      onTestFinished(() => void (standIn.models = models));
      standIn.models = [...models, NEW_MODEL];
      let asked = false;
      standIn.hang = (path) => path === "/v1/models" && (asked = true);
      await opencode.reload(folder);
      expect(Object.keys(await picker())).not.toContain("nova-1");
      await expect.poll(() => asked).toBe(true);

      standIn.hang = () => false;
      await opencode.reload(folder);
      await picker();
      await expect.poll(() => readFileSync(file, "utf8")).toContain("nova-1");
      // OpenCode 1 takes its models only at its start.
      if (shared.version === 1) await opencode.reload(folder);
      await expect.poll(async () => (await picker())["nova-1"]?.limit.context).toBe(200_000);
      expect((await (await opencode.session(folder)).say("TEXT New", { model: "nova-1" })).text).toBe("New");
    });
  },
  () => ({ env: { CURSOR_API_KEY: undefined } }),
);
