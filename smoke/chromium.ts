// Finds a browser that is already installed. None is ever downloaded.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const ON_MACOS = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
const ON_WINDOWS = ["Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe"];

export function findChromium(env: NodeJS.ProcessEnv): string {
  if (env.CHROMIUM) {
    if (existsSync(env.CHROMIUM)) return env.CHROMIUM;
    throw new Error(`CHROMIUM names ${env.CHROMIUM}, which does not exist. Correct it, or unset it.`);
  }
  const within = (folders: (string | undefined)[], names: string[]): string[] =>
    folders.flatMap((folder) => (folder ? names.map((name) => join(folder, name)) : []));
  const found = [
    ...within(env.PATH?.split(delimiter) ?? [], NAMES),
    ...ON_MACOS,
    ...within([env.ProgramFiles, env["ProgramFiles(x86)"], env.LOCALAPPDATA], ON_WINDOWS),
  ].find((path) => existsSync(path));
  if (!found) throw new Error("Chromium was not found. Install it or Chrome, or set CHROMIUM to its path.");
  return found;
}
