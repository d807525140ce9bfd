import { openCode } from "./opencode.ts";
import { pi } from "./pi.ts";
import type { Host } from "./host.ts";

export const HOSTS: Host[] = [openCode, pi];
