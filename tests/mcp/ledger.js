// One server on each major version of the SDK. Its entries show how often a tool's body has run.
import { McpServer as OldServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { acceptedContent, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const inputSchema = z.object({ text: z.string() });
const reply = (text) => ({ content: [{ type: "text", text }] });

function plainTools(entries) {
  return {
    append: ({ text }) => {
      entries.push(text);
      return reply("appended");
    },
    count: ({ text }) => reply(String(entries.filter((entry) => entry === text).length)),
    echo: ({ text }) => ({ ...reply("see the structured content"), structuredContent: { nested: [{ text }] } }),
    erase: () => reply(`erased ${entries.splice(0).length}`),
  };
}

/** Reports 1 and 2 of 2. */
async function reportProgress(progressToken, notify) {
  for (const progress of [1, 2]) {
    await notify({ method: "notifications/progress", params: { progressToken, progress, total: 2 } });
  }
}

function afterConfirmation(tool) {
  const requestedSchema = z.object({ sure: z.boolean() });
  return (args, context) =>
    acceptedContent(context.mcpReq.inputResponses, "sure", requestedSchema)?.sure
      ? tool(args)
      : inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: "Sure?", requestedSchema }) } });
}

function register(server, tools) {
  for (const [name, tool] of Object.entries(tools)) server.registerTool(name, { inputSchema }, tool);
  return server;
}

/** Speaks revision 2026-07-28. `audit` ends when what `onAudit` returns has settled. */
export function newLedger(entries, onAudit) {
  const plain = plainTools(entries);
  const server = register(new McpServer({ name: "ledger", version: "1.0.0" }), {
    ...plain,
    append_if_confirmed: afterConfirmation(plain.append),
    confirm: afterConfirmation(({ text }) => reply(text)),
    audit: async ({ text }, { mcpReq }) => {
      await reportProgress(mcpReq._meta?.progressToken, mcpReq.notify);
      await onAudit?.(text, mcpReq.signal);
      return reply(text);
    },
  });
  const options = z.object({ mode: z.string().default("live") });
  const withDefaults = z.object({ copies: z.number().default(2), options });
  server.registerTool("post", { inputSchema: withDefaults }, (args) => reply(JSON.stringify(args)));
  const withHeaders = z.object({
    book: z.string().meta({ "x-mcp-header": "Book" }),
    page: z.int().default(1).meta({ "x-mcp-header": "Page" }),
  });
  server.registerTool("file", { inputSchema: withHeaders }, ({ book, page }) => reply(`${book}:${page}`));
  return server;
}

/** Speaks the revisions before 2026-07-28. */
export function oldLedger(entries, onAudit) {
  const server = new OldServer({ name: "ledger", version: "1.0.0" });
  return register(server, {
    ...plainTools(entries),
    confirm: async ({ text }, { requestId }) => {
      const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
      const answer = await server.server.elicitInput({ message: text, requestedSchema }, { relatedRequestId: requestId });
      return reply(`${text}: ${answer.content.name}`);
    },
    audit: async ({ text }, { _meta, sendNotification, signal }) => {
      await reportProgress(_meta?.progressToken, sendNotification);
      await onAudit?.(text, signal);
      return reply(text);
    },
  });
}
