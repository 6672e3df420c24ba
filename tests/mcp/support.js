// Starts the real daemon, proxy and servers, each test file in a folder of its own.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const DEADLINE_MS = 60_000;
const binary = process.env.BINARY ?? assert.fail("BINARY must name the askfirst program");

export const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

export const filesystemServer = (...folders) => [
  process.execPath,
  beside("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"),
  ...folders,
];

export async function until(what, probe) {
  for (const end = Date.now() + DEADLINE_MS; Date.now() < end; await sleep(25)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

/** A daemon, a folder of files, and the clients that reach them. */
export class Scene {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "mcp-")));
  files = join(this.folder, "files");
  #address = `unix:${this.folder}/gate.sock`;
  #env = { PATH: process.env.PATH, HOME: this.files };
  #state = ["--state-dir", join(this.folder, "state")];
  #clients = [];
  #daemon;

  constructor() {
    mkdirSync(this.files);
  }

  async startDaemon() {
    const listeners = ["--listen", this.#address, "--review-listen", "127.0.0.1:0"];
    const args = ["serve", "--no-console", "--shutdown-delay", "0s", "--policy", beside("policy.toml"), ...this.#state, ...listeners];
    this.#daemon = spawn(binary, args, { env: this.#env, stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    this.#daemon.stderr.on("data", (chunk) => {
      log += chunk;
    });
    await until("the daemon", () => {
      assert.equal(this.#daemon.exitCode, null, log);
      return log.includes("agents connect at") && log.includes("reviewers connect at");
    });
  }

  async stopDaemon() {
    if (this.#daemon?.kill()) await once(this.#daemon, "exit");
  }

  async close() {
    await Promise.all(this.#clients.map((client) => client.close()));
    await this.stopDaemon();
    rmSync(this.folder, { recursive: true });
  }

  path(name) {
    return join(this.files, name);
  }

  write(name, text) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
    return this.path(name);
  }

  read(name) {
    return readFileSync(this.path(name), "utf8");
  }

  /** How a transport starts the server with no proxy. */
  direct([command, ...args]) {
    return { command, args, env: this.#env, cwd: this.files, stderr: "ignore" };
  }

  proxied({ name = "filesystem", flags = [], server = filesystemServer(this.files), cwd = this.files } = {}) {
    const command = [binary, "mcp", "--server", name, "--addr", this.#address, ...flags, "--", ...server];
    return { ...this.direct(command), cwd };
  }

  async connect(launch = this.proxied(), client = newClient(), Transport = StdioClientTransport) {
    this.#clients.push(client);
    await client.connect(new Transport(launch));
    return client;
  }

  async #approvals(...args) {
    const { stdout } = await promisify(execFile)(binary, ["approvals", ...args, ...this.#state], { env: this.#env });
    return stdout;
  }

  async pending(marker) {
    const lines = (await this.#approvals("list", "--json")).split("\n");
    return lines.filter((line) => line.includes(marker)).map((line) => JSON.parse(line));
  }

  /** Waits for the pending approval that mentions `marker`. */
  asked(marker) {
    return until(`a request about ${marker}`, async () => (await this.pending(marker))[0]);
  }

  async approve(marker, ...flags) {
    await this.#approvals("approve", (await this.asked(marker)).id, ...flags);
  }

  /** For a request that the proxy may be withdrawing. */
  async approveIfPending(marker) {
    for (const { id } of await this.pending(marker)) {
      await this.#approvals("approve", id).catch(async () => assert.deepEqual(await this.pending(marker), []));
    }
  }

  async refuse(marker, reason) {
    await this.#approvals("deny", (await this.asked(marker)).id, "--reason", reason);
  }
}

export const newClient = (capabilities = {}) => new Client({ name: "test", version: "1.0.0" }, { capabilities });

export const call = (client, name, args, options) => client.callTool({ name, arguments: args }, undefined, options);

export const textOf = (result) => result.content.map((part) => part.text).join("\n");

export function assertRan(result, text) {
  assert.ok(!result.isError, JSON.stringify(result));
  if (text !== undefined) assert.equal(textOf(result), text);
}

export function assertError(result, reason) {
  assert.equal(result.isError, true, JSON.stringify(result));
  assert.match(textOf(result), reason);
}
