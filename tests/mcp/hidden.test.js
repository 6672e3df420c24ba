import assert from "node:assert/strict";
import { before, test } from "node:test";
import { assertError, assertRan, beside, COMMAND, call, LISTEN, NEW, OLD, onEachRoute, toolNames, until } from "./support.js";

const POLICY = `
[tools]
"ledger/*" = "low"

[agents.intern]
blocked_tools = ["ledger/append"]

[[rule]]
id = "always"
effect = "deny"
tools = ["ledger/erase"]
reason = "The ledger only grows."

[[rule]]
id = "for-some-arguments"
effect = "deny"
tools = ["ledger/echo"]
args.text = { equals = "forbidden" }

[[rule]]
id = "for-some-users"
effect = "deny"
tools = ["ledger/count"]
users = ["guest"]

[[rule]]
id = "with-an-exception"
effect = "deny"
tools = ["ledger/audit"]
unless = { args.text = { equals = "permitted" } }

[[rule]]
id = "on-trial"
effect = "deny"
tools = ["ledger/confirm"]
shadow = true
`;
const ALL = ["append", "count", "echo", "erase", "confirm", "audit"];
const without = (...names) => ALL.filter((name) => !names.includes(name)).sort();

function declare(scene, era) {
  const server = [process.execPath, beside("ledger-server.js")];
  const listed = async (client) => (await toolNames(client)).filter((name) => ALL.includes(name)).sort();
  let remote;
  let client;

  const connect = (...flags) => scene.connect(scene.proxied({ name: "ledger", server, remote, flags }), era.client());

  before(async () => {
    await scene.startDaemon(scene.write("policy.toml", POLICY));
    if (scene.route !== COMMAND) remote = await scene.serve(era.handler([]));
    client = await connect("--user", "guest");
  });

  test("only the tool that is always denied is hidden, and a call of it still gets the reason", async () => {
    assert.deepEqual(await listed(client), without("erase"));
    assertError(await call(client, "erase", { text: "" }), /The ledger only grows/);
    assertError(await call(client, "echo", { text: "forbidden" }), /denied/);
    assertError(await call(client, "count", { text: "" }), /denied/);
    assertRan(await call(client, "audit", { text: "permitted" }));
  });

  test("an agent's blocked tool is hidden from that agent alone", async () => {
    if (scene.route !== LISTEN) return assert.deepEqual(await listed(await connect("--agent", "intern")), without("erase", "append"));
    const { url } = await scene.proxied({ name: "ledger", remote });
    const as = (agent) => scene.connect({ url, headers: { "Askfirst-Agent": agent } }, era.client());
    assert.deepEqual(await listed(await as("intern")), without("erase", "append"));
    assert.deepEqual(await listed(await as("clerk")), without("erase"));
  });

  test("a freeze hides nothing more", async (t) => {
    await scene.run("admin", "freeze", "--agent", "mcp");
    t.after(() => scene.run("admin", "thaw", "--agent", "mcp"));
    assertError(await call(client, "echo", { text: "" }), /denied/);
    assert.deepEqual(await listed(client), without("erase"));
  });

  test("after a reload into shadow mode, nothing is hidden", async () => {
    scene.write("policy.toml", `mode = "shadow"\n${POLICY}`);
    await until("the reload", async () => !(await call(client, "echo", { text: "forbidden" })).isError);
    assert.deepEqual(await listed(client), without());
  });
}

onEachRoute((scene) => declare(scene, NEW));
onEachRoute((scene) => declare(scene, OLD), [LISTEN], `${OLD.name}, `);
