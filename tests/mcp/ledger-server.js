// A server that speaks only revision 2026-07-28, which the filesystem server does not know.
import { acceptedContent, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const entries = [];
const inputSchema = z.object({ text: z.string() });
const reply = (text) => ({ content: [{ type: "text", text }] });

function append({ text }) {
  entries.push(text);
  return reply("appended");
}

function afterConfirmation(tool) {
  const requestedSchema = z.object({ sure: z.boolean() });
  return (args, context) =>
    acceptedContent(context.mcpReq.inputResponses, "sure", requestedSchema)?.sure
      ? tool(args)
      : inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: "Sure?", requestedSchema }) } });
}

const tools = {
  append,
  append_if_confirmed: afterConfirmation(append),
  confirm: afterConfirmation(({ text }) => reply(text)),
  count: ({ text }) => reply(String(entries.filter((entry) => entry === text).length)),
  echo: ({ text }) => ({ ...reply("see the structured content"), structuredContent: { nested: [{ text }] } }),
  erase: () => reply(`erased ${entries.splice(0).length}`),
};

serveStdio(
  () => {
    const server = new McpServer({ name: "ledger", version: "1.0.0" });
    for (const [name, tool] of Object.entries(tools)) server.registerTool(name, { inputSchema }, tool);
    const options = z.object({ mode: z.string().default("live") });
    const withDefaults = z.object({ copies: z.number().default(2), options });
    server.registerTool("post", { inputSchema: withDefaults }, (args) => reply(JSON.stringify(args)));
    return server;
  },
  { legacy: "reject" },
);
