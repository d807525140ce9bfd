import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { BridgeError, messageOf } from "../../contract/errors.ts";
import { digestOf } from "../../contract/records.ts";
import type { RunRequest } from "../../contract/ports.ts";
import { attempt, namesIn, readJson, removeIfPossible, writeInPrivateFolder } from "../../system/files.ts";
import { type Environment, homeOf } from "../../system/paths.ts";
import { asRuleFile, composeRule, RULE_PATH } from "../shared/rule.ts";
import { prepareWorkspace } from "../shared/workspace.ts";
import type { CliOptions } from "./cli-process.ts";
import { SERVER_NAME, TICKET_VARIABLE } from "./relay/protocol.ts";

const VERSION = 1;
const PLUGIN_NAME = "anycursor";
const RELAY = fileURLToPath(new URL("./relay/main.js", import.meta.url));
/** A relative glob covers only the workspace. */
const DENIED = ["Shell(*)", "Read(**)", "Read(/**)", "Write(**)", "Write(/**)", "WebFetch(*)"];

/** The id becomes an argument, so it must not look like a flag. */
const storedChat = z.object({
  version: z.literal(VERSION),
  id: z.string().regex(/^\w[\w-]*$/),
  rule: z.string().optional(),
});
const wantsHttp1 = z.object({ network: z.object({ useHttp1ForAgent: z.literal(true) }) });
/** The user's choices about Cursor's own tools. */
const toolSettings = z.object({ permissions: z.unknown(), sandbox: z.unknown(), attribution: z.unknown() }).partial();

/** What the CLI gets in place of the user's project and Cursor settings: an agent's folder, or a throw-away one. */
export class CliFolder {
  readonly workspace: string;
  /** Brings our MCP server into a run that works in the real project. */
  readonly plugin: string;
  /** Points the CLI at this folder. Its login is kept elsewhere, and is still found. */
  readonly env: Environment;
  readonly #options: CliOptions;
  readonly #root: string;
  readonly #isThrowAway: boolean;
  /** Set if the CLI cannot read it from a file. */
  #rule?: string;

  constructor(options: CliOptions, home?: string) {
    this.#options = options;
    this.#isThrowAway = home === undefined;
    this.#root = home ?? join(options.paths.scratch, `${process.pid}-${randomUUID()}`);
    this.workspace = join(this.#root, "workspace");
    this.plugin = join(this.#root, PLUGIN_NAME);
    this.env = { CURSOR_CONFIG_DIR: join(this.#root, "config"), CURSOR_DATA_DIR: join(this.#root, "data") };
  }

  /** Written afresh for each process, since the CLI edits its config and the instructions change. */
  prepare(request?: RunRequest): void {
    try {
      prepareWorkspace(this.workspace);
      this.#write("config/cli-config.json", JSON.stringify(this.#config(request?.native !== undefined)));
      if (!request) return;
      // BUN_BE_BUN makes a host that was compiled with Bun act as the plain runtime.
      const env = { [TICKET_VARIABLE]: `\${env:${TICKET_VARIABLE}}`, BUN_BE_BUN: "1" };
      const mcpServers = { [SERVER_NAME]: { command: process.execPath, args: [RELAY], env } };
      if (request.native) {
        this.#write(`${PLUGIN_NAME}/.cursor-plugin/plugin.json`, JSON.stringify({ name: PLUGIN_NAME }));
        this.#write(`${PLUGIN_NAME}/mcp.json`, JSON.stringify({ mcpServers }));
        this.#rule = composeRule(request, { server: `plugin-${PLUGIN_NAME}-${SERVER_NAME}` });
      } else {
        const rule = composeRule(request, { server: SERVER_NAME, placeholder: this.workspace });
        this.#write(join("workspace", RULE_PATH), asRuleFile(rule));
        this.#write("workspace/.cursor/mcp.json", JSON.stringify({ mcpServers }));
      }
    } catch (error) {
      throw new BridgeError("state-unwritable", messageOf(error), { cause: error });
    }
  }

  /** The CLI reads rules only from its workspace. In a real project ours leads the prompt, unless the chat has it. */
  ruleToSend(): string | undefined {
    if (!this.#rule || this.#readChat()?.rule === digestOf(this.#rule)) return undefined;
    return `<instructions>\nThese replace any earlier ones in this tag.\n\n${this.#rule}\n</instructions>`;
  }

  noteRuleAsKept(): void {
    if (!this.#rule) return;
    const id = this.readChatId();
    if (id) this.saveChatId(id, digestOf(this.#rule));
  }

  readChatId(): string | undefined {
    return this.#readChat()?.id;
  }

  /** A lost id only costs a rebuild. */
  saveChatId(id: string, rule?: string): void {
    removeIfPossible(join(this.#root, "chat.json"));
    attempt(() => this.#write("chat.json", JSON.stringify({ version: VERSION, id, rule })));
  }

  release(): void {
    if (this.#isThrowAway) removeIfPossible(this.#root);
  }

  /** Undefined unless the CLI's own copy of the chat is still there too. */
  #readChat(): z.output<typeof storedChat> | undefined {
    if (namesIn(join(this.#root, "config", "chats")).length === 0) return undefined;
    return storedChat.safeParse(readJson(join(this.#root, "chat.json"))).data;
  }

  #config(hasOwnTools: boolean): object {
    const { env, http1 } = this.#options;
    const folders = env.CURSOR_CONFIG_DIR
      ? [env.CURSOR_CONFIG_DIR]
      : [...(env.XDG_CONFIG_HOME ? [join(env.XDG_CONFIG_HOME, "cursor")] : []), join(homeOf(env), ".cursor")];
    const theirs = folders.map((folder) => readJson(join(folder, "cli-config.json"))).find(Boolean);
    return {
      version: 1,
      editor: { vimMode: false },
      permissions: { allow: [`Mcp(${SERVER_NAME}:*)`], deny: hasOwnTools ? [] : DENIED },
      ...(hasOwnTools && toolSettings.safeParse(theirs).data),
      network: { useHttp1ForAgent: http1 || wantsHttp1.safeParse(theirs).success },
    };
  }

  #write(name: string, content: string): void {
    writeInPrivateFolder(join(this.#root, name), content);
  }
}
