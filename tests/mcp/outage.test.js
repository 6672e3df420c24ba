import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { before, test } from "node:test";
import { assertError, assertRan, call, onEachRoute, Scene, until } from "./support.js";

function newScene(t) {
  const scene = new Scene();
  t.after(() => scene.close());
  return scene;
}

test("with no daemon the proxy refuses to start, and so does not start the server", async (t) => {
  const scene = newScene(t);
  const { command, args, env, cwd } = await scene.proxied({ server: ["touch", scene.path("started")] });
  const { status, stdout, stderr } = spawnSync(command, args, { env, cwd, encoding: "utf8", timeout: 60_000 });
  assert.ok(status > 0, `exit code ${status}`);
  assert.equal(stdout, "");
  assert.match(stderr, /gate\.sock/);
  assert.ok(!existsSync(scene.path("started")));
});

onEachRoute((scene) => {
  before(() => scene.startDaemon());

  test("while the daemon is down each call is an error, and calls run again once it is back", async () => {
    const client = await scene.connect(scene.proxied({ flags: ["--wait", "2s"] }));
    const path = scene.write("a.txt", "old");
    await scene.stopDaemon();

    assertError(await call(client, "read_text_file", { path }), /askfirst|daemon/);
    assertError(await call(client, "write_file", { path, content: "new" }), /askfirst|daemon/);
    assert.ok((await client.listTools()).tools.length > 0);

    await scene.startDaemon();
    await until("a call to run", async () => !(await call(client, "read_text_file", { path })).isError);
    assert.equal(scene.read("a.txt"), "old");
  });

  test("a call waits through the daemon's restart", async () => {
    const waiting = call(await scene.connect(), "write_file", { path: scene.path("b.txt"), content: "new" });
    await scene.asked("b.txt");
    await scene.stopDaemon();
    await scene.startDaemon();
    await scene.approve("b.txt");
    assertRan(await waiting);
    assert.equal(scene.read("b.txt"), "new");
  });
});

test("the proxy ends when its server does, and when its input does", { timeout: 60_000 }, async (t) => {
  const scene = newScene(t);
  await scene.startDaemon();
  const start = ({ command, args, env, cwd }) => {
    const proxy = spawn(command, args, { env, cwd, stdio: ["pipe", "ignore", "ignore"] });
    t.after(() => proxy.kill());
    return proxy;
  };
  const [failure] = await once(start(await scene.proxied({ server: ["false"] })), "exit");
  assert.ok(failure > 0, `exit code ${failure}`);

  const proxy = start(await scene.proxied());
  proxy.stdin.end();
  assert.deepEqual(await once(proxy, "exit"), [0, null]);
});
