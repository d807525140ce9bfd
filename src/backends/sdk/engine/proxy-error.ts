import type { ProxySetting } from "./network.ts";

const raisedMessages = new Set<string>();

/**
 * The SDK passes on only an error's message, so the message holds both the cause and the remedy. It never quotes the
 * variable's value, which may contain a password.
 */
export class ProxyError extends Error {
  constructor({ variable }: ProxySetting, problem: string, remedy: string) {
    super(`the proxy in ${variable} ${problem}. ${remedy}`);
    raisedMessages.add(this.message);
  }
}

/** The message of the `ProxyError` that the SDK has wrapped in this message of its own, if this process raised one. */
export function findProxyError(sdkMessage: string): string | undefined {
  return [...raisedMessages].find((raised) => sdkMessage.includes(raised));
}
