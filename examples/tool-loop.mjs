import { createBridge } from "anycursor";

const bridge = createBridge();
const tools = [{ name: "clock", description: "Tells the time.", inputSchema: { type: "object", properties: {} } }];
const messages = [{ role: "user", content: [{ type: "text", text: "What time is it?" }] }];

try {
  for (;;) {
    const { message, text, reason } = await bridge.complete({ model: "composer-2.5", messages, tools });
    messages.push(message);
    if (text) console.log(text);
    if (reason !== "tool-calls") break;
    for (const call of message.content.filter((part) => part.type === "tool-call")) {
      messages.push({ role: "tool", callId: call.id, content: [{ type: "text", text: new Date().toISOString() }] });
    }
  }
} finally {
  await bridge.close();
}
