import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { BridgeError } from "../../contract/errors.ts";
import type { RunRequest } from "../../contract/ports.ts";
import { digestOf } from "../../contract/records.ts";
import type { ImagePart } from "../../contract/step.ts";
import { readStored, type StoredFormat, writeStored, writingState } from "../../state/files.ts";
import { newScratchPath } from "../../state/owners.ts";
import { attempt, makePrivateFolder, OWNER_ONLY, removeIfPossible, writeInPrivateFolder } from "../../system/files.ts";
import { homeOf } from "../../system/paths.ts";
import type { Place } from "../../trust/project-commands.ts";
import { refusalOf, reviewProject } from "../../trust/trust.ts";
import { DISABLED_SERVERS_FILE, findDisabledServers, serversIn, writeProjectList } from "../shared/mcp-servers.ts";
import { asRuleFile, composeRule, RULE_PATH } from "../shared/rule.ts";
import { prepareWorkspace } from "../shared/workspace.ts";
import { CliConfig } from "./cli-config.ts";
import type { CliOptions, CliInvocation } from "./cli-process.ts";
import { approveOurServer, mcpConfig, cliAcceptsApproval } from "./mcp-approval.ts";
import { listedIdOf } from "./read-models.ts";
import { PLUGIN_NAME, PLUGIN_SERVER_NAME, SERVER_NAME, TICKET_VARIABLE } from "./relay/protocol.ts";
import { hostToolsOnly, toolPolicyFor } from "./tool-policy.ts";

/** Otherwise the CLI starts to update itself after two seconds, and we may kill it in the middle of that. */
const NO_UPDATE = "--disable-auto-update";
const PRINT_MODE = ["--print", "--output-format", "stream-json", "--stream-partial-output", "--trust"];

const storedChat = z.object({
  /** It becomes an argument, so it must not look like a flag. */
  id: z.string().regex(/^\w[\w-]*$/),
  /** A digest of the instructions that the chat was last sent in a prompt. */
  rule: z.string().optional(),
  /** The folder that the chat was held in. The CLI finds it only there. */
  cwd: z.string().optional(),
  isPlanning: z.boolean().optional(),
});
type StoredChat = z.output<typeof storedChat>;
const CHAT_FORMAT: StoredFormat<StoredChat> = { version: 1, parse: (json) => storedChat.safeParse(json).data };

/** What the CLI gets in place of the user's project and Cursor settings: an agent's folder, or a throw-away one. */
export class CliFolder {
  readonly #options: CliOptions;
  readonly #root: string;
  readonly #workspace: string;
  readonly #isThrowAway: boolean;
  #config?: CliConfig;
  /** What will be true of the chat once the CLI has opened it. It has no id yet if it is a new one. */
  #chat: Partial<StoredChat> = {};
  /** The digest of the instructions that lead this run's prompt, if they do. */
  #sentRule?: string;

  constructor(options: CliOptions, home?: string) {
    this.#options = options;
    this.#isThrowAway = home === undefined;
    this.#root = home ?? newScratchPath(options.paths);
    this.#workspace = join(this.#root, "workspace");
  }

  /** For a command such as `models`. `asUser` runs it with the user's own Cursor settings, as if they had typed it. */
  prepareCommand(args: string[], { apiKey, asUser }: { apiKey?: string; asUser?: boolean }): CliInvocation {
    return this.#writing(() => {
      if (asUser) return { args, cwd: this.#workspace, attached: true };
      this.#openConfig(apiKey).write(hostToolsOnly(false).config);
      return { args: [NO_UPDATE, ...args], cwd: this.#workspace, env: this.#privateFolders(), apiKey };
    });
  }

  /** Everything is written afresh for each process, since the CLI edits its config and the instructions change. */
  prepareRun(request: RunRequest, ticket: string): CliInvocation {
    const { apiKey, model, cursorTools, prompt, workspace } = request;
    const cwd = (cursorTools && workspace) || this.#workspace;
    const place = { workspace: cwd, project: cursorTools?.project };
    const waiting = cursorTools ? reviewProject(place, this.#options.env).waiting : [];
    // The CLI has no switch for a project's hooks.
    if (waiting.length > 0) throw refusalOf(waiting, place);
    const resumed = this.#chatToResume(request, cwd);
    this.#chat = { ...resumed, cwd, isPlanning: cursorTools?.mode === "plan" };
    const config = this.#openConfig(apiKey);
    const policy = toolPolicyFor(request, config.ofUser, homeOf(this.#options.env));
    const args = [NO_UPDATE, ...PRINT_MODE, ...policy.flags, "--workspace", cwd, "--model", listedIdOf(model)];
    // In the real project, each server is by now the user's own or a trusted one.
    if (cursorTools || !cliAcceptsApproval(this.#options.paths)) args.push("--approve-mcps");
    if (resumed) args.push("--resume", resumed.id);
    if (cursorTools) args.push("--plugin-dir", join(this.#root, PLUGIN_NAME));
    return this.#writing(() => {
      this.#disableServers(place, cursorTools !== undefined);
      if (!cursorTools) approveOurServer(join(this.#root, "data"), cwd, ticket);
      config.write(policy.config, model.maxMode);
      const instructions = cursorTools ? this.#writePlugin(request) : this.#writeWorkspace(request);
      args.push(...prompt.images.flatMap((image, index) => ["--image", this.#writeImage(image, index)]));
      const input = [instructions, prompt.text].filter(Boolean).join("\n\n");
      return { args, cwd, env: { ...this.#privateFolders(), [TICKET_VARIABLE]: ticket }, apiKey, input };
    });
  }

  /** The chat that the CLI was asked to resume, or that it has opened since. */
  get chatId(): string | undefined {
    return this.#chat.id;
  }

  noteChatOpened(id: string): void {
    if (id !== this.#chat.id) this.#chat = { ...this.#chat, id, rule: undefined };
    this.#saveChat();
  }

  /** Only a finished turn is sure to stay in the chat, with any instructions that led its prompt. */
  noteTurnFinished(): void {
    if (!this.#sentRule) return;
    this.#chat.rule = this.#sentRule;
    this.#saveChat();
  }

  readChatId(): string | undefined {
    return this.#readChat()?.id;
  }

  /** To be called when the CLI has exited. */
  release(): void {
    this.#config?.keepStartupCache();
    removeIfPossible(this.#isThrowAway ? this.#root : join(this.#root, "images"));
  }

  /** Asked for a chat that it cannot find, the CLI starts an empty one under the same id. So we have to look first. */
  #chatToResume({ agent, cursorTools }: RunRequest, cwd: string): StoredChat | undefined {
    const chat = this.#readChat();
    let obstacle: string;
    if (!chat) obstacle = "it is missing or damaged";
    else if ((chat.cwd ?? cwd) !== cwd) obstacle = "its folder has moved";
    // A chat keeps its mode when it is resumed, and no flag asks for agent mode.
    else if (chat.isPlanning && cursorTools?.mode !== "plan") obstacle = "the CLI cannot take a chat out of plan mode";
    else return chat;
    if (agent?.hasHistory) throw new BridgeError("agent-lost", obstacle);
    return undefined;
  }

  /** Undefined unless the CLI still has the chat's messages too. A `meta.json` can outlast those. */
  #readChat(): StoredChat | undefined {
    const chat = readStored(join(this.#root, "chat.json"), CHAT_FORMAT).value;
    if (!chat) return undefined;
    const entries = attempt(() =>
      readdirSync(join(this.#root, "config", "chats"), { recursive: true, withFileTypes: true }),
    );
    const files = (entries ?? []).filter((entry) => entry.isFile() && entry.name !== "meta.json");
    return files.some(({ parentPath, name }) => join(parentPath, name).includes(chat.id)) ? chat : undefined;
  }

  /** A lost id only costs a rebuild, whereas an outdated one would lose history. */
  #saveChat(): void {
    const { id } = this.#chat;
    const path = join(this.#root, "chat.json");
    removeIfPossible(path);
    if (id) attempt(() => writeStored(path, CHAT_FORMAT, { ...this.#chat, id }));
  }

  /** With only the host's tools, the CLI works in an empty folder of ours, and reads our rule and MCP server there. */
  #writeWorkspace(request: RunRequest): undefined {
    const rule = composeRule(request, { server: SERVER_NAME, placeholder: this.#workspace });
    writeInPrivateFolder(join(this.#workspace, RULE_PATH), asRuleFile(rule));
    writeInPrivateFolder(join(this.#workspace, ".cursor", "mcp.json"), mcpConfig());
  }

  /**
   * In the real project we write nothing. A plugin brings our MCP server, but the CLI reads no rule from it. So this
   * returns the instructions that must lead the prompt, unless the chat has them already.
   */
  #writePlugin(request: RunRequest): string | undefined {
    const plugin = join(this.#root, PLUGIN_NAME);
    writeInPrivateFolder(join(plugin, ".cursor-plugin", "plugin.json"), JSON.stringify({ name: PLUGIN_NAME }));
    writeInPrivateFolder(join(plugin, "mcp.json"), mcpConfig());
    const rule = composeRule(request, { server: PLUGIN_SERVER_NAME });
    if (this.#chat.rule === digestOf(rule)) return undefined;
    // If this turn is cut short, the chat may hold either these instructions or the earlier ones.
    this.#chat.rule = undefined;
    this.#sentRule = digestOf(rule);
    return `<instructions>\nThese replace any earlier ones in this tag.\n\n${rule}\n</instructions>`;
  }

  /** With the host's tools, the user's own servers are switched off too. The CLI would start them unasked. */
  #disableServers(place: Place, hasCursorTools: boolean): void {
    const { env } = this.#options;
    const names = hasCursorTools
      ? findDisabledServers(place, env)
      : serversIn(homeOf(env)).flatMap(([name]) => (name === SERVER_NAME ? [] : name));
    writeProjectList(join(this.#root, "data"), place.workspace, DISABLED_SERVERS_FILE, names);
  }

  #writeImage({ mediaType, data }: ImagePart, index: number): string {
    const extension = /^image\/(jpeg|gif|webp)$/.exec(mediaType)?.[1] ?? "png";
    const path = join(this.#root, "images", `${index + 1}.${extension}`);
    makePrivateFolder(join(this.#root, "images"));
    writeFileSync(path, Buffer.from(data, "base64"), { mode: OWNER_ONLY });
    return path;
  }

  #openConfig(apiKey: string | undefined): CliConfig {
    this.#config = new CliConfig(this.#options, join(this.#root, "config"), apiKey);
    return this.#config;
  }

  /** The CLI's login is kept in neither of these, and is still found. */
  #privateFolders(): CliInvocation["env"] {
    return { CURSOR_CONFIG_DIR: join(this.#root, "config"), CURSOR_DATA_DIR: join(this.#root, "data") };
  }

  #writing(write: () => CliInvocation): CliInvocation {
    return writingState(() => {
      prepareWorkspace(this.#workspace);
      return write();
    });
  }
}
