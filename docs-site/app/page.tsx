import Link from "next/link";
import { Front } from "../components/front.tsx";
import { loadGroups } from "../lib/pages.ts";

export default function Home() {
  return (
    <Front>
      <div className="identity">
        <h1>Cursor's models, in the tool you prefer.</h1>
        <p>
          Use your Cursor subscription in Claude Code, Codex, OpenCode, pi and any OpenAI or Anthropic client. Your tool
          runs the tool calls, under its own permissions, while one Cursor run stays open.
        </p>
        <Link className="action" href="/quick-start">
          Quick start
        </Link>
      </div>
      <nav className="index" aria-label="Manual">
        {loadGroups().map(([group, pages]) => (
          <section key={group}>
            <h2 className="label">{group}</h2>
            <ul>
              {pages.map((page) => (
                <li key={page.url}>
                  <Link href={page.url}>
                    <strong>{page.title}</strong>
                    <span>{page.description}</span>
                  </Link>
                </li>
              ))}
            </ul>
          </section>
        ))}
      </nav>
    </Front>
  );
}
