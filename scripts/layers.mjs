// The lint rule that holds the layers. Each layer lists all that it may import, so a new folder imports nothing until
// it has a row here.
import { dirname, join, relative, sep } from "node:path";

const SOURCE = join(import.meta.dirname, "..", "src");

const BASE = ["node:*", "zod", "contract", "system", "state"];
/** Other layers ask the registry about a backend, and reach the backend itself only through the bridge. */
const REGISTRY = "backends/registry.ts";
const EARLY_ENGINE = "backends/early-engine.ts";
const HOST = [...BASE, REGISTRY, "models", "spend", "trust", "delegation", "bridge.ts", "hosts"];
const COMMAND = [...HOST, EARLY_ENGINE, "terminal", "integrations", "integrations/shared"];

/** A file belongs to the longest path here that leads to it. It may import its own layer, and those in the list. */
const LAYERS = {
  contract: ["node:crypto", "zod"],
  core: ["node:crypto", "node:timers/promises", "contract", "diff/lib/diff/array.js"],
  system: ["node:*", "contract", "jsonc-parser", "fastest-levenshtein", "@exodus/bytes/encoding.js"],
  state: BASE,
  models: [...BASE, REGISTRY, "fastest-levenshtein"],
  spend: [...BASE, REGISTRY, "models"],
  trust: [...BASE, "jsonc-parser"],
  delegation: [...BASE, REGISTRY, "models", "spend", "trust", "bridge.ts", "terminal", "diff"],
  terminal: ["node:*", "system", "@clack/prompts"],

  [REGISTRY]: [...BASE, "backends/sdk", "backends/cursor-agent"],
  [EARLY_ENGINE]: [...BASE, REGISTRY, "backends/sdk"],
  "backends/router.ts": [...BASE, REGISTRY, EARLY_ENGINE, "backends/sdk", "backends/cursor-agent"],
  "backends/shared": [...BASE, "trust", "diff"],
  "backends/sdk": [...BASE, "trust", "backends/shared"],
  "backends/sdk/engine": [...BASE, "trust", "backends/shared", "backends/sdk", "@cursor/sdk", "undici*"],
  "backends/cursor-agent": [...BASE, "trust", "backends/shared", "models", "@modelcontextprotocol/server*"],

  "public-bridge.ts": ["contract", "models"],
  "bridge.ts": [...BASE, REGISTRY, EARLY_ENGINE, "backends/router.ts", "core", "models", "spend", "public-bridge.ts"],
  "index.ts": ["contract", "system", "bridge.ts", "public-bridge.ts"],

  hosts: [...HOST, "unpdf"],
  "hosts/opencode": [...HOST, "@opencode-ai/*", "@opencode/*", "@ai-sdk/provider"],
  "hosts/pi": [...HOST, "@earendil-works/*"],
  "hosts/http": [...HOST, "hono*", "@hono/node-server*", "ajv*", "re2js"],
  "hosts/mcp": [...HOST, "@modelcontextprotocol/server*"],

  integrations: [...HOST, "hosts/opencode", "hosts/pi", "hosts/http", "integrations/shared"],
  "integrations/shared": [...HOST, "hosts/http", "smol-toml", "jsonc-parser"],

  setup: [...COMMAND, "diff", "jsonc-parser"],
  launch: [...COMMAND, "hosts/http", "setup"],
  doctor: [...COMMAND, "setup", "re2js"],
  cli: [...COMMAND, "hosts/http", "hosts/mcp", "setup", "launch", "doctor", "commander", "@clack/prompts", "diff"],
};

function layerOf(file) {
  const path = relative(SOURCE, file).replaceAll(sep, "/");
  const candidates = Object.keys(LAYERS).filter((layer) => path === layer || path.startsWith(`${layer}/`));
  const layer = candidates.sort((a, b) => b.length - a.length)[0];
  // The folder of what the hosts share must not take in a new host, which needs a row of its own.
  return layer === "hosts" && dirname(path) !== "hosts" ? dirname(path) : (layer ?? path);
}

const matches = (name, entry) => (entry.endsWith("*") ? name.startsWith(entry.slice(0, -1)) : name === entry);

const layers = {
  create(context) {
    const own = layerOf(context.filename);
    function check({ source }) {
      if (typeof source?.value !== "string") return;
      const target = source.value.startsWith(".")
        ? layerOf(join(dirname(context.filename), source.value))
        : source.value;
      if (own in LAYERS && [own, ...LAYERS[own]].some((entry) => matches(target, entry))) return;
      context.report({
        node: source,
        message: `${own} may not import ${target}. The layers are in scripts/layers.mjs.`,
      });
    }
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
      TSImportType: check,
    };
  },
};

export default { meta: { name: "anycursor" }, rules: { layers } };
