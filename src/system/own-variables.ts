// A launch changes some of a client's environment variables, and the commands that the client runs would inherit them.
// So the user's own values travel along under other names, and are put back before each command. They can be keys,
// which is why they are never written to a file.
import type { Environment } from "./paths.ts";
import { shellQuote } from "./programs.ts";

const PREFIX = "ANYCURSOR_OWN_";

/** The variables that carry `own` values of these names. Each is `=` and the value, or empty for one that was not set. */
export function carryOwnVariables(names: string[], own: Environment): Environment {
  return Object.fromEntries(names.map((name) => [PREFIX + name, own[name] === undefined ? "" : `=${own[name]}`]));
}

/** The changes that give a command the user's own environment back. An undefined value removes the variable. */
export function restoreOwnVariables(env: Environment): Environment {
  const carriers = Object.entries(env).filter(([name]) => name.startsWith(PREFIX));
  return Object.fromEntries(
    carriers.flatMap(([carrier, text]) => [
      [carrier, undefined],
      [carrier.slice(PREFIX.length), text ? text.slice(1) : undefined],
    ]),
  );
}

/**
 * The same as a script for a POSIX shell. It changes only a variable that still has the value in `ours`, since any other
 * value was given to this command on purpose, as by an MCP server's config.
 */
export function restoringScript(ours: Record<string, string>): string {
  const lines = Object.entries(ours).map(([name, value]) => {
    const carrier = PREFIX + name;
    const isOurs = `[ "\${${carrier}+set}:\${${name}+=}\${${name}-}" = ${shellQuote(`set:=${value}`)} ]`;
    const restore = `if [ -n "$${carrier}" ]; then export ${name}="\${${carrier}#=}"; else unset ${name}; fi`;
    return `if ${isOurs}; then ${restore}; fi; unset ${carrier}\n`;
  });
  return lines.join("");
}
