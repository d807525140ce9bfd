/** Where the SDK sends its runs, spelled as the SDK spells it. It has no public way to ask. */
export const BACKEND_URL = (process.env.CURSOR_BACKEND_URL ?? "https://api2.cursor.sh").replace(/\/+$/, "");
