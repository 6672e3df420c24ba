// Many clients share one proxy over HTTP.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { text as readText } from "node:stream/consumers";
import { before, test } from "node:test";
import { assertError, assertRan, beside, call, LISTEN, latch, NEW, OLD, onEachRoute, REVISION, textOf, until } from "./support.js";

const SERVER_TOKEN = "plum-orchard-lantern";
const AGENT_TOKEN = "treasurers-own-token";
const policyWith = (token) => `${readFileSync(beside("policy.toml"), "utf8")}
[approval]
in_host = true

[agents.treasurer]
token_sha256 = "${createHash("sha256").update(token).digest("hex")}"
`;

const named = (agent, user, session) => ({ "Askfirst-Agent": agent, "Askfirst-User": user, "Askfirst-Session": session });
const namesOf = ({ call }) => [call.agent, call.user, call.session];
const TREASURER = { "Askfirst-Agent": "treasurer", Authorization: `Bearer ${AGENT_TOKEN}` };
const CLIENT_INFO = { name: "test", version: "1.0.0" };
const INITIALIZE = { jsonrpc: "2.0", id: 0, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: CLIENT_INFO } };
const META = { "io.modelcontextprotocol/protocolVersion": REVISION, "io.modelcontextprotocol/clientCapabilities": {} };

function toolCall(era, id, name, text) {
  return { jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: { text }, _meta: era === NEW ? META : {} } };
}

/** Sends what no SDK would. The promise has the open `request`. */
function send(url, body, headers = {}, method = "POST") {
  const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const outgoing = request(url, { method, headers: { ...usual, ...headers }, agent: false }).on("error", () => {});
  outgoing.end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  const answer = once(outgoing, "response").then(async ([response]) => ({
    status: response.statusCode,
    headers: response.headers,
    body: await readText(response),
  }));
  answer.catch(() => {});
  return Object.assign(answer, { request: outgoing });
}

async function assertRefused(answer, status, reason) {
  const { status: actual, body } = await answer;
  assert.equal(actual, status, body);
  assert.match(JSON.parse(body).error.message, reason);
}

/** Gives the headers for a client's later requests. */
async function begin(era, url, headers = {}) {
  if (era === NEW) return headers;
  const session = { ...headers, "mcp-session-id": (await send(url, INITIALIZE, headers)).headers["mcp-session-id"] };
  assert.equal((await send(url, { jsonrpc: "2.0", method: "notifications/initialized" }, session)).status, 202);
  return session;
}

function declare(scene, era) {
  const entries = [];
  let remote;
  let url;

  const listen = (...flags) => scene.proxied({ name: "ledger", remote, flags, env: { ASKFIRST_MCP_TOKEN: SERVER_TOKEN } });
  const connect = (headers, at = url) => scene.connect({ url: at, headers }, era.client());
  const runs = (text) => entries.filter((entry) => entry === text).length;

  before(async () => {
    await scene.startDaemon(scene.write("policy.toml", policyWith(AGENT_TOKEN)));
    remote = await scene.serve(era.handler(entries));
    ({ url } = await listen("--allow-host", "ledger.test"));
  });

  test("clients that use the same request ids at once are each judged and answered as themselves", async () => {
    const names = Array.from({ length: 6 }, (_, index) => [`agent-${index}`, `user-${index}`, `session-${index}`]);
    const clients = await Promise.all(names.map((own) => connect(named(...own))));
    const texts = clients.map((_, index) => `<crowd ${index}>`);
    const waiting = clients.map((client, index) => call(client, "append", { text: texts[index] }));
    await until("all requests", async () => (await scene.pending("<crowd")).length === clients.length);
    const echoes = await Promise.all(clients.map((client, index) => call(client, "echo", { text: `echo ${index}` })));
    assert.deepEqual(echoes.map((echo) => echo.structuredContent.nested[0].text), clients.map((_, index) => `echo ${index}`));
    assert.equal(new Set(remote.received("tools/call", "echo ").map(({ message }) => message.id)).size, 1);

    for (const [index, text] of texts.entries()) {
      assert.deepEqual(namesOf(await scene.asked(text)), names[index]);
      await (index % 2 ? scene.refuse(text, `No to ${index}.`) : scene.approve(text));
    }
    for (const [index, result] of (await Promise.all(waiting)).entries()) {
      assert.match(textOf(result), index % 2 ? new RegExp(`No to ${index}\\.`) : /^appended$/);
      assert.equal(runs(texts[index]), 1 - (index % 2));
    }
  });

  test("one client's yes does not run the same call of another agent, user or session", async () => {
    const names = [["a", "u", "s"], ["other", "u", "s"], ["a", "other", "s"], ["a", "u", "other"]];
    const waiting = names.map(async (own) => call(await connect(named(...own)), "append", { text: "<same>" }));
    await until("all requests", async () => (await scene.pending("<same>")).length === names.length);
    for (const asked of await scene.pending("<same>")) {
      await scene.run("approvals", namesOf(asked).includes("other") ? "deny" : "approve", asked.id);
    }
    assert.deepEqual((await Promise.all(waiting)).map((result) => Boolean(result.isError)), [false, true, true, true]);
    assert.equal(runs("<same>"), 1);
  });

  test("a client that comes back under its session's name collects the yes", async () => {
    const hasty = await listen("--wait", "0s");
    const attempt = async () => call(await connect({ "Askfirst-Session": "lasting" }, hasty.url), "append", { text: "<later>" });
    assertError(await attempt(), /has been asked/);
    await scene.approve("<later>");
    assertRan(await attempt());
    assertError(await attempt(), /has been asked/);
    assert.equal(runs("<later>"), 1);
  });

  test(`clients that name no session ${era === OLD ? "each have their own" : "share the proxy's"}`, async () => {
    const texts = ["<nameless 1>", "<nameless 2>"];
    for (const text of texts) assertRan(await call(await connect(), "count", { text }));
    const [first, second] = texts.map((text) => scene.audited("decision", text)[0].call);
    assert.deepEqual([first.agent, second.agent], ["mcp", "mcp"]);
    assert.equal(first.session === second.session, era === NEW);
  });

  test("flags fix the names, and a client that sends others is refused", async () => {
    const fixed = await listen("--agent", "clerk", "--user", "ada", "--session", "run-1");
    for (const headers of [{}, named("clerk", "ada", "run-1")]) {
      assertRan(await call(await connect(headers, fixed.url), "count", { text: "<fixed>" }));
    }
    assert.deepEqual(scene.audited("decision", "<fixed>").map(namesOf), Array(2).fill(["clerk", "ada", "run-1"]));
    for (const kind of ["agent", "user", "session"]) {
      await assertRefused(send(fixed.url, INITIALIZE, { [`askfirst-${kind}`]: "other" }), 403, new RegExp(`--${kind}`));
    }
  });

  test("an agent's token goes to the daemon, and none of a client's headers to the server", async () => {
    const before = remote.requests.length;
    await assertRefused(send(url, INITIALIZE, { "Askfirst-Agent": "treasurer" }), 401, /token/);
    await assertRefused(send(url, INITIALIZE, { ...TREASURER, Authorization: "Bearer wrong" }), 401, /token/);
    assert.deepEqual(remote.requests.slice(before).filter(({ method }) => method === "POST"), []);

    const client = await connect({ ...TREASURER, Cookie: "clients=own", "X-Extra": "clients-own" });
    assertRan(await call(client, "count", { text: "<treasurer>" }));
    assert.equal(scene.audited("decision", "<treasurer>")[0].call.agent, "treasurer");
    for (const { headers } of remote.requests) {
      assert.equal(headers.authorization, `Bearer ${SERVER_TOKEN}`);
      assert.doesNotMatch(JSON.stringify(headers), /treasurer|clients|"askfirst-/);
    }
    assert.doesNotMatch(scene.log + scene.auditLog(), new RegExp(`${AGENT_TOKEN}|${SERVER_TOKEN}`));
  });

  test("a client that disconnects has its waiting call withdrawn, and no other's", async () => {
    const [leaving, staying] = await Promise.all(
      ["<leaves>", "<stays>"].map(async (text) => ({ answer: send(url, toolCall(era, 1, "append", text), await begin(era, url)) })),
    );
    await scene.asked("<leaves>");
    await scene.asked("<stays>");
    leaving.answer.request.destroy();
    await scene.withdrawn("<leaves>");
    await scene.approve("<stays>");
    assert.match((await staying.answer).body, /appended/);
    assert.deepEqual(remote.received("tools/call", "<leaves>"), []);
  });

  test("a batch is taken apart, and each of its calls is judged", async () => {
    const batch = [toolCall(era, 1, "erase", "<batch>"), toolCall(era, 2, "count", "<batch>")];
    const { body } = await send(url, batch, await begin(era, url));
    const answers = [...body.matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data)).sort((a, b) => a.id - b.id);
    assertError(answers[0].result, /The ledger only grows/);
    assertRan(answers[1].result, "0");
    assert.equal(remote.received("tools/call", "<batch>").length, 1);
  });

  test("a batch that repeats an id is refused, and leaves no call behind", async () => {
    const batch = [toolCall(era, 1, "append", "<twice 1>"), toolCall(era, 1, "append", "<twice 2>")];
    await assertRefused(send(url, batch, await begin(era, url)), 400, /id/);
    assert.deepEqual(await scene.pending("<twice"), []);
  });

  test("at SIGTERM, waiting calls are withdrawn and the proxy exits", async () => {
    const { url, program } = await listen();
    const client = await connect({}, url);
    const waiting = call(client, "append", { text: "<stopped>" }, { timeout: 20_000 }).then(textOf, String);
    await scene.asked("<stopped>");
    program.kill();
    assert.deepEqual(await once(program, "exit"), [0, null]);
    assert.deepEqual(await scene.pending("<stopped>"), []);
    assert.match(await waiting, /withdrawn/);
    assert.equal(runs("<stopped>"), 0);
  });

  test("at SIGTERM, a call that is running still gets its answer", async () => {
    const [started, finish] = [latch(), latch()];
    const onAudit = () => {
      started.resolve();
      return finish;
    };
    const { url, program } = await scene.proxied({ name: "ledger", remote: await scene.serve(era.handler([], onAudit)) });
    const client = await connect({}, url);
    const running = call(client, "audit", { text: "<running>" }, { timeout: 20_000, onprogress() {} }).then(textOf, String);
    const waiting = call(client, "append", { text: "<beside>" }, { timeout: 20_000 }).catch(() => {});
    await started;
    await scene.asked("<beside>");
    program.kill();
    await waiting;
    finish.resolve();
    assert.equal(await running, "<running>");
  });

  if (era === NEW) {
    test("a client cannot pose as a hook whose user has said yes", async () => {
      const { command, args, env } = scene.program("hook", "claude-code");
      const event = { hook_event_name: "PreToolUse", session_id: "s", cwd: scene.files, permission_mode: "default", tool_use_id: "t1" };
      const input = JSON.stringify({ ...event, tool_name: "mcp__ledger__append", tool_input: { text: "<posed>" } });
      assert.match(spawnSync(command, args, { env, input, encoding: "utf8", timeout: 60_000 }).stdout, /"permissionDecision":"ask"/);
      const client = await connect({}, (await listen("--wait", "0s")).url);
      const params = { name: "append", arguments: { text: "<posed>" }, _meta: { "claudecode/toolUseId": "t1" } };
      assertError(await client.callTool(params), /has been asked/);
      assert.equal(runs("<posed>"), 0);
    });

    test("the server's headers come from the call that was judged, not from the client's", async () => {
      const lies = { "Mcp-Method": "tools/call", "Mcp-Name": "erase", "Mcp-Param-Book": "other" };
      await send(url, toolCall(era, 1, "count", "<lie>"), lies);
      const [{ headers }] = remote.received("tools/call", "<lie>");
      assert.deepEqual([headers["mcp-name"], headers["mcp-param-book"]], ["count", undefined]);
    });

    test("a call that is paused for input goes on only for its own client, and once", async () => {
      const first = toolCall(era, 1, "append_if_confirmed", "<paused>");
      first.params._meta = { ...META, "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } } };
      const inputResponses = { sure: { action: "accept", content: { sure: true } } };
      const next = { ...first, id: 2, params: { ...first.params, inputResponses } };
      const paused = send(url, first, named("a", "u", "own"));
      await scene.approve("<paused>");
      assert.match((await paused).body, /input_required/);

      for (const [session, isCovered] of [["other", false], ["own", true], ["own", false]]) {
        const answer = send(url, next, named("a", "u", session));
        if (!isCovered) await scene.refuse("<paused>", "Not covered.");
        assert.match((await answer).body, isCovered ? /appended/ : /Not covered/);
      }
      assert.equal(runs("<paused>"), 1);
    });

    test("what a web page could send is refused", async () => {
      const message = toolCall(era, 1, "count", "<page>");
      await assertRefused(send(url, message, { origin: new URL(url).origin }), 403, /Origin/);
      await assertRefused(send(url, message, { origin: "null" }), 403, /Origin/);
      await assertRefused(send(url, message, { host: "other.test" }), 403, /--allow-host/);
      for (const type of ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]) {
        await assertRefused(send(url, message, { "content-type": type }), 415, /application\/json/);
      }
      assert.deepEqual(remote.received("tools/call", "<page>"), []);
      for (const host of ["ledger.test:8080", "localhost"]) assert.equal((await send(url, message, { host })).status, 200);
    });

    test("a request that is malformed or too large is refused", async () => {
      const message = JSON.stringify(toolCall(era, 1, "count", "<malformed>"));
      for (const body of ["", "{", "[]", "7", "{}", message.replace('"name"', '"name":"erase","name"')]) {
        await assertRefused(send(url, body), 400, /askfirst/);
      }
      await assertRefused(send(url, message.padEnd((64 << 20) + 1)), 413, /64 MiB/);
      await assertRefused(send(url, message, { "Askfirst-User": "u".repeat(257) }), 400, /256 bytes/);
      await assertRefused(send(url, message, { "Askfirst-User": ["one", "two"] }), 403, /twice/);
      await assertRefused(send(url, undefined, {}, "GET"), 405, /POST/);
      await assertRefused(send(`${url}/other`, message), 404, /\/mcp/);
      assert.deepEqual(remote.received("tools/call", "<malformed>"), []);
    });
  }

  if (era === OLD) {
    test("a session serves only the names and the token that started it, and the server's own id stays unknown", async () => {
      const own = await begin(era, url, TREASURER);
      assert.ok(!remote.handler.sessions.has(own["mcp-session-id"]));
      const message = toolCall(era, 1, "count", "<borrowed>");
      const { Authorization, ...withNoToken } = own;
      for (const headers of [withNoToken, { ...own, "Askfirst-User": "other" }, { "mcp-session-id": own["mcp-session-id"] }]) {
        await assertRefused(send(url, message, headers), 404, /session/);
        for (const method of ["GET", "DELETE"]) await assertRefused(send(url, undefined, headers, method), 404, /session/);
      }
      assert.match((await send(url, message, own)).body, /"text":"0"/);
      assert.equal(remote.received("tools/call", "<borrowed>").length, 1);
    });

    test("ending a session withdraws its waiting call", async () => {
      const own = await begin(era, url);
      const waiting = send(url, toolCall(era, 1, "append", "<ended>"), own);
      await scene.asked("<ended>");
      await assertRefused(send(url, toolCall(era, 1, "count", ""), own), 400, /still open/);
      assert.equal((await send(url, undefined, own, "DELETE")).status, 200);
      assert.match((await waiting).body, /withdrawn/);
      assert.deepEqual(await scene.pending("<ended>"), []);
      await assertRefused(send(url, toolCall(era, 2, "count", ""), own), 404, /initialize again/);
    });

    test("each client gets only its own session's questions", async () => {
      const clients = await Promise.all([0, 1, 2].map(() => connect()));
      for (const [index, client] of clients.entries()) {
        client.fallbackRequestHandler = async ({ params }) => ({ action: "accept", content: { name: `${index} saw ${params.message}` } });
      }
      const results = await Promise.all(clients.map((client, index) => call(client, "confirm", { text: `${index}` })));
      assert.deepEqual(results.map(textOf), ["0: 0 saw 0", "1: 1 saw 1", "2: 2 saw 2"]);
    });

    test("what the server says before the client listens is kept for it", { timeout: 30_000 }, async (t) => {
      const own = await begin(era, url);
      const { server, listening } = [...remote.handler.sessions.values()].at(-1);
      await listening;
      server.server.ping().catch(() => {});
      // This gives the ping time to reach the proxy first. The client must get it in either order.
      await scene.run("admin", "status");
      const news = request(url, { headers: { ...own, accept: "text/event-stream" } }).on("error", () => {}).end();
      t.after(() => news.destroy());
      const [response] = await once(news, "response");
      const [chunk] = await once(response.on("error", () => {}), "data");
      assert.match(String(chunk), /"method":"ping"/);
    });
  }

  test("once its token is replaced, nothing more of a client reaches the server", async () => {
    const client = await connect(TREASURER);
    scene.write("policy.toml", policyWith("a-newer-token"));
    await until("the reload", async () => (await send(url, toolCall(NEW, 1, "erase", ""), TREASURER)).status === 401);
    const before = remote.received("tools/list").length;
    await assert.rejects(client.listTools(), /token/);
    assert.equal(remote.received("tools/list").length, before);
  });
}

for (const era of [OLD, NEW]) onEachRoute((scene) => declare(scene, era), [LISTEN], `${era.name}, `);
