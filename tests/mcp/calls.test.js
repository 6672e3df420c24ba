import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { assertError, assertRan, call, filesystemServer, newClient, onEachRoute, textOf, until } from "./support.js";

onEachRoute((scene) => {
  let client;
  let direct;

  before(async () => {
    await scene.startDaemon();
    client = await scene.connect(scene.proxied({ flags: ["--agent", "writer", "--session", "run-1"] }));
    direct = await scene.connect(scene.direct(filesystemServer(scene.files)));
  });

  // Each run adds one mark, so the file counts the runs.
  const addMark = (name) => ({ path: scene.path(name), edits: [{ oldText: "runs:", newText: "runs:|" }] });

  test("the handshake, the tool list, pings and protocol errors pass untouched", async () => {
    assert.deepEqual(client.getServerVersion(), direct.getServerVersion());
    assert.deepEqual(client.getServerCapabilities(), direct.getServerCapabilities());
    assert.deepEqual(await client.listTools(), await direct.listTools());
    assert.deepEqual(await client.ping(), {});
    await assert.rejects(client.listPrompts(), { code: -32601 });
  });

  test("the server's own request reaches the client, and the answer reaches the server", async () => {
    const rooted = newClient({ roots: {} });
    scene.write("root/a.txt", "");
    const root = scene.path("root");
    rooted.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(root).href }] }));
    await scene.connect(scene.proxied(), rooted);
    await until("the new root", async () => textOf(await call(rooted, "list_allowed_directories")).includes(root));
  });

  test("an allowed read gives the server's own result", async () => {
    const text = 'naïve "text"\n日本語 \u2028 😀\n'.repeat(10_000);
    const path = scene.write("notes.txt", text);
    const result = await call(client, "read_text_file", { path });
    assertRan(result, text);
    assert.deepEqual(result, await call(direct, "read_text_file", { path }));
  });

  test("a call with no arguments runs", async () => {
    assertRan(await call(client, "list_allowed_directories"), `Allowed directories:\n${scene.files}`);
  });

  test("an image and a tool's own error pass untouched", async () => {
    const image = { path: scene.write("dot.png", Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 255])) };
    assert.deepEqual(await call(client, "read_media_file", image), await call(direct, "read_media_file", image));
    const missing = { path: scene.path("missing.txt") };
    assert.deepEqual(await call(client, "read_text_file", missing), await call(direct, "read_text_file", missing));
  });

  test("calls in parallel each get their own result", async () => {
    const names = Array.from({ length: 40 }, (_, index) => `many/${index}`);
    const results = names.map((name) => call(client, "read_text_file", { path: scene.write(name, name) }));
    assert.deepEqual((await Promise.all(results)).map(textOf), names);
  });

  test("a denied write gives the reason and leaves the file", async () => {
    const path = scene.write("frozen/a.txt", "old");
    assertError(await call(client, "write_file", { path, content: "new" }), /That folder is frozen/);
    assert.equal(scene.read("frozen/a.txt"), "old");
  });

  test("an asked write waits while other requests flow, and one approval runs it once", async () => {
    const path = scene.write("asked.txt", "runs:");
    const waiting = call(client, "edit_file", addMark("asked.txt"));
    const { call: asked } = await scene.asked("asked.txt");
    assert.deepEqual([asked.server, asked.tool, asked.agent, asked.session], ["filesystem", "edit_file", "writer", "run-1"]);
    await client.ping();
    assertRan(await call(client, "read_text_file", { path }), "runs:");

    await scene.approve("asked.txt");
    assertRan(await waiting);
    assert.equal(scene.read("asked.txt"), "runs:|");

    const again = call(client, "edit_file", addMark("asked.txt"));
    await scene.refuse("asked.txt", "Once is enough.");
    assertError(await again, /Once is enough/);
    assert.equal(scene.read("asked.txt"), "runs:|");
  });

  test("one approval runs one of two identical calls", async () => {
    scene.write("twins.txt", "runs:");
    const twins = [1, 2].map(() => call(client, "edit_file", addMark("twins.txt")));
    await scene.approve("twins.txt");
    assertRan(await Promise.race(twins));
    await scene.refuse("twins.txt", "Not the second.");
    assert.equal((await Promise.all(twins)).filter((result) => result.isError).length, 1);
    assert.equal(scene.read("twins.txt"), "runs:|");
  });

  test("a waiting call reports rising progress, only if the client asks", async () => {
    const strays = [];
    client.onerror = (error) => strays.push(error);
    const reports = [];
    const quiet = call(client, "write_file", { path: scene.path("quiet.txt"), content: "" });
    const onprogress = ({ progress }) => reports.push(progress);
    const followed = call(client, "write_file", { path: scene.path("followed.txt"), content: "" }, { onprogress });
    await until("two reports", () => reports.length >= 2);
    assert.ok(reports[1] > reports[0], String(reports));

    await scene.approve("quiet.txt");
    await scene.approve("followed.txt");
    assertRan(await quiet);
    assertRan(await followed);
    assert.deepEqual(strays, []);
  });

  test("a reviewer's edit is what runs", async () => {
    const waiting = call(client, "write_file", { path: scene.path("edited.txt"), content: "the model's" });
    await scene.approve("edited.txt", "--edit", JSON.stringify({ content: "the reviewer's" }));
    assertRan(await waiting);
    assert.equal(scene.read("edited.txt"), "the reviewer's");
  });

  test("a rewrite is what runs", async () => {
    assertRan(await call(client, "read_file", { path: scene.write("long.txt", "one\ntwo\n") }), "one");
  });

  test("an external tool gives the reviewer's result", async () => {
    await client.listTools();
    const waiting = call(client, "get_file_info", { path: scene.path("external.txt") });
    await scene.approve("external.txt", "--result", JSON.stringify({ content: "size: 7" }));
    const result = await waiting;
    assertRan(result);
    assert.match(textOf(result), /size: 7/);
  });

  test("after --wait the model is told to try again, and the retry collects the approval", async () => {
    const hasty = await scene.connect(scene.proxied({ flags: ["--wait", "1s"] }));
    scene.write("late.txt", "runs:");
    const result = await call(hasty, "edit_file", addMark("late.txt"));
    assertError(result, /person has been asked/i);
    assertError(result, /again/);

    await scene.approve("late.txt");
    assertRan(await call(hasty, "read_text_file", { path: scene.path("late.txt") }), "runs:");
    assertRan(await call(hasty, "edit_file", addMark("late.txt")));
    assert.equal(scene.read("late.txt"), "runs:|");
  });

  test("a cancelled request gets no answer, never runs and can no longer be approved", async () => {
    const strays = [];
    client.onerror = (error) => strays.push(error);
    const cancel = new AbortController();
    const path = scene.path("cancelled.txt");
    const waiting = call(client, "write_file", { path, content: "" }, { signal: cancel.signal });
    const { id } = await scene.asked("cancelled.txt");
    cancel.abort();
    await assert.rejects(waiting);
    await scene.withdrawn("cancelled.txt");

    await assert.rejects(scene.run("approvals", "approve", id), /cancelled/);
    await client.ping();
    assert.ok(!existsSync(path));
    assert.deepEqual(strays, []);
  });

  test("a guard masks the text and the structured content", async () => {
    const result = await call(client, "read_text_file", { path: scene.write("to.txt", "To:\nada@example.com\nBye") });
    assertRan(result, "To:\n[EMAIL]\nBye");
    assert.deepEqual(result.structuredContent, { content: "To:\n[EMAIL]\nBye" });
  });

  test("a guard rejects the whole result", async () => {
    const result = await call(client, "read_text_file", { path: scene.write("staff.txt", "Badge EMP-123456") });
    assertError(result, /staff_id|no-staff-ids/);
    assert.doesNotMatch(JSON.stringify(result), /Badge|123456/);
  });
});
