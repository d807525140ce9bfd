// What the fake CLI offers the model and lets it do, by its flags and configuration, as the real one is reported to.
import { existsSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";

export const readJson = (path, fallback) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : fallback);

export function policyOf({ flags, config, workspace, quirks }) {
  // A project's lists replace the user's.
  const project = flags["disable-project-configs"] ? {} : readJson(join(workspace, ".cursor/cli.json"), {});
  const { allow = [], deny = [] } = { ...config.permissions, ...project.permissions };
  const runsEverything = flags.force === true || config.approvalMode === "unrestricted";
  const hasSandbox = (flags.sandbox ?? config.sandbox?.mode) === "enabled";
  const names = (rules, ...entries) => entries.some((entry) => rules.includes(entry));

  return {
    runsEverything,

    /** Takes a tool's name on the wire. The service, which applies these lists, may not honour them. */
    offers: (tool) =>
      quirks.alwaysOffers?.includes(tool) ||
      ((flags["allowed-tools"]?.split(",").includes(tool) ?? true) &&
        !flags["exclude-tools"]?.split(",").includes(tool)),

    allowsMcp: (server) => !names(deny, `Mcp(${server}:*)`) && (runsEverything || names(allow, `Mcp(${server}:*)`)),

    allowsSearch: () => !quirks.forbidsSearch && (runsEverything || config.autoAcceptWebSearch === true),

    /** The sandbox applies only to commands that nothing else approves. */
    howCommandRuns(command) {
      const entries = ["Shell(*)", `Shell(${command.split(" ")[0]})`];
      if (names(deny, ...entries)) return "rejected";
      if (runsEverything || names(allow, ...entries)) return "unconfined";
      return hasSandbox ? "sandboxed" : "rejected";
    },

    /** Only a deny rule stops an edit. It needs no approval, and neither the sandbox nor plan mode confines it. */
    allowsWrite(path) {
      const isInside = !relative(workspace, resolve(workspace, path)).startsWith("..");
      const entries = ["Write(/**)", ...(isInside ? ["Write(**)"] : [])];
      return !names(deny, ...entries);
    },
  };
}
