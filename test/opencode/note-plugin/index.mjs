// Somebody else's plugin, for either OpenCode. It adds a text part to the newest user message of each request.
const NOTE = { type: "text", text: "A plugin's note." };

export default {
  id: "note",
  server: async () => ({
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      messages.findLast(({ info }) => info.role === "user").parts.push(NOTE);
    },
  }),
  async setup({ session }) {
    await session.hook("context", ({ messages }) => {
      const index = messages.findLastIndex(({ role }) => role === "user");
      messages[index] = { ...messages[index], content: [...messages[index].content, NOTE] };
    });
  },
};
