import { z } from "zod";
import { LIBRARY_PURPOSES, PURPOSES } from "./purpose.ts";
import { type HostRequest, THINKING_LEVELS } from "./step.ts";
import { BridgeError } from "./errors.ts";

const text = z.object({
  type: z.literal("text"),
  text: z.string(),
  transient: z.boolean().optional(),
  storedAs: z.string().optional(),
});
const image = z.object({ type: z.literal("image"), mediaType: z.string().startsWith("image/"), data: z.string() });
const call = z.object({ type: z.literal("tool-call"), id: z.string(), name: z.string(), input: z.unknown() });
const content = z.array(z.discriminatedUnion("type", [text, image]));

const message = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), content }),
  z.object({ role: z.literal("assistant"), content: z.array(z.discriminatedUnion("type", [text, call])) }),
  z.object({ role: z.literal("tool"), callId: z.string(), content, isError: z.boolean().optional() }),
]);

const tool = z.object({
  name: z.string().min(1),
  description: z.string().optional(),
  inputSchema: z.record(z.string(), z.unknown()),
});

export const stepRequest = z.strictObject({
  messages: z.array(message).min(1),
  model: z.string().optional(),
  thinking: z.enum(THINKING_LEVELS).optional(),
  instructions: z.string().optional(),
  tools: z
    .array(tool)
    .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, "two tools have the same name")
    .optional(),
  workspace: z.string().optional(),
  cursorTools: z.enum(["agent", "plan"]).optional(),
  sessionId: z.string().min(1).optional(),
  purpose: z.enum(LIBRARY_PURPOSES).optional(),
  apiKey: z.string().optional(),
});

export const hostRequest = stepRequest.extend({ purpose: z.enum(PURPOSES).optional() });

/** Callers in plain JavaScript get an error that names the field, not a fault from deep inside. */
export function checkRequest(request: unknown, schema: z.ZodType<HostRequest> = stepRequest): HostRequest {
  const result = schema.safeParse(request);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join(".") || "request"}: ${message}`);
  throw new BridgeError("invalid-request", problems.slice(0, 3).join("; "));
}
