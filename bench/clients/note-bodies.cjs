// Loaded into `anycursor launch` with --require. It writes each request's body to a line of the file in BODIES_FILE.
const { appendFileSync } = require("node:fs");

require("node:diagnostics_channel").subscribe("http.server.request.start", ({ request }) => {
  const chunks = [];
  const push = request.push.bind(request);
  // A listener for "data" would take the body away from the server.
  request.push = (chunk) => {
    if (chunk) chunks.push(chunk);
    else if (/\/(messages|responses)(\?|$)/.test(request.url))
      appendFileSync(process.env.BODIES_FILE, `${Buffer.concat(chunks).toString()}\n`);
    return push(chunk);
  };
});
