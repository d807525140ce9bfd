// What OpenCode and pi are both told about the provider.
export const PROVIDER_ID = "cursor";
/** Cursor publishes no limit for a reply, and takes none. This is OpenCode's own ceiling. */
export const OUTPUT_LIMIT = 32_000;

export const SIGN_IN = {
  byKey: "Cursor API key",
  byBrowser: "Sign in with your browser",
  instructions: "Sign in to Cursor on that page, then come back here.",
};
