import type { AuthHook } from "@opencode-ai/plugin";
import { messageOf } from "../../core/errors.ts";
import { PROVIDER_ID } from "./config.ts";
import type { Project } from "./project.ts";

/** Either way OpenCode ends up storing an API key, which it hands to the provider. */
export function authMethods(project: Project): AuthHook {
  return {
    provider: PROVIDER_ID,
    methods: [
      { type: "api", label: "Cursor API key" },
      {
        type: "oauth",
        label: "Sign in with your browser",
        async authorize() {
          const { url, key } = await project.startBrowserLogin();
          const callback = async (): Promise<{ type: "success"; key: string } | { type: "failed" }> => {
            try {
              return { type: "success", key: await key };
            } catch (error) {
              // OpenCode's own failure carries no reason.
              project.notify(messageOf(error));
              return { type: "failed" };
            }
          };
          return {
            url,
            method: "auto",
            instructions: "Sign in to Cursor on that page, then come back here.",
            callback,
          };
        },
      },
    ],
  };
}
