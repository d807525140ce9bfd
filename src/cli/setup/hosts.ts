import { openCode } from "../../hosts/opencode/wiring.ts";
import { pi } from "../../hosts/pi/wiring.ts";
import type { Host } from "../../hosts/wiring.ts";

export const HOSTS: Host[] = [openCode, pi];
