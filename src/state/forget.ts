// Deletes stored conversations because the user has asked for that, here or in a host.
import { digestOf } from "../contract/records.ts";
import { agentFolders, readLabels } from "./labels.ts";
import { recordFileIn, take } from "./record-file.ts";
import { markForgotten, removeAgentFolder } from "./record-store.ts";

/** False if a turn is under way on the agent. Its process then deletes it when that turn ends. */
export function forgetAgent(home: string): boolean {
  // The mark comes first, since the turn may end at any moment.
  markForgotten(home);
  const file = recordFileIn(home);
  const found = file.find();
  if (found && !file.claim(found)) return false;
  removeAgentFolder(home);
  return true;
}

/** Every key of a session's agents holds the digest of its id, those of its side requests too. */
export function forgetSession(root: string, sessionId: string): void {
  const digest = digestOf(sessionId);
  for (const home of agentFolders(root, (key) => key.includes(digest))) forgetAgent(home);
}

/** Gives the folders of the agents that had the response's text. */
export function forgetResponse(root: string, responseId: string): string[] {
  const homes = agentFolders(root).filter((home) => readLabels(home)?.responses.includes(responseId));
  for (const home of homes) forgetAgent(home);
  return homes;
}

/** One that is in use stays, since pi writes a session's file only after the first reply. */
export function removeIfIdle(home: string): void {
  if (take(home)) removeAgentFolder(home);
}
