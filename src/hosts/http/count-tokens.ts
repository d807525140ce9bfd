import { estimateRequest } from "../../contract/tokens.ts";
import { readPdfs } from "../pdf.ts";
import type { HttpJob } from "./protocol.ts";

/** An estimate of what the job would send, with the text of its PDFs. */
export async function countInput({ request }: HttpJob): Promise<number> {
  return estimateRequest({ ...request, messages: await readPdfs(request.messages) });
}
