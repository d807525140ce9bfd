import { rawFiles } from "../../../lib/raw-files.ts";

export const dynamic = "force-static";

// Every page is parsed to make it, so it is made once.
const files = rawFiles();

export const generateStaticParams = () => [...files.keys()].map((path) => ({ path: path.split("/") }));

export async function GET(_request: Request, { params }: { params: Promise<{ path: string[] }> }): Promise<Response> {
  const body = files.get((await params).path.join("/"));
  return new Response(body, { status: body === undefined ? 404 : 200 });
}
