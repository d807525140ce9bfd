// Builds when npm packs the package or installs it from git, where there is no dist/ yet.
// Not after `npm ci`: set-up.mjs runs that for `npm start` and `npm test`, and then builds by itself.
if (process.env.npm_command !== "ci") await import("./build.mjs");
