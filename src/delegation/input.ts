import { z } from "zod";
import { BridgeError } from "../contract/errors.ts";
import { MODES } from "./contract.ts";

const NO_TASK = "say what Cursor is to do";

/** Some models fill every parameter, and mean "none" by null or an empty string. */
const optional = <Value>(schema: z.ZodType<Value>): z.ZodType<Value | undefined> =>
  z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional());

// Strict, since a misspelt `isolate` would let Cursor loose in the project itself.
const schema = z.strictObject({
  task: z.string(NO_TASK).regex(/\S/, NO_TASK),
  mode: optional(z.enum(MODES)),
  model: optional(z.string()),
  isolate: optional(z.boolean()),
  handle: optional(z.string().trim()),
});

export type Input = z.infer<typeof schema>;

export function checkInput(input: unknown): Input {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join(".") || "parameters"}: ${message}`);
  throw new BridgeError("invalid-request", problems.join("; "));
}
