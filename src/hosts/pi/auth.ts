import type { ApiKeyAuth, Credential, OAuthAuth, ProviderAuth } from "@earendil-works/pi-ai";
import { BridgeError } from "../../contract/errors.ts";
import { BACKENDS, chooseKey } from "../../registry/backends.ts";
import { SIGN_IN } from "../provider.ts";
import type { Session } from "./session.ts";

/** Both methods leave pi with an API key, which it stores and hands to each call. */
export function authMethods(session: () => Session): ProviderAuth {
  return { apiKey: byKey(session), oauth: byBrowser(session) };
}

export function keyOf(credential: Credential | undefined): string | undefined {
  return credential?.type === "oauth" ? credential.access : credential?.key;
}

export function isSignedInOutsidePi(session: Session): boolean {
  return chooseKey(session.env) !== undefined || loginSource(session) !== undefined;
}

/** The login that the backend falls back on when it is given no key, if there may be one. */
function loginSource(session: Session): string | undefined {
  const { login } = BACKENDS[session.backendFor(undefined)];
  return login.mayExist(session.env) ? login.source : undefined;
}

function byKey(session: () => Session): ApiKeyAuth {
  return {
    name: SIGN_IN.byKey,
    async login(interaction) {
      const key = (await interaction.prompt({ type: "secret", message: "Paste your Cursor API key" })).trim();
      const remedy = "Paste one from Cursor's dashboard, or sign in with your browser.";
      if (!key) throw new BridgeError("invalid-request", "no key was given", { remedy });
      interaction.notify({ type: "progress", message: "Checking the key with Cursor…" });
      await session().identify(key, interaction.signal);
      return { type: "api_key", key };
    },
    // pi passes `env` on to each call, as the provider-scoped environment.
    async resolve({ credential, ctx }) {
      const env = credential?.env;
      const stored = credential?.key?.trim();
      if (stored) return { auth: { apiKey: stored }, env, source: "pi's stored key" };
      const variable = (env?.CURSOR_API_KEY || (await ctx.env("CURSOR_API_KEY")))?.trim();
      if (variable) return { auth: { apiKey: variable }, env, source: "CURSOR_API_KEY" };
      const source = loginSource(session());
      return source ? { auth: {}, env, source } : undefined;
    },
  };
}

function byBrowser(session: () => Session): OAuthAuth {
  return {
    name: "Cursor",
    loginLabel: SIGN_IN.byBrowser,
    isSubscription: true,
    async login(interaction) {
      const { instructions } = SIGN_IN;
      const showUrl = (url: string): void => interaction.notify({ type: "auth_url", url, instructions });
      const apiKey = await session().createKey(showUrl, interaction.signal);
      // A key cannot be renewed. When it has run out Cursor says so, and our error tells what to do.
      return { type: "oauth", access: apiKey, refresh: "", expires: Number.MAX_SAFE_INTEGER };
    },
    refresh: async (credential) => credential,
    toAuth: async ({ access }) => ({ apiKey: access }),
  };
}
