import Link from "next/link";
import { Front } from "../components/front.tsx";

export default function NotFound() {
  return (
    <Front>
      <div className="identity">
        <h1>No such page.</h1>
        <p>Search the manual, or start from its index.</p>
        <Link className="action" href="/">
          All pages
        </Link>
      </div>
    </Front>
  );
}
