import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { assertError, assertRan, call, filesystemServer, newClient, Scene, textOf, until } from "./support.js";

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
    "caf\u00e9": "private/diary.txt",
    deep: "open/deep",
    thawed: "frozen",
    dangling: "frozen/new.txt",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, scene.path(name));
  await scene.startDaemon();
  client = await scene.connect(scene.proxied({ flags: ["--wait", "1s", "--workspace", scene.files] }));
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
  "a link's name in another Unicode form": "cafe\u0301",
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

test("without --workspace, a relative path asks", async () => {
  assertError(await read(await scene.connect(scene.proxied({ flags: ["--wait", "0s"] })), "link"), /has been asked/);
});

test("a relative path does not reach a denied file after the client's roots have moved the server", async () => {
  const rooted = newClient({ roots: {} });
  const root = scene.path("private");
  rooted.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(root).href }] }));
  await scene.connect(scene.proxied({ flags: ["--wait", "1s"] }), rooted);
  await until("the new root", async () => textOf(await call(rooted, "list_allowed_directories", {})).includes(root));
  assertError(await read(rooted, "diary.txt"), /./);
});

test("a relative path does not reach a denied file when the server's folder is written with ~", async () => {
  const launch = { cwd: scene.folder, flags: ["--wait", "1s"], server: filesystemServer("~/private") };
  assertError(await read(await scene.connect(scene.proxied(launch)), "diary.txt"), /./);
});



test("a relative path does not reach a denied file through the server's second folder", async () => {
  const server = filesystemServer(...["open/deep", "shared", "private"].map((name) => scene.path(name)));
  scene.write("shared/readme.txt", "");
  symlinkSync("../private/diary.txt", scene.path("shared/link"));
  assertError(await read(await scene.connect(scene.proxied({ flags: ["--wait", "1s"], server })), "../shared/link"), /./);
});

test("a denied folder is denied under its name in another Unicode form", async () => {
  scene.write("priv\u00e9/diary.txt", "dear diary");
  assertError(await read(client, "priv\u00e9/diary.txt"), PRIVATE);
  assertError(await read(client, "prive\u0301/diary.txt"), PRIVATE);
});
