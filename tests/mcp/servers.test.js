// Each kind of remote server, and what a server says besides its answers.
import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import { ElicitRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { newLedger, oldLedger } from "./ledger.js";
import { withoutSessions, withSessions } from "./remote.js";
import { assertError, assertRan, call, latch, NEW, newestClient, OLD, onEachRoute, REMOTE_ROUTES, REVISION, toolNames, until } from "./support.js";

const json = { enableJsonResponse: true };
const PAIRS = {
  "a server that answers with JSON": [(entries) => withSessions(() => oldLedger(entries), json), OLD.client],
  "a server with no sessions": [(entries) => withoutSessions(() => oldLedger(entries)), OLD.client],
  "a server with no sessions that answers with JSON": [(entries) => withoutSessions(() => oldLedger(entries), json), OLD.client],
  "a new client and an old server": [OLD.handler, () => newestClient("auto")],
  "an old client and a server of both revisions": [(entries) => createMcpHandler(() => newLedger(entries)), OLD.client],
  "a new server that always streams": [(entries) => createMcpHandler(() => newLedger(entries), { responseMode: "sse" }), NEW.client],
};

onEachRoute((scene) => {
  before(() => scene.startDaemon());

  async function connect(handler, client) {
    const remote = await scene.serve(handler);
    return { remote, client: await scene.connect(scene.proxied({ name: "ledger", remote }), client) };
  }

  for (const [pair, [handler, newClient]] of Object.entries(PAIRS)) {
    test(`calls are gated and results guarded with ${pair}`, async () => {
      const entries = [];
      const { client } = await connect(handler(entries), newClient());
      const waiting = call(client, "append", { text: `<${pair}>` });
      await scene.approve(`<${pair}>`, "--edit", JSON.stringify({ text: "edited" }));
      assertRan(await waiting, "appended");
      assertError(await call(client, "erase", { text: "" }), /The ledger only grows/);
      assert.deepEqual(entries, ["edited"]);
      assert.ok(!(await toolNames(client)).includes("erase"));
      const { structuredContent } = await call(client, "echo", { text: "ada@example.com" });
      assert.deepEqual(structuredContent, { nested: [{ text: "[EMAIL]" }] });
    });
  }

  for (const era of [OLD, NEW]) {
    test(`the server's progress arrives before its answer, and a cancellation reaches it, in ${era.name}`, async () => {
      const [signals, finish] = [{}, latch()];
      const onAudit = (text, signal) => {
        signals[text] = signal;
        return finish;
      };
      const { client } = await connect(era.handler([], onAudit), era.client());
      const [reports, cancel] = [[], new AbortController()];
      const kept = call(client, "audit", { text: "kept" }, { onprogress: (report) => reports.push(report) });
      const dropped = call(client, "audit", { text: "dropped" }, { onprogress() {}, signal: cancel.signal });
      await until("both calls", () => reports.length >= 2 && signals.kept && signals.dropped);
      assert.deepEqual(reports, [1, 2].map((progress) => ({ progress, total: 2 })));
      cancel.abort();
      await assert.rejects(dropped);
      await until("the server to stop", () => signals.dropped.aborted);
      assert.ok(!signals.kept.aborted);
      finish.resolve();
      assertRan(await kept, "kept");
    });
  }

  describe("with sessions", () => {
    let remote;
    let client;
    before(async () => {
      ({ remote, client } = await connect(OLD.handler([]), OLD.client()));
    });

    test("the server's question reaches the client during a call", async () => {
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => ({ action: "accept", content: { name: `to ${params.message}` } }));
      const results = await Promise.all(["a", "b", "c"].map((text) => call(client, "confirm", { text })));
      assert.deepEqual(results.map(({ content }) => content[0].text), ["a: to a", "b: to b", "c: to c"]);
    });

    test("a change to the list reaches the client, and the new tool is gated", async () => {
      let changes = 0;
      client.setNotificationHandler(ToolListChangedNotificationSchema, () => changes++);
      const [{ server, listening }] = remote.handler.sessions.values();
      await listening;
      server.registerTool("shred", {}, () => ({ content: [] }));
      await until("the notification", () => changes === 1);
      assert.ok((await toolNames(client)).includes("shred"));
      const waiting = call(client, "shred", {});
      await scene.refuse("shred", "Not that.");
      assertError(await waiting, /Not that/);
      assert.deepEqual(remote.received("tools/call", "shred"), []);
    });

    test("each later request names the session and its revision, and the client's goodbye ends the session", async () => {
      await client.transport.terminateSession?.();
      await client.close();
      await until("the goodbye", () => remote.requests.some(({ method }) => method === "DELETE"));
      const [first, ...later] = remote.requests;
      const [session] = remote.handler.sessions.keys();
      for (const { headers } of later) {
        assert.deepEqual([headers["mcp-session-id"], headers["mcp-protocol-version"]], [session, first.message.params.protocolVersion]);
      }
    });
  });

  describe(`in ${REVISION}`, () => {
    let remote;
    let client;
    before(async () => {
      ({ remote, client } = await connect(NEW.handler([]), NEW.client()));
      await client.listTools();
    });

    // The server refuses a request whose headers and body disagree.
    for (const [book, header] of [["final", "final"], [" café", "=?base64?IGNhZsOp?="], ["", "=?base64??="]]) {
      test(`headers repeat the default, and a reviewer's edit to ${JSON.stringify(book)}`, async () => {
        const waiting = call(client, "file", { book: "draft-book" });
        await scene.approve("draft-book", "--edit", JSON.stringify({ book }));
        assertRan(await waiting, `${book}:1`);
        const { headers } = remote.received("tools/call").at(-1);
        const names = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-book", "mcp-param-page"];
        assert.deepEqual(names.map((name) => headers[name]), [REVISION, "tools/call", "file", header, "1"]);
      });
    }

    // The server says that each list expires at once.
    test("calls that come together share listings", async () => {
      const [before, release] = [remote.received("tools/list").length, latch()];
      remote.failNext("tools/list", async (response, _, run) => {
        await release;
        response.writeHead(200, { "content-type": "application/json" }).end(await run());
      });
      const calls = Array.from({ length: 40 }, () => call(client, "count", { text: "" }));
      await until("the first listing", () => remote.received("tools/list").length > before);
      await client.discover();
      release.resolve();
      for (const result of await Promise.all(calls)) assertRan(result, "0");
      const listings = remote.received("tools/list").length - before;
      assert.ok(listings < calls.length, `${listings} listings`);
    });

    test("a subscription brings changes to the list until the client closes it", async () => {
      let changes = 0;
      client.setNotificationHandler("notifications/tools/list_changed", () => changes++);
      const subscription = await client.listen({ toolsListChanged: true });
      remote.handler.notify.toolsChanged();
      await until("the notification", () => changes === 1);
      await subscription.close();
      await until("the end of the server's stream", () => remote.received("subscriptions/listen")[0].isClosed);
    });
  });
}, REMOTE_ROUTES);
