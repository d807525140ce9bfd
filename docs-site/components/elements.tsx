// How Markdown's elements are shown, where Fumadocs's own way does not fit.
import Link from "fumadocs-core/link";
import { CodeBlock, Pre } from "fumadocs-ui/components/codeblock";
import defaults from "fumadocs-ui/mdx";
import type { ComponentProps } from "react";
import { rawUrl } from "../lib/links.ts";
import { tarballName } from "../lib/repository.ts";
import { Install } from "./install.tsx";
import { Table } from "./table.tsx";

export const elements = {
  ...defaults,
  // The router would look for a page behind a link to a file.
  a: ({ children, ...props }: ComponentProps<"a">) =>
    props.href?.startsWith(rawUrl("")) ? <a {...props}>{children}</a> : <Link {...props}>{children}</Link>,
  // Next's own image needs a server.
  img: "img",
  table: Table,
  "site-install": () => <Install tarball={tarballName()} />,
  pre: ({ children, "aria-label": label, ...props }: ComponentProps<"pre">) => (
    <CodeBlock {...props} viewportProps={{ "aria-label": label }}>
      <Pre>{children}</Pre>
    </CodeBlock>
  ),
} as const;
