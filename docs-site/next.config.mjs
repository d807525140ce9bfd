const basePath = process.env.BASE_PATH ?? "";

/** @type {import("next").NextConfig} */
export default {
  output: "export",
  basePath,
  // Each page is a folder with an index.html, which any static host can serve.
  trailingSlash: true,
  env: { BASE_PATH: basePath },
  // Or each build would ask the network about upgrades.
  experimental: { agentUpgrade: false },
  // Otherwise the repository's own lock file is taken to mark the root.
  turbopack: { root: import.meta.dirname },
};
