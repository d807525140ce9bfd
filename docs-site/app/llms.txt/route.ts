import { rawUrl } from "../../lib/links.ts";
import { loadGroups } from "../../lib/pages.ts";
import { tarballName } from "../../lib/repository.ts";
import { CAVEAT, NAME, SUMMARY, withBase } from "../../lib/site.ts";

export const dynamic = "force-static";

export function GET(): Response {
  const groups = loadGroups().flatMap(([group, pages]) => [
    `## ${group}`,
    pages.map((page) => `- [${page.title}](${rawUrl(page.path)}): ${page.description}`).join("\n"),
  ]);
  const install = `To install it, download [the package](${withBase(`/${tarballName()}`)}) and pass the file to \`npm install --global\`.`;
  return new Response(`${[`# ${NAME}`, `> ${SUMMARY}`, CAVEAT, install, ...groups].join("\n\n")}\n`);
}
