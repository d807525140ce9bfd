import { randomUUID } from "node:crypto";

export const newId = (prefix: string): string => `${prefix}${randomUUID().replaceAll("-", "")}`;

export const nowInSeconds = (): number => Math.floor(Date.now() / 1000);

/** Some clients split a stream at Unicode's line separators, which JSON leaves unescaped. */
export function dataEvent(data: object): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `data: ${JSON.stringify(data).replace(/[\u0085\u2028\u2029]/g, escape)}\n\n`;
}

export function namedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\n${dataEvent({ type, ...fields })}`;
}
