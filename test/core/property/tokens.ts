// Every message, text, call and result carries a token such as <u12>, so that the oracle can tell who knows what.

export const tokensIn = (text) => text.match(/<[a-z]+\d+>/g) ?? [];

const tokensOfPart = (part) => tokensIn(part.text ?? part.data ?? part.input.token ?? "");

export const tokensOfParts = (parts) => parts.flatMap(tokensOfPart);

/** The token as a line that starts like no other, so that taking two of them out is never mistaken for a host's habit. */
export const lineOf = (token) => `${token.replace(/\D/g, "").replace(/\d/g, (digit) => "abcdefghij"[digit])} ${token}`;

export const textOfParts = (parts) => parts.map((part) => part.text ?? part.data).join("\n");

/** A note may quote the start of a reply, to say which one it is about. */
export const tokensOfPrompt = ({ text, images }) => [
  ...tokensIn(text.replace(/that begins ".*":$/gm, "")),
  ...tokensOfParts(images),
];

export const lastingTokens = (messages) =>
  messages.flatMap(({ content }) => tokensOfParts(content.filter((part) => !part.transient)));

/** Another provider's call ids are its tokens. */
export const isForeignId = (id) => /^c\d+$/.test(id);

export function createMint() {
  let count = 0;
  return (kind) => `<${kind}${++count}>`;
}
