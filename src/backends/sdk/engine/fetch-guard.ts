// The SDK fetches any URL that the service asks for, whichever tools the run has, and sends the page to Cursor.
import { AsyncLocalStorage } from "node:async_hooks";
import { BACKEND_URL } from "./network.ts";

/** The SDK has a second address, for the account and for cloud agents. */
const CURSOR_ORIGINS = [BACKEND_URL, process.env.CURSOR_BACKEND_URL ?? "https://api.cursor.com"].map(
  (url) => URL.parse(url)?.origin,
);

/** Runs share the engine, so the permission follows all that one run sets going, and nothing else. */
const mayFetch = new AsyncLocalStorage<boolean>();

export function withFetching<Result>(isAllowed: boolean, work: () => Result): Result {
  return mayFetch.run(isAllowed, work);
}

/** From here on, `fetch` carries only the SDK's own calls to Cursor, except in a run that is allowed more. */
export function guardFetch(): void {
  const send = globalThis.fetch;
  function fetch(...[input, init]: Parameters<typeof send>): Promise<Response> {
    const url = URL.parse(input instanceof Request ? input.url : String(input));
    // The SDK's own calls all have options. A bare URL is the service's choice, and could redirect to anywhere.
    const isOwnCall = init !== undefined && CURSOR_ORIGINS.includes(url?.origin);
    if (isOwnCall || mayFetch.getStore()) return send(input, init);
    return Promise.reject(new Error("Cursor's own fetch tool is switched off. Use the tools that you were given."));
  }
  Object.assign(globalThis, { fetch });
}
