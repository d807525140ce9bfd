// One use of each of Cursor's own tools, played by the stand-in, and the cards that they should give.
export const FILES = { "notes.txt": "one\ntwo\n" };
export const PLAN = "# Tidy up\n\n1. Rename things.";

export async function useEveryTool({ own }) {
  const hit = { file: "notes.txt", matches: [{ line: 2, text: "two" }] };
  const todos = [
    { content: "Look around", status: 3 },
    { content: "Fix it", status: 2 },
  ];
  const mcp = (toolName, args, text) =>
    own.report(
      "mcp",
      { provider: "docs", toolName, args: Object.entries(args).map(([key, value]) => ({ key, value })) },
      { success: { content: [{ text: { text } }] } },
    );
  await own.read("notes.txt");
  await own.shell("echo ran >> log.txt; echo shell-said-$((6*7))");
  await own.write("notes.txt", "one\nthree\n");
  own.report("delete", { path: "old.txt" }, { success: { path: "old.txt" } });
  own.report("ls", { path: "." }, { success: { root: { folders: [{ path: "/p/src" }], files: [{ text: "a.md" }] } } });
  own.report("glob", { pattern: "*.txt" }, { success: { files: ["log.txt", "notes.txt"] } });
  own.report(
    "grep",
    { pattern: "tw." },
    { success: { workspaces: [{ path: "/p", found: { content: { files: [hit] } } }] } },
  );
  own.report("semSearch", { text: "where are notes kept" }, { success: { text: "In notes.txt" } });
  own.report("updateTodos", { todos }, { success: { todos } });
  own.report("createPlan", { text: PLAN }, { success: {} });
  own.report(
    "task",
    { description: "Survey the tests" },
    { success: { steps: [{ assistant: { text: "No tests." } }] } },
  );
  mcp("lookup", { topic: "cats" }, "Cats purr.");
  mcp("WebSearch", { search_term: "tea" }, "Tea is a drink.");
  own.report("generateImage", { text: "a kite" }, { success: { text: "kite.png" } });
  // The SDK keeps quiet about these three until the run is over.
  own.report("webSearch", { text: "coffee" }, { success: { references: [{ title: "Beans", url: "https://b.test" }] } });
  own.report("webFetch", { url: "https://b.test" }, { success: { text: "All about beans." } });
  own.report("fetch", { url: "https://c.test" }, { success: { text: "All about cups." } });
}

export const CARDS = [
  { kind: "read", subject: "notes.txt", output: "one\ntwo\n" },
  { kind: "shell", output: "shell-said-42" },
  { kind: "edit", diff: "--- notes.txt\n+++ notes.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n" },
  { kind: "delete", subject: "old.txt" },
  { kind: "ls", output: "src/\na.md" },
  { kind: "glob", subject: "*.txt", count: 2 },
  { kind: "grep", subject: "tw.", output: "notes.txt:2:two", count: 1 },
  { kind: "code-search", subject: "where are notes kept", output: "In notes.txt" },
  {
    kind: "todos",
    todos: [
      { content: "Look around", status: "completed" },
      { content: "Fix it", status: "in_progress" },
    ],
  },
  { kind: "plan", subject: "Tidy up" },
  { kind: "subagent", subject: "Survey the tests", output: "No tests." },
  { kind: "mcp", subject: 'docs lookup {"topic":"cats"}', output: "Cats purr." },
  { kind: "web-search", subject: "tea", output: "Tea is a drink." },
  { kind: "other", tool: "generateImage", subject: '{"description":"a kite"}' },
  { kind: "web-search", subject: "coffee", output: "Beans https://b.test" },
  { kind: "web-fetch", subject: "https://b.test", output: "All about beans." },
  { kind: "web-fetch", subject: "https://c.test", output: "All about cups." },
];
