import { expect, test } from "vitest";
import { loadSettings } from "../../src/system/settings.ts";
import { worldForTest, writeFiles } from "../support/world.ts";

async function load(file, env = {}, layers = []) {
  const world = await worldForTest();
  if (file !== undefined) writeFiles(world.home, { ".config/anycursor/config.jsonc": file });
  return loadSettings({ ...world.env, ...env }, layers);
}

test.each([undefined, "", "// nothing yet\n", "{}"])("no settings give the defaults: %j", async (file) => {
  expect(await load(file)).toEqual({
    backend: "auto",
    tools: "host",
    exposeBuiltinTools: false,
    sandbox: false,
    fast: false,
    autoCompaction: false,
    http1: false,
    logLevel: "info",
  });
});

test("a file may have a byte order mark, comments, CRLF, tabs and a trailing comma", async () => {
  const file = '\uFEFF{\r\n\t// why\r\n\t"model": "gpt-5.5", /* dear */\r\n\t"fast": true,\r\n}\r\n';
  expect(await load(file)).toMatchObject({ model: "gpt-5.5", fast: true });
});

test.each([
  [{ fsat: true }, /Did you mean "fast"\? The settings are model, fast\./],
  [{ logLevel: "debug" }, /"logLevel" cannot be set there/],
])("a host's options are held to the keys that it may set: %j", async (values, message) => {
  await expect(load(undefined, {}, [{ source: "host", values, keys: ["model", "fast"] }])).rejects.toThrow(message);
});

test("a host's options override the file, and the environment overrides both", async () => {
  const layers = [{ source: "host", values: { model: "host", logLevel: "warn", fast: undefined } }];
  const env = {
    ANYCURSOR_LOG_LEVEL: "debug",
    ANYCURSOR_AUTO_COMPACTION: "1",
    ANYCURSOR_HTTP1: "FALSE",
    ANYCURSOR_MODEL: "",
    ANYCURSOR_BUDGET: " 2.50 ",
    ANYCURSOR_TEAM: "42",
  };
  expect(await load('{"model":"file","fast":true,"http1":true,"logLevel":"error"}', env, layers)).toMatchObject({
    model: "host",
    fast: true,
    http1: false,
    logLevel: "debug",
    autoCompaction: true,
    budget: 2.5,
    team: 42,
  });
});

test.each([
  ['{"autoCompact": true}', /config\.jsonc: there is no setting "autoCompact"\. Did you mean "autoCompaction"/],
  ['{"constructor": 1}', /no setting "constructor"/],
  ['{"fast": "true"}', /"fast" cannot be "true"\. Did you mean true\? Use true or false/],
  ['{"fast": "off"}', /cannot be "off"\. Use true or false/],
  ['{"fast": 1}', /cannot be 1\. Use true or false/],
  ['{"port": 70000}', /"port" cannot be 70000\. Use a whole number from 0 to 65535/],
  ['{"team": "Acme"}', /"team" cannot be "Acme"\. Use the team's id/],
  ['{"budget": "$5"}', /"budget" cannot be "\$5"\. Use a number of dollars/],
  ['{"budget": -1}', /"budget" cannot be -1/],
  ['{"http1": "flase"}', /Did you mean false\?/],
  ['{"fast": null}', /cannot be null\. Use true or false/],
  ['{"logLevel": "WARNING"}', /Did you mean "warn"\?/],
  ['{"backend": "skd"}', /Did you mean "sdk"\?/],
  ['{"log": "debug"}', /Did you mean "logLevel"\?/],
  ['{"default_model": "x"}', /Did you mean "model"\?/],
  ['{"apiKey": "x"}', /no setting "apiKey".*anycursor login/],
  ['{"modle": "x"}', /Did you mean "model"\?/],
  [Buffer.from("\uFEFF{}", "utf16le"), /not UTF-8.*Save it as UTF-8/],
  ['{"model": 5}', /"model" cannot be 5/],
  ['{"logLevel": "verbose"}', /cannot be "verbose"\. Use "debug" or "info"/],
  ['{\r\n  "fast": true\r\n  "http1": true\r\n}', /comma expected at line 3, column 3/],
  ["[]", /does not hold an object/],
  ["null", /does not hold an object/],
])("%j is refused with its cause", async (file, message) => {
  await expect(load(file)).rejects.toMatchObject({ code: "invalid-settings", message: expect.stringMatching(message) });
});
