/** Each page's path in the repository, and what it covers. */
export const NAVIGATION: Record<string, Record<string, string>> = {
  Start: {
    "docs/quick-start.md": "Install, sign in, get an answer",
    "docs/launch.md": "Start a coding tool on Cursor's models",
    "docs/models.md": "Keys, model ids, thinking levels, usage",
    "docs/setup.md": "Add it to a coding tool, and check the installation",
    "docs/spend.md": "Where the money went, and a daily budget",
    "docs/comparison.md": "CLI, SDK, private protocol or proxy",
  },
  Hosts: {
    "docs/opencode.md": "The plugin: set-up, permissions, attachments",
    "docs/pi.md": "The extension: set-up, sessions, /cursor",
    "docs/http.md": "Routes, options and who can call it",
    "docs/library.md": "createBridge, in your own program",
  },
  "HTTP clients": {
    "docs/clients/codex.md": "Through the Responses API",
    "docs/clients/claude-code.md": "Through the Messages API",
    "docs/editors.md": "Editors and their extensions",
    "docs/clients/openai.md": "OpenAI's SDK, and compatible tools",
    "docs/clients/anthropic.md": "Messages, streams and the tool runner",
    "docs/clients/ai-sdk.md": "The OpenAI-compatible provider",
  },
  Concepts: {
    "docs/tools.md": "Your host's tools, or Cursor's own",
    "docs/conversations.md": "When history is sent again; compaction",
    "docs/delegation.md": "Hand Cursor a whole task",
    "docs/backends.md": "Cursor's SDK, or its CLI",
    "docs/architecture.md": "The layers, and the engine process",
  },
  Reference: {
    "docs/commands.md": "Every command and flag",
    "docs/settings.md": "Every setting; proxies",
    "docs/errors.md": "Every error code and its remedy",
    "docs/storage.md": "What is stored where, and for how long",
  },
  Project: {
    "docs/performance.md": "What the bridge costs, measured",
    "docs/testing.md": "What is verified, and what is not",
    "docs/smoke.md": "The real hosts' screens, on each platform",
    "CHANGELOG.md": "What to know when you upgrade",
    "CONTRIBUTING.md": "Build, test and change it",
    "SECURITY.md": "What is guarded; reporting a flaw",
  },
};
