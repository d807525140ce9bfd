// Pieces of the request schemas that the protocols share.
import { z } from "zod";
import type { ImagePart } from "../../contract/step.ts";
import { attachmentPart } from "../attachment.ts";
import { invalidField } from "./errors.ts";

type PlainText = { type: "text"; text: string };
type Content = PlainText | ImagePart;

const DATA_URL = /^data:([^;,]*)[^,]*;base64,/;
const NOT_BASE64 = /[^\w+/=\s-]/;

export const NO_PARAMETERS = { type: "object", properties: {} };

export const name = z.string().min(1);
export const jsonObject = z.record(z.string(), z.unknown());
export const tokenLimit = z.int().positive().nullish();
export const stopSequences = z.array(z.string().min(1).max(1000)).max(16);
export const effort = z
  .enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"])
  .transform((level) => (level === "none" ? "off" : level));

export const textPart = (text: string): PlainText => ({ type: "text", text });

/** An option that is refused unless it is absent or has one of the `harmless` values. */
export function refused(reason: string, ...harmless: unknown[]): z.ZodOptional<z.ZodUnknown> {
  const allowed = new Set([null, ...harmless].map((value) => JSON.stringify(value)));
  return z
    .unknown()
    .refine((value) => allowed.has(JSON.stringify(value)), reason)
    .optional();
}

/** A list of parts, for which a plain string may stand. */
export function partsOf<Part>(part: z.ZodType<Part>, textType = "text"): z.ZodType<Part[]> {
  const list = z.array(part, "Expected text or a list of parts");
  return z.preprocess((value) => (typeof value === "string" ? [{ type: textType, text: value }] : value), list);
}

/** A tool that `known` describes, or else the type of one that only the provider could run or define. */
export function toolOrHosted<Tool>(
  known: z.ZodType<Tool>,
  isKnown: (tool: { type?: string | null; execution?: unknown }) => boolean,
): z.ZodType<Tool | { type: "hosted"; kind: string }> {
  return z.looseObject({ type: name.nullish() }).transform((tool, context) => {
    if (tool.type && !isKnown(tool)) return { type: "hosted", kind: tool.type } as const;
    const result = known.safeParse(tool);
    for (const { path, message } of result.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
    return result.data ?? z.NEVER;
  });
}

/** Undefined for a kind of file that Cursor cannot take. */
export function toAttachment(mediaType: string, data: string, filename = "unnamed"): Content | undefined {
  return data && !NOT_BASE64.test(data) ? attachmentPart(mediaType, data, filename) : undefined;
}

export function fromDataUrl(url: string | null | undefined, context: z.RefinementCtx, filename?: string): Content {
  const [head, mediaType = ""] = DATA_URL.exec(url ?? "") ?? [];
  const part = url && head ? toAttachment(mediaType, url.slice(head.length), filename) : undefined;
  if (part) return part;
  context.addIssue(
    head
      ? "Cursor takes only PNG, JPEG, GIF and WebP images and text files, in valid base64. Convert it"
      : "This server fetches no URL and stores no file. Send the content as a base64 data: URL",
  );
  return z.NEVER;
}

/** Gives the body as the schema reads it, and the names of the options that the schema does not know. */
export function parseBody<Schema extends z.ZodObject>(schema: Schema, body: unknown): [z.output<Schema>, string[]] {
  const result = schema.safeParse(body, { error: nameUnknownKind });
  if (!result.success) {
    const [{ path, message } = { path: [], message: "Invalid input" }] = result.error.issues;
    throw invalidField(z.core.toDotPath(path) || "body", `${message}.`);
  }
  const unknown = Object.keys(body as object).filter((key) => !Object.hasOwn(schema.shape, key));
  return [result.data, unknown.map((key) => `the option ${key}`)];
}

/** zod lists the kinds that it knows, but not the one that it was given. */
function nameUnknownKind(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "invalid_union" || !issue.discriminator || !Array.isArray(issue.options)) return undefined;
  const kind = jsonObject.safeParse(issue.input).data?.[issue.discriminator];
  const problem =
    typeof kind === "string" ? `${JSON.stringify(kind.slice(0, 60))} is not supported` : "It must be text";
  return `${problem}. Use one of ${issue.options.join(", ")}`;
}
