import type { Readable } from "node:stream";

/** Splits at line feeds only. `node:readline` also splits at U+2028, which JSON leaves unescaped. */
export function onLines(stream: Readable, handle: (line: string) => void): void {
  let partial = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) handle(line);
  });
  stream.on("end", () => {
    if (partial) handle(partial);
  });
}
