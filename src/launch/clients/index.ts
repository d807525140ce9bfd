import type { Client } from "../client.ts";
import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { copilot } from "./copilot.ts";
import { kilo, openCode } from "./opencode.ts";
import { pi } from "./pi.ts";
import { qwen } from "./qwen.ts";

export const CLIENTS: Client[] = [claude, codex, copilot, qwen, openCode, kilo, pi];
