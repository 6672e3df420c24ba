import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { after, before, test } from "node:test";
import { assertError, assertRan, call, filesystemServer, Scene } from "./support.js";

const scene = new Scene();
const PRIVATE = /That folder is private/;
let client;
let direct;

before(async () => {
  scene.write("private/diary.txt", "dear diary");
  scene.write("frozen/a.txt", "old");
  scene.write("open/deep/notes.txt", "notes");
  const links = {
    link: "private/diary.txt",
    chain: "link",
    folder: "private",
    deep: "open/deep",
    thawed: "frozen",
    dangling: "frozen/new.txt",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, scene.path(name));
  await scene.startDaemon();
  client = await scene.connect(scene.proxied({ flags: ["--wait", "1s"] }));
  direct = await scene.connect(scene.direct(filesystemServer(scene.files)));
});
after(() => scene.close());

const read = (reader, path) => call(reader, "read_text_file", { path });

const waysToTheDiary = {
  "its own path": scene.path("private/diary.txt"),
  "a link": scene.path("link"),
  "a link to a link": scene.path("chain"),
  "a link to its folder": scene.path("folder/diary.txt"),
  "a relative link": "link",
  "a link under ~": "~/link",
  "a link after a missing folder and ..": "missing/../link",
  "a link after another link and ..": "deep/../link",
};
for (const [way, path] of Object.entries(waysToTheDiary)) {
  test(`a denied file is denied through ${way}`, async () => {
    assertRan(await read(direct, path), "dear diary");
    assertError(await read(client, path), PRIVATE);
  });
}

test("a link to an allowed file is allowed", async () => {
  assertRan(await read(client, "deep/notes.txt"), "notes");
});

test("one denied link in a list denies the call", async () => {
  assertError(await call(client, "read_multiple_files", { paths: ["open/deep/notes.txt", "link"] }), PRIVATE);
});

test("a write through a link is denied, also to a file that does not exist yet", async () => {
  for (const path of ["thawed/a.txt", "thawed/new.txt", "dangling"]) {
    assertError(await call(client, "write_file", { path, content: "new" }), /That folder is frozen/);
  }
  assert.equal(scene.read("frozen/a.txt"), "old");
  assert.ok(!existsSync(scene.path("frozen/new.txt")));
});

test("a link that appears during the wait is followed before the call runs", async () => {
  const patient = await scene.connect();
  const waiting = call(patient, "write_file", { path: scene.path("later/b.txt"), content: "new" });
  await scene.asked("later/b.txt");
  symlinkSync("frozen", scene.path("later"));
  await scene.approveIfPending("later/b.txt");
  assertError(await waiting, /./);
  assert.ok(!existsSync(scene.path("frozen/b.txt")));
});

test("relative paths resolve against --workspace", async () => {
  const launch = { cwd: scene.folder, flags: ["--workspace", scene.files], server: filesystemServer("~") };
  const elsewhere = await scene.connect(scene.proxied(launch));
  assertError(await read(elsewhere, "link"), PRIVATE);
  assertRan(await read(elsewhere, "deep/notes.txt"), "notes");
});

test("by default, relative paths resolve against the folder in the server's command", async () => {
  assertError(await read(await scene.connect(scene.proxied({ cwd: scene.folder })), "link"), PRIVATE);
});
