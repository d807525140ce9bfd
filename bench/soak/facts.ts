// How a wrong or crossed answer shows. Each instruction, message and tool result holds a fact of its own, and the model
// answers with all the facts that it was given. So an answer is right only if the model's view holds exactly
// the host's history and its present instructions.

/** What a user's message asks of the model. */
export interface Order {
  /** The message's own fact, such as "17.2" for the second message of conversation 17. */
  fact: string;
  /** Tool calls to make, and how many at a time. */
  calls: number;
  width: number;
  /** Each happens once. With `linger` the model starts to answer and never finishes. */
  event?: "summarise" | "drop-early" | "drop-parked" | "drop-late" | "linger";
}

export const state = (fact: string): string => `fact<${fact}>`;
export const toMessage = (order: Order): string => `${state(order.fact)} order<${JSON.stringify(order)}>`;

/** The fact of a conversation's instructions. Once they are edited, the model still has the first ones in its rule. */
export const ruleFact = (conversation: number, isEdited = false): string =>
  `${conversation}.rule${isEdited ? "-2" : ""}`;

export function factsIn(text: string): string[] {
  const facts = new Set(text.match(/(?<=fact<)[^>]+/g));
  return [...facts].filter((fact) => !facts.has(`${fact}-2`)).sort();
}

export function lastOrderIn(text: string): Order {
  return JSON.parse(text.match(/(?<=order<)[^>]+/g)?.at(-1) ?? "");
}

/** It states no fact itself, or an old answer would cover for a lost message. */
export const answerTo = (text: string): string => `I know ${factsIn(text).join(", ")}.`;
