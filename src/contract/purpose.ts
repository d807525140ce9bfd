// What a request is for. The host sets it, and the bridge, the core and the ledger all read the same value.

/** The purposes that a program can give through the library. `StepRequest` describes them. */
export const LIBRARY_PURPOSES = ["chat", "aside", "summary"] as const;
export type LibraryPurpose = (typeof LIBRARY_PURPOSES)[number];

/**
 * A `title` is an aside at the model's cheapest level. A `side-request` sees the conversation but does not become part
 * of it, like OpenCode 2's `/btw`. A `task` is a turn of delegated work. A request without a purpose is a `chat`.
 */
export const PURPOSES = [...LIBRARY_PURPOSES, "title", "side-request", "task"] as const;
export type Purpose = (typeof PURPOSES)[number];

/** Whether the request goes to a throw-away agent that has no tools. */
export function isSideCall(purpose: Purpose | undefined): boolean {
  return purpose === "aside" || purpose === "summary" || purpose === "title";
}

/** Whether the host makes the request by itself, so that the user does not see what comes with the reply. */
export function isOutOfSight(purpose: Purpose | undefined): boolean {
  return purpose === "summary" || purpose === "title" || purpose === "side-request";
}
