import { Cursor, FileCredentialStore } from "@cursor/sdk";
import type { AccountTask } from "../protocol.ts";
import { BACKEND_URL } from "./backend-url.ts";
import { Verdict } from "./failure.ts";

const ANSWER_LIMIT_MS = 30_000;

export async function requireSignIn(apiKey: string | undefined): Promise<void> {
  if (!apiKey && (await Cursor.auth.status()).status !== "logged-in") throw new Verdict("not-signed-in");
}

export async function carryOut(task: AccountTask, onLoginUrl: (url: string) => void): Promise<unknown> {
  switch (task.kind) {
    case "identify":
      return identify(task.apiKey);
    case "list-models":
      await requireSignIn(task.apiKey);
      return inTime(Cursor.models.list({ apiKey: task.apiKey }));
    case "browser-login":
      return browserLogin(task.remember, onLoginUrl);
    case "key-login": {
      const { apiKey } = task;
      const { email } = await identify(apiKey);
      // The SDK uses a stored login only with the backend that it names.
      await new FileCredentialStore().save({
        version: 1,
        backendUrl: BACKEND_URL,
        apiKey,
        email,
        createdAtMs: Date.now(),
      });
      return { email };
    }
    case "logout": {
      const { status } = await Cursor.auth.status();
      await Cursor.auth.logout();
      return status === "logged-in";
    }
  }
}

async function identify(apiKey: string | undefined): Promise<{ email?: string }> {
  await requireSignIn(apiKey);
  return { email: (await inTime(Cursor.me({ apiKey }))).userEmail };
}

async function browserLogin(remember: boolean, onLoginUrl: (url: string) => void): Promise<unknown> {
  try {
    const { apiKey, email } = await Cursor.auth.login({
      apiKeyName: "anycursor",
      onLoginUrl,
      store: remember ? undefined : null,
    });
    return { apiKey, email };
  } catch (error) {
    throw error instanceof Error ? new Verdict("login-failed", error.message) : error;
  }
}

/** These calls take no signal, and the SDK does not time them out. */
function inTime<Result>(answer: Promise<Result>): Promise<Result> {
  const { promise: tooLate, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(reject, ANSWER_LIMIT_MS, new Verdict("stalled"));
  return Promise.race([answer, tooLate]).finally(() => clearTimeout(timer));
}
