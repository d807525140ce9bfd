import type { AuthHook } from "@opencode-ai/plugin";
import { messageOf } from "../../../contract/errors.ts";
import { PROVIDER_ID, SIGN_IN } from "../../provider.ts";
import type { Project } from "../project.ts";

/** Either way OpenCode ends up storing an API key. */
export function authMethods(project: Project): AuthHook {
  return {
    provider: PROVIDER_ID,
    // OpenCode calls this only when it has a key stored, and reloads the plugin when that key changes.
    async loader(readCredential) {
      const credential = await readCredential();
      if (credential.type === "api") project.storedKey = credential.key.trim() || undefined;
      return {};
    },
    methods: [
      { type: "api", label: SIGN_IN.byKey },
      {
        type: "oauth",
        label: SIGN_IN.byBrowser,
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
          return { url, method: "auto", instructions: SIGN_IN.instructions, callback };
        },
      },
    ],
  };
}
