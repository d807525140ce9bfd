// The browser login: a page that approves at once, and the endpoint that the SDK polls meanwhile.
import { createHash } from "node:crypto";
import { type Answer, json } from "./account.ts";

export class Logins {
  /** By the login's uuid. Adding `&deny` to the page's address refuses it. */
  readonly #visits = new Map<string | null, { challenge: string | null; denied: boolean }>();

  /** Undefined for a request that is no part of a login. */
  answer(url: string, body: Buffer): Answer | undefined {
    const { pathname, searchParams } = new URL(url, "http://stand-in");
    if (pathname === "/loginDeepControl") {
      this.#visits.set(searchParams.get("uuid"), {
        challenge: searchParams.get("challenge"),
        denied: searchParams.has("deny"),
      });
      return { status: 200, type: "text/plain", body: "This is a stand-in, not Cursor. You may close this page." };
    }
    if (pathname !== "/auth/poll") return undefined;
    const { uuid, verifier } = JSON.parse(body.toString()) as { uuid: string; verifier: string };
    const visit = this.#visits.get(uuid);
    // The SDK takes exactly these words for "not yet".
    if (!visit) return { status: 404, type: "text/plain", body: "Not found" };
    const isGenuine = visit.challenge === createHash("sha256").update(verifier).digest("base64url");
    return isGenuine && !visit.denied
      ? json({ accessToken: "login-session", refreshToken: "login-refresh" })
      : json({}, 403);
  }
}
