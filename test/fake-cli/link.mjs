// Between the fake CLI and the test that plays its model: a JSON object per line.
export const send = (socket, message) => socket.write(`${JSON.stringify(message)}\n`);

export function onMessages(socket, handle) {
  let rest = "";
  socket.setEncoding("utf8").on("data", (chunk) => {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    for (const line of lines) handle(JSON.parse(line));
  });
}
