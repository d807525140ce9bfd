import type { ContentPart } from "../contract/step.ts";

const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)$/;

/** A file in base64 as Cursor can take it: an image, or text. Undefined for any other kind. */
export function attachmentPart(mediaType: string, data: string, filename: string): ContentPart | undefined {
  if (IMAGE_TYPE.test(mediaType)) return { type: "image", mediaType, data };
  if (!TEXT_TYPE.test(mediaType)) return undefined;
  return { type: "text", text: `Attached file ${filename}:\n${Buffer.from(data, "base64").toString()}` };
}
