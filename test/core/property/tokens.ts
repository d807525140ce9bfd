// Every message, text, call and result carries a token such as <u12>, so that the oracle can tell who knows what.

export const tokensIn = (text) => text.match(/<[a-z]+\d+>/g) ?? [];

const tokensOfPart = (part) => tokensIn(part.text ?? part.data ?? part.input.token ?? "");

export const tokensOfParts = (parts) => parts.flatMap(tokensOfPart);

export const tokensOfPrompt = ({ text, images }) => [...tokensIn(text), ...tokensOfParts(images)];

export const lastingTokens = (messages) =>
  messages.flatMap(({ content }) => tokensOfParts(content.filter((part) => !part.transient)));

/** Another provider's call ids are its tokens. */
export const isForeignId = (id) => /^c\d+$/.test(id);

export function createMint() {
  let count = 0;
  return (kind) => `<${kind}${++count}>`;
}
