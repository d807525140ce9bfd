// Cursor can hand a request to another model, as its safety filter does. Neither its SDK nor its CLI has a field for
// that. The one sign is a notice that Cursor appends to the reply.
import { SHIPPED_CATALOG } from "../models/catalog.ts";
import { canonicalName } from "../models/resolve.ts";

const NOTICE =
  /^([\w .-]{1,40}) hit a safety filter, and the conversation was automatically switched to ([\w .-]{1,40}?)\.(?:\s|$)/m;
/** Enough of a reply's end to hold the whole notice. */
export const NOTICE_LENGTH = 500;

const toId = (name: string): string => canonicalName(name.trim().replaceAll(" ", "-"));

/** The id of the model that answered instead of this one. A notice about any other model is only being quoted. */
export function switchedTo(modelId: string, endOfReply: string): string | undefined {
  const [, from, to] = NOTICE.exec(endOfReply) ?? [];
  if (!from || !to || toId(from) !== canonicalName(modelId)) return undefined;
  return SHIPPED_CATALOG.find(({ id }) => canonicalName(id) === toId(to))?.id ?? toId(to);
}
