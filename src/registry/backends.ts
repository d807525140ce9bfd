// What each backend is called and can do, and which one a request uses. Code outside backends/ reads a backend's
// traits here and never tests its name. Only the existence of files is looked at, so this costs a host's start nothing.
import type { Environment } from "../system/paths.ts";
import type { Settings } from "../system/settings.ts";
import { findCli } from "./find-cli.ts";
import { hasStoredLogin, readStoredLogin, type StoredLogin } from "./stored-login.ts";

export type BackendName = "sdk" | "cli";
export type BackendChoice = (apiKey: string | undefined) => BackendName;

export interface BackendTraits {
  /** It reports each model call's tokens and its number of tool calls, rather than one total for a run. */
  reportsModelCalls: boolean;
  reportsCompaction: boolean;
  /** It can ask Cursor what was really charged. */
  reportsBilling: boolean;
  /** A message from the user can reach a run that is under way. */
  canSteer: boolean;
  /** A run can stay parked for minutes. */
  waitsForSlowTools: boolean;
  /** Cursor's own tools are removed, rather than held back by rules. */
  removesCursorTools: boolean;
  /** It can work in a project without starting the commands that the project names. */
  holdsBackCommands: boolean;
  /** An agent can go back to the end of an earlier turn. */
  hasCheckpoints: boolean;
  /** It takes only the model ids on its own list, so the list that we ship is good for showing only. */
  hasOwnModelIds: boolean;
}

export interface BackendInfo {
  label: string;
  /** The sign-in that it uses when it is given no key. */
  login: {
    source: string;
    /** The command that makes this login, and the one that removes it. */
    command: string;
    logoutCommand: string;
    /** What to tell a user who has just removed it. */
    signedOut: string;
    /** False only if there is certainly none. */
    mayExist(env: Environment): boolean;
    /** Whose it is and when it expires, where that can be read without asking Cursor. */
    read?(env: Environment): StoredLogin | undefined;
  };
  traits: BackendTraits;
  /** What the names of its files among the stored catalogs start with. */
  catalogPrefix: string;
}

export const BACKENDS: Record<BackendName, BackendInfo> = {
  sdk: {
    label: "Cursor's SDK",
    login: {
      source: "anycursor's login",
      command: "anycursor login",
      logoutCommand: "anycursor logout",
      signedOut: "Signed out. The key stays valid until you revoke it in Cursor's dashboard.",
      mayExist: hasStoredLogin,
      read: readStoredLogin,
    },
    traits: {
      reportsModelCalls: true,
      reportsCompaction: true,
      reportsBilling: true,
      canSteer: true,
      waitsForSlowTools: true,
      removesCursorTools: true,
      holdsBackCommands: true,
      hasCheckpoints: true,
      hasOwnModelIds: false,
    },
    catalogPrefix: "",
  },
  cli: {
    label: "Cursor's CLI",
    login: {
      source: "the login of Cursor's CLI",
      command: "cursor-agent login",
      logoutCommand: "cursor-agent logout",
      signedOut: "Signed out of Cursor's CLI.",
      // Only the CLI can tell, which takes seconds. If it is not signed in, the first step says so.
      mayExist: () => true,
    },
    traits: {
      reportsModelCalls: false,
      reportsCompaction: false,
      reportsBilling: false,
      canSteer: false,
      waitsForSlowTools: false,
      removesCursorTools: false,
      holdsBackCommands: false,
      hasCheckpoints: false,
      hasOwnModelIds: true,
    },
    catalogPrefix: "cli-",
  },
};

/** A host's or caller's key, else the environment's. With neither, a backend uses its own login. */
export function chooseKey(env: Environment, given?: string): string | undefined {
  return given?.trim() || env.CURSOR_API_KEY?.trim() || undefined;
}

/** It looks anew each time, and so notices a later sign-in. */
export function chooseBackend({ backend, cliPath }: Settings, env: Environment): BackendChoice {
  return (apiKey) => {
    if (backend !== "auto") return backend;
    if (apiKey || hasStoredLogin(env)) return "sdk";
    // A `cliPath` that leads nowhere is to be reported, not passed over.
    return cliPath || findCli(undefined, env) ? "cli" : "sdk";
  };
}

/** With `auto`, signing in is the way to the SDK, and signing out leaves the user's own CLI as it is. */
export function backendForLogin({ backend }: Settings): BackendName {
  return backend === "auto" ? "sdk" : backend;
}

export interface SignIn extends StoredLogin {
  backend: BackendInfo;
  /** Where the key comes from, in words. Absent if there is certainly none. */
  source?: string;
}

/** The sign-in that a command would use. Cursor is not asked whether it still accepts it. */
export function describeSignIn(settings: Settings, env: Environment): SignIn {
  const apiKey = chooseKey(env);
  const backend = BACKENDS[chooseBackend(settings, env)(apiKey)];
  if (apiKey) return { backend, source: "CURSOR_API_KEY" };
  const { login } = backend;
  return login.mayExist(env) ? { backend, source: login.source, ...login.read?.(env) } : { backend };
}
