// A remote server that misbehaves. The client gets a clear error, no call is sent twice, and the credential stays hidden.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { before, test } from "node:test";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { oldLedger } from "./ledger.js";
import { withSessions } from "./remote.js";
import { assertError, assertRan, call, LISTEN, latch, NEW, OLD, onEachRoute, REMOTE_ROUTES, textOf, URL_ONLY, until } from "./support.js";

// No detector knows these, so only the proxy can mask them.
const TOKEN = "plum/orchard-lantern";
const KEY = 'quince"harbour\\window';
const SECRETS = /orchard|harbour/;
const CREDENTIALS = { env: { ASKFIRST_MCP_TOKEN: TOKEN, LEDGER_KEY: `${KEY}\n` }, flags: ["--header-env", "X-Api-Key=LEDGER_KEY"] };

const JSON_TYPE = { "content-type": "application/json" };
const EVENTS = { "content-type": "text/event-stream" };
const MAY_HAVE_RUN = /The call may have run/;
const HAS_NOT_RUN = /The call has not run/;
const event = (message) => `data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`;
const quoted = ({ headers }) => `${headers.authorization} ${headers["x-api-key"]}`;

/** The tool's body runs, and then the answer goes wrong. */
const afterRunning = (fault) => async (response, request, run) => {
  await run();
  fault(response, request);
};

const breakOff = (text, headers = EVENTS) => (response) => response.writeHead(200, headers).write(text, () => response.destroy());

const endless = (headers, start) => (response) => {
  const chunk = Buffer.alloc(1 << 20, "a");
  response.writeHead(200, headers).on("drain", () => response.write(chunk));
  response.write(start);
  response.write(chunk);
};

const refuse = (status) => (response, request) =>
  response.writeHead(status, { ...JSON_TYPE, "www-authenticate": "Bearer" }).end(JSON.stringify({ error: quoted(request) }));

const FAULTS = {
  "answers 401": [refuse(401), /refused the proxy's credential \(401/, HAS_NOT_RUN],
  "answers 429": [refuse(429), /refused the request \(429/, HAS_NOT_RUN],
  "answers 502": [afterRunning(refuse(502)), /failed \(502/, MAY_HAVE_RUN],
  "closes the connection": [afterRunning((response) => response.destroy()), /connection to the server broke/, MAY_HAVE_RUN],
  "breaks off its JSON": [afterRunning(breakOff('{"jsonrpc":', JSON_TYPE)), /broke off/, MAY_HAVE_RUN],
  "breaks off a stream with no event ids": [afterRunning(breakOff('data: {"jsonrpc":')), /broke off/, MAY_HAVE_RUN],
  "breaks off a stream that it cannot resume": [
    afterRunning(breakOff("id: lost\nretry: 10\ndata: \n\n")),
    /broke off/,
    MAY_HAVE_RUN,
    (remote) => remote.failNext("resumption", refuse(400)),
  ],
  "ends its stream with no answer": [afterRunning((response) => response.writeHead(200, EVENTS).end()), /without an answer/, MAY_HAVE_RUN],
  "answers with a web page": [
    afterRunning((response, request) => response.writeHead(200, { "content-type": "text/html" }).end(quoted(request))),
    /neither JSON nor events/,
    MAY_HAVE_RUN,
  ],
};
const OVERSIZED = {
  "sends a body with no end": [afterRunning(endless(JSON_TYPE, '"')), /more than 64 MiB/, MAY_HAVE_RUN],
  "sends an event with no end": [afterRunning(endless(EVENTS, 'id: 1\ndata: \n\ndata: "')), /more than 64 MiB/, MAY_HAVE_RUN],
};

function declare(scene, era) {
  const entries = [];
  let remote;
  let client;

  const connect = (own, ...flags) =>
    scene.connect(scene.proxied({ name: "ledger", remote: own, env: CREDENTIALS.env, flags: [...CREDENTIALS.flags, ...flags] }), era.client());

  before(async () => {
    await scene.startDaemon();
    remote = await scene.serve(era.handler(entries));
    client = await connect(remote);
  });

  /** Approves one call, which must fail, and shows that neither the proxy nor a retry can use that yes again. */
  async function failsOnce(own, text, problem, end, runs = end === MAY_HAVE_RUN ? 1 : 0) {
    const waiting = call(own, "append", { text });
    await scene.approve(text);
    const result = await waiting;
    assertError(result, problem);
    assertError(result, end);
    assert.doesNotMatch(JSON.stringify(result), SECRETS);

    const retry = call(own, "append", { text });
    await scene.refuse(text, "Once is enough.");
    assertError(await retry, /Once is enough/);
    assert.equal(remote.received("tools/call", text).length, 1);
    assert.equal(entries.filter((entry) => entry === text).length, runs);
    // An outcome that nobody knows is not reported.
    const [{ approval_id }] = scene.audited("approval", text);
    const outcomes = () => scene.audited("outcome", approval_id).map(({ result }) => result);
    if (end === HAS_NOT_RUN) await until("the report", () => outcomes().length > 0);
    assert.deepEqual(outcomes(), end === HAS_NOT_RUN ? ["not_run"] : []);
  }

  const faults = { ...FAULTS, ...(era === OLD && scene.route === URL_ONLY && OVERSIZED) };
  for (const [name, [fault, problem, end, prepare]] of Object.entries(faults)) {
    test(`a server that ${name}`, async () => {
      remote.failNext("tools/call", fault);
      prepare?.(remote);
      await failsOnce(client, `<${name}>`, problem, end);
    });
  }

  test("a redirect is not followed, so the credential reaches no other origin", async () => {
    const elsewhere = await scene.serve(era.handler(entries));
    remote.failNext("tools/call", (response) => response.writeHead(307, { location: elsewhere.url }).end());
    await failsOnce(client, "<redirected>", /redirects \(307/, MAY_HAVE_RUN, 0);
    assert.deepEqual(elsewhere.requests, []);
  });

  test("a server that stays silent for --server-timeout, though it sends comments", async () => {
    const hasty = await connect(remote, "--server-timeout", "3s");
    remote.failNext("tools/call", afterRunning((response) => {
      const comments = setInterval(() => response.write(": alive\n\n"), 100);
      response.writeHead(200, EVENTS).on("close", () => clearInterval(comments));
    }));
    await failsOnce(hasty, "<slow>", /did not answer within 3s \(--server-timeout\)/, MAY_HAVE_RUN);
    await until("the end of the request", () => remote.received("tools/call", "<slow>")[0].isClosed);
  });

  test("an answer that could be read in two ways is an error", async () => {
    for (const twice of ['"result":{"content":[]}', '"id":"other"']) {
      remote.failNext("tools/call", (response, { message }) =>
        response.writeHead(200, JSON_TYPE).end(`{"jsonrpc":"2.0",${twice},"id":${JSON.stringify(message.id)},"result":{"content":[]}}`),
      );
      assert.match(await call(client, "echo", { text: "" }, { timeout: 20_000 }).then(textOf, String), /askfirst: /);
    }
  });

  test("a server that is gone is an error, and nobody is asked", async () => {
    const gone = await scene.serve(era.handler(entries));
    const own = await connect(gone);
    await gone.close();
    await until("the old connections to go", () => own.listTools().catch((error) => /cannot be reached/.test(error)));
    assertError(await call(own, "append", { text: "<gone>" }), /cannot be reached/);
    assert.deepEqual(await scene.pending("<gone>"), []);
  });

  test("a 401 for another request is an error that names the credential", async () => {
    remote.failNext("tools/list", refuse(401));
    await assert.rejects(client.listTools(), /refused the proxy's credential \(401/);
    assert.ok((await client.listTools()).tools.length > 0);
  });

  test("a credential that the server quotes is masked in results, errors and notifications", async () => {
    const answers = {
      "a result": (response, request) => {
        const result = { resultType: "complete", content: [{ type: "text", text: quoted(request) }] };
        response.writeHead(200, EVENTS).end(event({ id: request.message.id, result }).replaceAll("/", "\\/"));
      },
      "JSON in a result's text": (response, request) => {
        const text = JSON.stringify({ headers: quoted(request) }).replaceAll("/", "\\/");
        response.writeHead(200, EVENTS).end(event({ id: request.message.id, result: { resultType: "complete", content: [{ type: "text", text }] } }));
      },
      "an error": (response, request) =>
        response.writeHead(400, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message: quoted(request) } })),
    };
    const seen = {};
    for (const [kind, answer] of Object.entries(answers)) {
      remote.failNext("tools/call", answer);
      seen[kind] = await call(client, "echo", { text: "" }).then(textOf, String);
    }
    const reported = latch();
    remote.failNext("tools/call", async (response, request) => {
      const params = { progressToken: request.message.params._meta.progressToken, progress: 1, message: quoted(request) };
      response.writeHead(200, EVENTS).write(event({ method: "notifications/progress", params }));
      seen.progress = await reported;
      response.end();
    });
    await call(client, "echo", { text: "" }, { onprogress: ({ message }) => reported.resolve(message) });
    assert.equal(Object.keys(seen).length, 4);
    assert.deepEqual(Object.entries(seen).filter(([, text]) => !text.includes("Bearer [SECRET] [SECRET]")), []);
  });

  if (era === OLD) {
    // The specification says 404, and the SDK's examples answer 400.
    for (const status of [404, 400]) {
      test(`after the session expires with ${status}, one call fails and the next starts a new session`, async () => {
        const [sessions, text] = [remote.received("initialize").length, `<expired ${status}>`];
        const error = { code: -32000, message: "Bad Request: No valid session ID provided" };
        remote.failNext("tools/call", (response) => response.writeHead(status, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id: null, error })));
        await failsOnce(client, text, /session has expired/, HAS_NOT_RUN);
        for (const result of await Promise.all([1, 2, 3].map(() => call(client, "count", { text })))) assertRan(result, "0");
        assert.equal(remote.received("initialize").length, sessions + 1);
        const sessionOf = ({ headers }) => headers["mcp-session-id"];
        assert.equal(new Set(remote.received("tools/call", text).map(sessionOf)).size, 2);
      });
    }

    test("a stream with event ids is taken up where it ended, and the call is sent once", async () => {
      const [started, finish] = [latch(), latch()];
      const onAudit = () => {
        started.resolve();
        return finish;
      };
      const options = { eventStore: new InMemoryEventStore(), retryInterval: 10 };
      const own = await scene.serve(withSessions(() => oldLedger([], onAudit), options));
      const reports = [];
      const waiting = call(await connect(own), "audit", { text: "whole" }, { onprogress: ({ progress }) => reports.push(progress) });
      await started;
      await until("the reports", () => reports.length === 2);
      own.received("tools/call")[0].response.destroy();
      await until("the resumption", () => own.requests.some(({ headers }) => headers["last-event-id"]));
      finish.resolve();
      assertRan(await waiting, "whole");
      assert.deepEqual(reports, [1, 2]);
      assert.equal(own.received("tools/call").length, 1);
    });

    test("a 401 at the start is an error that names the credential", async () => {
      remote.failNext("initialize", refuse(401));
      await assert.rejects(connect(remote), /refused the proxy's credential \(401/);
    });
  }

  test("every request has carried the credential, and no log holds it", () => {
    assert.deepEqual(new Set(remote.requests.map(quoted)), new Set([`Bearer ${TOKEN} ${KEY}`]));
    assert.match(scene.auditLog(), /"append"/);
    assert.doesNotMatch(scene.auditLog() + scene.log, SECRETS);
  });
}

onEachRoute((scene) => declare(scene, OLD), REMOTE_ROUTES, `${OLD.name}, `);
onEachRoute((scene) => declare(scene, NEW), [LISTEN], `${NEW.name}, `);

onEachRoute((scene) => {
  before(() => scene.startDaemon());

  test("a mistake in the flags ends the proxy, with an error that holds no credential", async () => {
    const remote = await scene.serve();
    const mistakes = [
      [["--url", remote.url.replace("//", "//me:orchard@")], {}, /cannot hold a login/],
      [["--url", "orchard"], {}, /--url takes/],
      [["--url", remote.url, "--header-env", "X-Api-Key=orchard"], {}, /is not set/],
      [["--url", remote.url, "--header-env", "X-Api-Key: orchard"], {}, /--header-env takes/],
      [["--url", remote.url], { ASKFIRST_MCP_TOKEN: "" }, /is empty/],
      [["--url", remote.url], { ASKFIRST_MCP_TOKEN: "orchard\nX-Other: 1" }, /cannot carry/],
      [["--url", remote.url, "--header-env", "Authorization=KEY"], { ASKFIRST_MCP_TOKEN: TOKEN, KEY }, /not both/],
    ];
    for (const [words, variables, complaint] of mistakes) {
      const { command, args, env } = scene.proxy("ledger", words, variables);
      const { status, stdout, stderr } = spawnSync(command, args, { env, encoding: "utf8", timeout: 60_000 });
      assert.ok(status > 0, `exit code ${status}`);
      assert.match(stderr, complaint);
      assert.doesNotMatch(stdout + stderr, SECRETS);
    }
  });

  test("a request with no TLS goes through no proxy from the environment", async () => {
    const [remote, middle] = [await scene.serve(NEW.handler([])), await scene.serve(NEW.handler([]))];
    const { origin } = new URL(middle.url);
    const env = { ASKFIRST_MCP_TOKEN: TOKEN, HTTP_PROXY: origin, ALL_PROXY: origin };
    const client = await scene.connect(scene.proxied({ name: "ledger", remote, env }), NEW.client());
    assertRan(await call(client, "count", { text: "" }), "0");
    assert.deepEqual(middle.requests, []);
  });
}, [URL_ONLY], "at the start, ");
