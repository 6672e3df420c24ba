import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { Denied, Gate } from "askfirst";
import { guardTools } from "askfirst/vercel";
import { effectOf, spy, start, UNATTENDED } from "./daemon.js";

const POLICY = `
[tools]
shell = { risk = "low", args = { command = "shell" } }

[[rule]]
id = "secrets"
effect = "deny"
read = ["**/.env", "**/*.pem", "~/private/**"]
`;

async function project(t, policy = UNATTENDED + POLICY) {
  const daemon = await start(t, policy);
  const home = join(realpathSync(daemon.folder), "home");
  const cwd = join(home, "project");
  const write = (name, text = "TOKEN=abc") => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  };
  write("src/main.py", "print('hello')");
  write("../private/key");
  const gate = daemon.gate({ cwd, home, look: true });
  const verdict = async (command, links) => effectOf(await gate.checkToolCall({ tool: "shell", arguments: { command }, links }));
  return { daemon, gate, cwd, home, write, verdict, link: (name, target) => symlinkSync(target, join(cwd, name)) };
}

test("the files that exist decide a glob", async (t) => {
  const { daemon, cwd, write, verdict } = await project(t);
  const blind = await daemon.gate({ cwd }).checkToolCall({ tool: "shell", arguments: { command: "cat src/key*" } });
  assert.equal(effectOf(blind), "ask");
  write("src/deeper/key.pem");
  write("src/key.pem\n");
  assert.equal(await verdict("cat src/key*"), "allow");
  write("src/key\n.PEM");
  assert.equal(await verdict("cat src/key*"), "deny");
  assert.equal(await verdict("cat src/ma*"), "allow");
  assert.equal(await verdict("cat missing/key*"), "ask");
});

test("a search shows a secret only if that may hold the text", async (t) => {
  const { cwd, write, verdict } = await project(t);
  assert.equal(await verdict("grep -r token ."), "allow");
  write("src/deeper/.env");
  assert.equal(await verdict("grep -ri token ."), "deny");
  assert.equal(await verdict("grep -r hello ."), "allow");
  for (const unreadable of ["\0", "x".repeat(2 ** 20 + 1)]) {
    write("src/deeper/.env", unreadable);
    assert.equal(await verdict("grep -r hello ."), "deny");
  }
  write("src/deeper/.env");
  execFileSync("mkfifo", [join(cwd, ".env")]);
  assert.equal(await verdict("grep -r hello ."), "deny");
});

test("a hidden file is skipped unless an ignore file brings it back", async (t) => {
  const { write, verdict } = await project(t);
  write("src/.env");
  for (const name of [".gitignore", "src/.ignore", "../.rgignore"]) {
    write(name, "build\n!**/.en?\r\n");
    assert.equal(await verdict("rg TOKEN ."), "deny");
    write(name, "!.env.example\n");
    assert.equal(await verdict("rg TOKEN ."), "allow");
  }
});

test("links are followed, and the caller's own stay", async (t) => {
  const { cwd, home, link, verdict } = await project(t);
  link("notes.txt", "../private/key");
  link("cafe\u0301", join(cwd, "notes.txt"));
  link("loop", "loop");
  link("found", "src/main.py");
  for (const command of ["cat notes.txt", "cat n?t*.txt", "cat caf\u00e9", "grep -R TOKEN ."]) assert.equal(await verdict(command), "deny", command);
  assert.equal(await verdict("cat loop"), "ask");
  assert.equal(await verdict("cat found given"), "allow");
  assert.equal(await verdict("cat found given", [{ path: `${cwd}/given`, target: `${home}/private/key` }]), "deny");
});

test("a name need not be UTF-8", async (t) => {
  const { cwd, link, verdict } = await project(t);
  const odd = (rest) => Buffer.concat([Buffer.from(`${cwd}/`), Buffer.from([0xff]), Buffer.from(rest)]);
  mkdirSync(odd(""));
  assert.equal(await verdict("grep -r TOKEN ."), "allow");
  link("link", odd("/plain.txt"));
  assert.equal(await verdict("cat link"), "ask");
  writeFileSync(odd("/.env"), "TOKEN=abc");
  assert.equal(await verdict("grep -r TOKEN ."), "deny");
  assert.equal(await verdict("grep -r hello ."), "allow");
});

test("a look that cannot be finished asks", async (t) => {
  const { write, link, verdict } = await project(t);
  link("elsewhere", "src");
  assert.deepEqual([await verdict("grep -r TOKEN ."), await verdict("grep -R TOKEN .")], ["allow", "ask"]);
  for (let count = 1; count <= 101; count++) {
    if (count === 101) assert.equal(await verdict("grep -r TOKEN ."), "allow");
    write(`../public/${count}`);
    link(`${count}`, `../public/${count}`);
  }
  assert.equal(await verdict("grep -r TOKEN ."), "ask");
});

test("many wildcards take little time", async (t) => {
  const { write, verdict } = await project(t);
  write(`${"a".repeat(200)}.pem`);
  assert.equal(await verdict(`cat ${"*a".repeat(20)}*b*`), "allow");
  assert.equal(await verdict(`cat ${"*a".repeat(20)}*p*`), "deny");
});

for (const change of ["none", "file", "link", "edit"]) {
  test(`what appears while a person decides stops the call (${change})`, async (t) => {
    const { daemon, gate, write, link } = await project(t, POLICY);
    link("other", "../private/key");
    daemon.review(() => {
      if (change === "file") write("src/key.pem");
      if (change === "link") link("notes", "../private/key");
      return change === "edit" ? { approve: true, values: { command: "cat other" } } : true;
    });
    const body = spy();
    const running = gate.requireApproval({ name: "shell" })(body)({ command: "cat notes src/key*" });
    await (change === "none" ? running : assert.rejects(running, /not judged/));
    assert.equal(body.calls.length, change === "none" ? 1 : 0);
    assert.equal((await daemon.outcomes(1))[0].result, change === "none" ? "succeeded" : "not_run");
  });
}

test("guarded functions and the Vercel wrapper look", async (t) => {
  const { gate, write } = await project(t);
  const { shell } = await guardTools(gate, { shell: { execute: spy() } });
  const tools = [gate.guard(spy(), { name: "shell" }), (args) => shell.execute(args, {})];
  for (const tool of tools) assert.equal(await tool({ command: "grep -r TOKEN ." }), "done");
  write(".env");
  for (const tool of tools) await assert.rejects(tool({ command: "grep -r TOKEN ." }), (error) => error instanceof Denied && effectOf(error.decision) === "deny");
});

test("the look needs a folder", async (t) => {
  const { daemon, gate, cwd, write, verdict } = await project(t);
  for (const folder of ["", "project"]) {
    assert.throws(() => new Gate({ look: true, cwd: folder }), /Set `cwd`/);
    await assert.rejects(gate.session({ cwd: folder }, () => verdict("ls")), /Set `cwd`/);
  }
  write(".env");
  const before = process.cwd();
  process.chdir(cwd);
  const checking = daemon.gate({ look: true }).checkToolCall({ tool: "shell", arguments: { command: "grep -r TOKEN ." } });
  process.chdir(before);
  assert.equal(effectOf(await checking), "deny");
});
