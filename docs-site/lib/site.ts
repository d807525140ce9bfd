export const NAME = "anycursor";
export const SUMMARY = "Use the models of your Cursor subscription in OpenCode, pi and any OpenAI or Anthropic client.";
export const CAVEAT = "Not affiliated with Cursor. Tested against a stand-in, not against the live service.";

/** Next adds the base path to links between pages, and to nothing else. */
export const withBase = (path: string): string => `${process.env.BASE_PATH ?? ""}${path}`;

/** Like `fetch`, but a status such as 404 is a failure too. */
export async function fetchOk(url: string): Promise<Response> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} gave ${response.status}.`);
  return response;
}
