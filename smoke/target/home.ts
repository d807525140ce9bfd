// An environment that knows only a scratch home.
import { join } from "node:path";
import { scratchEnvironment } from "../../test/support/opencode-home.ts";

/** Windows cannot open a socket or find a shell without these. */
const OF_WINDOWS = /^(SystemRoot|SystemDrive|windir|ComSpec|PATHEXT|ProgramFiles(\(x86\))?|TEMP|TMP)$/i;
const OF_THE_NETWORK = /^((https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR))$/i;

function inherited(names: RegExp): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) => (names.test(name) && value ? [[name, value]] : [])),
  );
}

/** Without a stand-in's URL it leads to Cursor itself, through the machine's proxy if it has one. */
export function homeEnvironment(home: string, standInUrl: string | undefined): Record<string, string> {
  const { CURSOR_BACKEND_URL, CURSOR_WEBSITE_URL, ...base } = scratchEnvironment(home, standInUrl ?? "");
  const toStandIn = CURSOR_BACKEND_URL && CURSOR_WEBSITE_URL && { CURSOR_BACKEND_URL, CURSOR_WEBSITE_URL };
  const onWindows = process.platform === "win32" && {
    ...inherited(OF_WINDOWS),
    USERPROFILE: home,
    APPDATA: join(home, "AppData", "Roaming"),
    LOCALAPPDATA: join(home, "AppData", "Local"),
  };
  return { ...base, ...onWindows, ...(toStandIn || inherited(OF_THE_NETWORK)) };
}
