// pi leaves permission prompts to extensions, so this is one. Its footer also says when pi is ready for a key.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function gate(pi: ExtensionAPI): void {
  let turns = 0;
  const status = (): string => `Turns ended: ${turns}`;
  pi.on("session_start", (_, { ui }) => ui.setStatus("gate", status()));
  pi.on("agent_settled", (_, { ui }) => {
    turns++;
    ui.setStatus("gate", status());
  });
  pi.on("tool_call", async (event, { ui }) => {
    if (event.toolName !== "bash") return undefined;
    const answer = await ui.select(`Allow ${String(event.input.command)}?`, ["Yes", "No"]);
    return answer === "Yes" ? undefined : { block: true, reason: "The user said no." };
  });
}
