"use client";
import { CodeBlock, Pre } from "fumadocs-ui/components/codeblock";
import { useSyncExternalStore } from "react";
import { withBase } from "../lib/site.ts";

const neverChanges = () => () => {};

/**
 * The command that installs the tarball which this site holds. Only the browser knows the site's address. The file is
 * downloaded first, because npm 12 refuses to install from a URL.
 */
export function Install({ tarball }: { tarball: string }) {
  const path = withBase(`/${tarball}`);
  const address = useSyncExternalStore(
    neverChanges,
    () => window.location.origin + path,
    () => undefined,
  );
  return (
    <>
      <p>
        This site holds the package, <a href={path}>{tarball}</a>.{" "}
        {address ? "One line installs it:" : "Download it, and then install it:"}
      </p>
      <CodeBlock className="install" viewportProps={{ "aria-label": "Install command" }}>
        <Pre>
          <code>
            <span className="line">
              {address ? `curl -fLO ${address} && ` : ""}npm install --global ./{tarball}
            </span>
          </code>
        </Pre>
      </CodeBlock>
    </>
  );
}
