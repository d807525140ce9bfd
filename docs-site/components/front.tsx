import { FullSearchTrigger, SearchTrigger } from "fumadocs-ui/layouts/shared/slots/search-trigger";
import { ThemeSwitch } from "fumadocs-ui/layouts/shared/slots/theme-switch";
import Link from "next/link";
import type { ReactNode } from "react";
import { CAVEAT, withBase } from "../lib/site.ts";
import { Wordmark } from "./wordmark.tsx";

/** The frame of the pages that have no sidebar. */
export function Front({ children }: { children: ReactNode }) {
  return (
    <div className="front">
      <header>
        <Link href="/">
          <Wordmark />
        </Link>
        <FullSearchTrigger className="wide-only" />
        <SearchTrigger className="narrow-only" />
        <ThemeSwitch />
      </header>
      <main id="content">{children}</main>
      <footer>
        <p>{CAVEAT}</p>
        <a href={withBase("/llms.txt")}>llms.txt</a>
      </footer>
    </div>
  );
}
