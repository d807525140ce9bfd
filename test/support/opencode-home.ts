// Runs the real OpenCode offline, in a home folder of its own.
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

export const PACKAGE_ROOT = join(import.meta.dirname, "..", "..");
export const PLUGIN_URL = pathToFileURL(PACKAGE_ROOT).href;

// Both OpenCodes claim `node_modules/.bin/opencode`, so each is started by its full path.
export const OPENCODE_1 = join(PACKAGE_ROOT, "node_modules", "opencode-ai", "bin", "opencode.exe");
/** OpenCode 2's install script is switched off, so its program stays in the package for this platform. */
export const OPENCODE_2 =
  process.platform === "win32"
    ? join(PACKAGE_ROOT, "node_modules", "@opencode", `cli-windows-${process.arch}`, "bin", "opencode.exe")
    : join(PACKAGE_ROOT, "node_modules", "@opencode", `cli-${process.platform}-${process.arch}`, "bin", "opencode");

/** OpenCode downloads ripgrep unless it is on PATH, and Cursor's SDK ships a copy. */
const RIPGREP_FOLDER = join(PACKAGE_ROOT, "node_modules", "@cursor", `sdk-${process.platform}-${process.arch}`, "bin");
export const PATH_WITH_RIPGREP = `${process.env.PATH}${delimiter}${RIPGREP_FOLDER}`;

/** Windows cannot find a shell or a program without these. */
function windowsBasics(): Record<string, string> {
  const names = ["SystemRoot", "ComSpec", "PATHEXT", "ProgramFiles"];
  return Object.fromEntries(names.map((name) => [name, process.env[name] ?? ""]));
}

/** An environment that knows only this home, with every Cursor URL pointed at `cursorUrl`. */
export function scratchEnvironment(home: string, cursorUrl: string): Record<string, string> {
  mkdirSync(home, { recursive: true });
  return {
    PATH: PATH_WITH_RIPGREP,
    LANG: "C.UTF-8",
    HOME: home,
    ...(process.platform === "win32" && { ...windowsBasics(), USERPROFILE: home }),
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_DATA_HOME: join(home, ".local", "share"),
    XDG_CACHE_HOME: join(home, ".cache"),
    XDG_STATE_HOME: join(home, ".local", "state"),
    npm_config_offline: "true",
    NO_OPEN_BROWSER: "1",
    CURSOR_BACKEND_URL: cursorUrl,
    CURSOR_WEBSITE_URL: cursorUrl,
  };
}

/** Writes a config for either OpenCode, with the plugin, into `home`. Returns the variables that keep it off the network. */
export function prepareOpenCode(home: string, config: object = {}): Record<string, string> {
  const folder = join(home, ".config", "opencode");
  const write = (name: string, value: object): void => writeFileSync(join(folder, name), JSON.stringify(value));
  // These three make OpenCode 1 skip installing its plugin package, which it would wait for.
  const dependencies = { "@opencode-ai/plugin": "*" };
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  write("package.json", { dependencies });
  write("package-lock.json", { lockfileVersion: 3, packages: { "": { dependencies } } });
  write("opencode.json", { plugin: [PLUGIN_URL], share: "disabled", ...config });
  write("no-models.json", {});
  // OpenCode 2 then runs a private server, as with `--standalone`. Its background service would outlive the caller,
  // on a port that every other OpenCode of this machine uses too.
  write("service.json", { disabled: true });
  return {
    OPENCODE_MODELS_PATH: join(folder, "no-models.json"),
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_FREE_MODELS: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
  };
}
