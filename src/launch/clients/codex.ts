// Codex. Settings given with `-c` override the user's config for one run.
import { join } from "node:path";
import { type Environment, homeOf } from "../../system/paths.ts";
import { optionValue, takeOption } from "../arguments.ts";
import { type BaseUrl, type HttpClient, TOKEN_VARIABLE } from "../client.ts";
import { readCodexInstructions, toCodexCatalog } from "../codex-catalog.ts";
import { textAt, valuesIfReadable } from "../user-config.ts";

/** Codex merges providers of one name, so this differs from the name in the manual's own set-up. */
const PROVIDER = "anycursor-launch";

const configFile = (env: Environment, name = "config.toml"): string =>
  join(env.CODEX_HOME || join(homeOf(env), ".codex"), name);

export const codex: HttpClient = {
  kind: "http",
  id: "codex",
  name: "Codex",
  installCommand: "npm install -g @openai/codex",

  async prepare({ program, args, env, models, model, writeJson }, { url, token }) {
    const catalog = toCodexCatalog(models, await readCodexInstructions(program, env));
    const ours = {
      model: model.id,
      review_model: model.id,
      model_provider: PROVIDER,
      model_catalog_json: writeJson("catalog.json", catalog),
      [`model_providers.${PROVIDER}.name`]: "Cursor",
      [`model_providers.${PROVIDER}.base_url`]: `${url}/v1`,
      [`model_providers.${PROVIDER}.env_key`]: TOKEN_VARIABLE,
    };
    // A `-c` after a subcommand would replace all that come before it, so the user's are moved up behind ours.
    const { values: theirs, rest } = takeOption(args, "-c", "--config");
    const settings = [...Object.entries(ours).map(([key, value]) => `${key}=${JSON.stringify(value)}`), ...theirs];
    const profile = optionValue(args, "-p", "--profile");
    return {
      // The shared background server would keep our provider after this launch has ended.
      args: [
        ...settings.flatMap((setting) => ["-c", setting]),
        ...(args.includes("--no-daemon") ? [] : ["--no-daemon"]),
        ...rest,
      ],
      env: { [TOKEN_VARIABLE]: token },
      pickFile: {
        path: configFile(env, profile && `${profile}.config.toml`),
        modelKey: ["model"],
        otherKeys: [["model_reasoning_effort"], ["plan_mode_reasoning_effort"], ["service_tier"]],
      },
    };
  },

  baseUrl(env): BaseUrl | undefined {
    const source = configFile(env);
    const config = valuesIfReadable(source);
    const provider = textAt(config, "model_provider") ?? "openai";
    const url =
      provider === "openai"
        ? textAt(config, "openai_base_url")
        : textAt(config, "model_providers", provider, "base_url");
    return url ? { source, url } : undefined;
  },
};
