// Cursor in OpenCode 2's `/connect`. OpenCode stores the key, and can switch between several at any time.
import type { Credential, Plugin } from "@opencode/plugin";
import { PROVIDER_ID, SIGN_IN } from "../../provider.ts";
import type { Project } from "../project.ts";

const BY_BROWSER = "browser";

export async function addSignIn({ integration }: Plugin.Context, project: Project): Promise<void> {
  const integrationID = PROVIDER_ID;
  await integration.transform((editor) => {
    editor.update(integrationID, (entry) => {
      entry.name = "Cursor";
    });
    editor.method.update({ integrationID, method: { type: "key", label: SIGN_IN.byKey } });
    editor.method.update({ integrationID, method: { type: "env", names: ["CURSOR_API_KEY"] } });
    editor.method.update({
      integrationID,
      method: { id: BY_BROWSER, type: "oauth", label: SIGN_IN.byBrowser },
      async authorize() {
        const { url, key } = await project.startBrowserLogin();
        return { url, instructions: SIGN_IN.instructions, mode: "auto", callback: key.then(toCredential) };
      },
    });
  });
}

/** Gives the project the key that is active in OpenCode's sign-in just now. */
export async function readSignIn(
  { integration }: Pick<Plugin.Context, "integration">,
  project: Project,
): Promise<void> {
  const connection = await integration.connection.active(PROVIDER_ID);
  // The other kind of connection is an environment variable, and a project's config can choose which.
  const credential = connection?.type === "credential" ? await integration.connection.resolve(connection) : undefined;
  const key = credential?.type === "key" ? credential.key : credential?.type === "oauth" ? credential.access : "";
  project.storedKey = key.trim() || undefined;
}

/** The browser sign-in makes an API key, which has nothing to refresh. OpenCode takes it only in the form of a token. */
function toCredential(key: string): Credential.OAuth {
  const methodID = BY_BROWSER as Credential.OAuth["methodID"];
  return { type: "oauth", methodID, access: key, refresh: "", expires: Number.MAX_SAFE_INTEGER };
}
