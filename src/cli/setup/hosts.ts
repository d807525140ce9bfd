import { openCode } from "../../hosts/opencode/wiring.ts";
import type { Host } from "./host.ts";

export const HOSTS: Host[] = [openCode];
