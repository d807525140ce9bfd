import { NAME } from "../lib/site.ts";

export const Wordmark = () => <span className="wordmark">{NAME}</span>;
