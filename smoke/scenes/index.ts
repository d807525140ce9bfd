import { CLIENT_SCENES } from "./clients.ts";
import { HOST_SCENES } from "./hosts.ts";
import type { Scene } from "./scene.ts";

export const SCENES: Scene[] = [...HOST_SCENES, ...CLIENT_SCENES];
