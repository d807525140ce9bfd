export { VERSION } from "../system/installation.ts";
