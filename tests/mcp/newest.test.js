import assert from "node:assert/strict";
import { before, test } from "node:test";
import { newLedger } from "./ledger.js";
import { newestOnly } from "./remote.js";
import { assertError, assertRan, beside, COMMAND, newClient, newestClient, onEachRoute, REVISION, until } from "./support.js";

const server = [process.execPath, beside("ledger-server.js")];

onEachRoute((scene) => {
  let client;
  let remote;

  const connect = (target, mode) => scene.connect(target, newestClient(mode));
  const ledger = () => scene.proxied({ name: "ledger", server, remote });
  const call = (name, text, options) => client.callTool({ name, arguments: { text } }, options);

  before(async () => {
    await scene.startDaemon();
    const entries = [];
    if (scene.route !== COMMAND) remote = await scene.serve(newestOnly(() => newLedger(entries)));
    client = await connect(ledger());
  });

  test("discovery and an allowed call pass untouched, and the tool list lacks only the denied tool", async () => {
    const direct = await connect(remote ? { url: remote.url } : scene.direct(server));
    assert.equal(client.getNegotiatedProtocolVersion(), REVISION);
    const { tools, ...rest } = await direct.listTools();
    assert.deepEqual(await client.listTools(), { ...rest, tools: tools.filter((tool) => tool.name !== "erase") });
    assert.deepEqual(await call("echo", "hi"), await direct.callTool({ name: "echo", arguments: { text: "hi" } }));
  });

  test("the newest client falls back to the older revision for the filesystem server", async () => {
    const older = await connect(scene.proxied(), "auto");
    assert.notEqual(older.getNegotiatedProtocolVersion(), REVISION);
    const read = (path) => older.callTool({ name: "read_text_file", arguments: { path } });
    assertRan(await read(scene.write("a.txt", "a")), "a");
    assertError(await read(scene.write("private/a.txt", "a")), /That folder is private/);
  });

  test("an older client is told which revision the server needs", async () => {
    await assert.rejects(scene.connect(ledger(), newClient()), /Unsupported protocol version/);
  });

  test("an asked call reports progress and runs once, and a denied one does not run", async () => {
    const reports = [];
    const waiting = call("append", "first-entry", { onprogress: (report) => reports.push(report) });
    await until("a report", () => reports.length > 0);
    assertRan(await call("count", "first-entry"), "0");
    await scene.approve("first-entry");
    assertRan(await waiting, "appended");

    assertError(await call("erase", ""), /The ledger only grows/);
    assertRan(await call("count", "first-entry"), "1");
  });

  test("a reviewer's edit is what runs", async () => {
    const waiting = call("append", "draft-entry");
    await scene.approve("draft-entry", "--edit", JSON.stringify({ text: "final-entry" }));
    assertRan(await waiting);
    assertRan(await call("count", "draft-entry"), "0");
    assertRan(await call("count", "final-entry"), "1");
  });

  test("a cancelled request never runs", async () => {
    const cancel = new AbortController();
    const waiting = call("append", "cancelled-entry", { signal: cancel.signal });
    await scene.asked("cancelled-entry");
    cancel.abort();
    await assert.rejects(waiting);
    await scene.withdrawn("cancelled-entry");
    assertRan(await call("count", "cancelled-entry"), "0");
  });

  test("guards read structured content that the text does not repeat", async () => {
    const masked = await call("echo", "To:\nada@example.com");
    assert.deepEqual(masked.structuredContent, { nested: [{ text: "To:\n[EMAIL]" }] });
    const rejected = await call("echo", "EMP-123456");
    assertError(rejected, /staff_id|no-staff-ids/);
    assert.doesNotMatch(JSON.stringify(rejected), /123456/);
  });

  test("input_required reaches the client, and the last round's result is guarded", async () => {
    assertRan(await call("confirm", "ada@example.com"), "[EMAIL]");
  });

  test("one approval covers both rounds of a call that needs input, and no later call", async () => {
    const waiting = call("append_if_confirmed", "two-rounds");
    await scene.approve("two-rounds");
    assertRan(await waiting, "appended");

    const again = call("append_if_confirmed", "two-rounds");
    await scene.refuse("two-rounds", "Once is enough.");
    assertError(await again, /Once is enough/);
    assertRan(await call("count", "two-rounds"), "1");
  });

  test("a client that has listed nothing has its call judged with the schema's defaults", async () => {
    const fresh = await connect(ledger());
    const post = (options) => fresh.callTool({ name: "post", arguments: { options } });
    assertError(await post({}), /Nothing is posted live/);
    assertRan(await post({ mode: "draft" }), JSON.stringify({ copies: 2, options: { mode: "draft" } }));
  });
});
