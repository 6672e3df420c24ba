import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { fromJSON } from "@grpc/proto-loader";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { Denied, Gate, GateError } from "askfirst";
import contract from "./node_modules/askfirst/dist/contract.js";
import { GUARDS, POLICY, spy, start } from "./daemon.js";

/** Stands in for a newer or a broken daemon. */
async function fake(t, answers) {
  const [server, metadata] = [new grpc.Server(), []];
  const handler = (name) => (call, done) => {
    metadata.push(call.metadata.getMap());
    done(null, answers[name] ?? {});
  };
  const handlers = Object.fromEntries(["CheckToolCall", "CheckContent", "DescribePolicy"].map((name) => [name, handler(name)]));
  server.addService(fromJSON(contract)["askfirst.v1.GateService"], handlers);
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  t.after(() => server.forceShutdown());
  return { gate: new Gate({ address: `127.0.0.1:${port}` }), metadata };
}

test("an unknown verdict or duty, or unusable changed arguments, runs nothing", async (t) => {
  const changed = ["", "[]", "{", '{"n": 1e999}', '{"n": 9007199254740993.0}'];
  const body = spy();
  for (const answers of [
    { CheckToolCall: { verdict: 0 } },
    { CheckToolCall: { verdict: 99 } },
    { CheckToolCall: { verdict: 1 }, DescribePolicy: { duties: [99] } },
    ...changed.map((argumentsJson) => ({ CheckToolCall: { verdict: 4, argumentsJson } })),
  ]) {
    await assert.rejects((await fake(t, answers)).gate.guard(body)({}), GateError);
  }
  assert.deepEqual(body.calls, []);
  await assert.rejects((await fake(t, { CheckContent: { verdict: 5 } })).gate.guardText("output", "a"), GateError);
});

test("a mask that is not JSON withholds the result", async (t) => {
  const CheckContent = { verdict: "VERDICT_ALLOW_CHANGED", text: "[[CREDIT_CARD]]" };
  const { gate } = await fake(t, { CheckToolCall: { verdict: 1 }, DescribePolicy: { duties: ["DUTY_CHECK_RESULTS"] }, CheckContent });
  await assert.rejects(gate.guard(spy([4111111111111111]), { name: "read" })(), Denied);
});

test("the active span goes along as traceparent", async (t) => {
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const { gate, metadata } = await fake(t, { CheckToolCall: { verdict: 1 } });
  const span = { traceId: "ab".repeat(16), spanId: "cd".repeat(8), traceFlags: 1 };
  await context.with(trace.setSpanContext(context.active(), span), () => gate.checkToolCall({ tool: "read" }));
  await gate.checkToolCall({ tool: "read" });
  assert.deepEqual(metadata.map((sent) => sent.traceparent), [`00-${span.traceId}-${span.spanId}-01`, undefined]);
});

for (const unix of [false, true]) {
  test(`a program without OpenTelemetry uses the environment, skips the proxy and exits (unix: ${unix})`, async (t) => {
    const hash = createHash("sha256").update("agent-token").digest("hex");
    const daemon = await start(t, `${POLICY}\n[agents.tester]\ntoken_sha256 = "${hash}"\n`, { unix });
    await assert.rejects(daemon.gate({ token: "wrong" }).checkToolCall({ tool: "read" }), { code: "UNAUTHENTICATED" });

    let proxied = 0;
    const proxy = createServer((socket) => socket.destroy()).on("connection", () => proxied++);
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    t.after(() => proxy.close());
    const url = `http://127.0.0.1:${proxy.address().port}`;

    const filter = (path) => !/^node_modules\/(@opentelemetry|@ai-sdk|@types|ai7?|zod|\.bin)$/.test(path);
    cpSync("node_modules", `${daemon.folder}/node_modules`, { recursive: true, filter });
    const program = `import { Gate } from "askfirst";
      console.log(await new Gate({ agent: "tester" }).guard(function read() { return "ran"; })());`;
    const env = { ASKFIRST_ADDR: daemon.address, ASKFIRST_AGENT_TOKEN: "agent-token", http_proxy: url, https_proxy: url, grpc_proxy: url };
    const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], { cwd: daemon.folder, env });
    assert.deepEqual([stdout, proxied], ["ran\n", 0]);
  });
}

test("a bad address or token is refused at once", () => {
  for (const address of ["", "localhost", "http://localhost:1", "localhost:99999", "unix:", "https://localhost", "https://localhost:1/path"]) {
    assert.throws(() => new Gate({ address }), /must be HOST:PORT/);
  }
  assert.throws(() => new Gate({ token: "top\nsecret" }), (e) => e instanceof GateError && !e.message.includes("secret"));
});

test("a wait outlasts connectTimeoutMs through a crash, but not restartTimeoutMs", async (t) => {
  const daemon = await start(t);
  const body = spy();
  const patient = daemon.gate({ connectTimeoutMs: 200 }).guard(body, { name: "pay" })({});
  await daemon.asked();
  await daemon.stop("SIGKILL");
  await sleep(700);
  await daemon.start();
  const reviewer = daemon.review(() => true);
  await patient;
  await reviewer.stop();

  const hasty = assert.rejects(daemon.gate({ restartTimeoutMs: 300 }).guard(body, { name: "pay" })({}), { code: "UNAVAILABLE" });
  await daemon.asked();
  await daemon.stop("SIGKILL");
  await hasty;
  assert.equal(body.calls.length, 1);
});

test("a result that cannot be checked is withheld", async (t) => {
  const daemon = await start(t, GUARDS);
  const body = spy(() => daemon.stop().then(() => "a@example.com"));
  await assert.rejects(daemon.gate({ restartTimeoutMs: 300 }).guard(body, { name: "read" })(), { code: "UNAVAILABLE" });
  assert.equal(body.calls.length, 1);
});
