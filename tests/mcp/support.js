// Starts the real daemon, proxy and servers, each test file in a folder of its own.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, describe } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import * as newest from "@modelcontextprotocol/client";
import * as newestStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { newLedger, oldLedger } from "./ledger.js";
import { newestOnly, Remote, relayed, withSessions } from "./remote.js";

export const REVISION = "2026-07-28";
/** The ways from a client through the proxy to a server. */
export const [COMMAND, URL_ONLY, LISTEN] = ["a command", "--url", "--url --listen"];
export const REMOTE_ROUTES = [URL_ONLY, LISTEN];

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

/** Declares the same tests for each route, with a scene of their own. */
export function onEachRoute(declare, routes = [COMMAND, ...REMOTE_ROUTES], title = "") {
  for (const route of routes) {
    describe(`${title}over ${route}`, () => {
      const scene = new Scene(route);
      after(() => scene.close());
      declare(scene);
    });
  }
}

async function stop(program) {
  if (program?.kill()) await once(program, "exit");
}

/** A daemon, a folder of files, and the clients that reach them. */
export class Scene {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "mcp-")));
  files = join(this.folder, "files");
  /** What the proxies have written to standard error. */
  log = "";
  #address = `unix:${this.folder}/gate.sock`;
  #env = { PATH: process.env.PATH, HOME: this.files };
  #state = ["--state-dir", join(this.folder, "state")];
  #clients = [];
  #listeners = [];
  #remotes = [];
  #daemon;

  constructor(route = COMMAND) {
    this.route = route;
    mkdirSync(this.files);
  }

  async startDaemon(policy = beside("policy.toml")) {
    const listeners = ["--listen", this.#address, "--review-listen", "127.0.0.1:0"];
    const args = ["serve", "--no-console", "--shutdown-delay", "0s", "--policy", policy, ...this.#state, ...listeners];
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
    await stop(this.#daemon);
  }

  async close() {
    await Promise.all(this.#clients.map((client) => client.close()));
    await Promise.all(this.#listeners.map(stop));
    await Promise.all(this.#remotes.map((remote) => remote.close()));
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

  /** How to start a command that talks to the agents' listener. */
  program(name, ...words) {
    return this.direct([binary, name, "--addr", this.#address, ...words]);
  }

  /** How a transport starts `askfirst mcp` with these words. */
  proxy(name, words, env = {}) {
    const launch = this.program("mcp", "--server", name, ...words);
    return { ...launch, env: { ...launch.env, ...env }, stderr: "pipe" };
  }

  /** How a client reaches the server on the scene's route. `remote` is its HTTP form, if it has one of its own. */
  async proxied({ name = "filesystem", flags = [], server = filesystemServer(this.files), cwd = this.files, remote, env } = {}) {
    if (this.route === COMMAND) return { ...this.proxy(name, [...flags, "--", ...server], env), cwd };
    const { url } = remote ?? (await this.serve(relayed(this.direct(server))));
    const launch = this.proxy(name, [...flags, "--url", url], env);
    return this.route === LISTEN ? this.#listen(launch) : launch;
  }

  async serve(handler) {
    const remote = await Remote.start(handler);
    this.#remotes.push(remote);
    return remote;
  }

  async #listen({ command, args, env, cwd }) {
    const program = spawn(command, [...args, "--listen", "127.0.0.1:0"], { env, cwd, stdio: ["ignore", "ignore", "pipe"] });
    this.#listeners.push(program);
    let log = "";
    program.stderr.on("data", (chunk) => {
      log += chunk;
      this.log += chunk;
    });
    const [address] = await until("the listener", () => {
      assert.equal(program.exitCode, null, log);
      return log.includes("/mcp") && log.match(/127\.0\.0\.1:\d+/);
    });
    return { url: `http://${address}/mcp`, program };
  }

  /** `target` says how to start a program, or has a `url` and perhaps `headers`. */
  async connect(target = this.proxied(), client = newClient()) {
    const { url, headers, ...launch } = await target;
    const sdk = client instanceof Client ? { StdioClientTransport, StreamableHTTPClientTransport } : { ...newest, ...newestStdio };
    const transport = url
      ? new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
      : new sdk.StdioClientTransport(launch);
    transport.stderr?.on("data", (chunk) => {
      this.log += chunk;
    });
    this.#clients.push(client);
    await client.connect(transport);
    return client;
  }

  /** Runs a reviewer's or an operator's command. */
  async run(...args) {
    const { stdout } = await promisify(execFile)(binary, [...args, ...this.#state], { env: this.#env });
    return stdout;
  }

  #approvals(...args) {
    return this.run("approvals", ...args);
  }

  auditLog() {
    const folder = join(this.folder, "state/audit");
    const files = readdirSync(folder).filter((name) => name.endsWith(".jsonl"));
    return files.map((name) => readFileSync(join(folder, name), "utf8")).join("");
  }

  /** The audit log's whole lines that mention `marker`. */
  audited(event, marker) {
    const lines = this.auditLog().split("\n").slice(0, -1);
    return lines.filter((line) => line.includes(marker)).map((line) => JSON.parse(line)).filter((line) => line.event === event);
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

  /** Waits until nobody is asked about `marker` any more. */
  withdrawn(marker) {
    return until(`the end of the request about ${marker}`, async () => (await this.pending(marker)).length === 0);
  }

  async refuse(marker, reason) {
    await this.#approvals("deny", (await this.asked(marker)).id, "--reason", reason);
  }
}

export const newClient = (capabilities = {}) => new Client({ name: "test", version: "1.0.0" }, { capabilities });

export function newestClient(mode = { pin: REVISION }) {
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const client = new newest.Client({ name: "test", version: "1.0.0" }, options);
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { sure: true } }));
  return client;
}

export function call(client, name, args, options) {
  const params = { name, arguments: args };
  return client instanceof Client ? client.callTool(params, undefined, options) : client.callTool(params, options);
}

export const toolNames = async (client) => (await client.listTools()).tools.map((tool) => tool.name);

export const textOf = (result) => result.content.map((part) => part.text).join("\n");

export function assertRan(result, text) {
  assert.ok(!result.isError, JSON.stringify(result));
  if (text !== undefined) assert.equal(textOf(result), text);
}

export function assertError(result, reason) {
  assert.equal(result.isError, true, JSON.stringify(result));
  assert.match(textOf(result), reason);
}

/** Each pairs a client with a remote ledger. */
export const OLD = {
  name: "an earlier revision",
  client: () => newClient({ elicitation: { form: {} } }),
  handler: (...args) => withSessions(() => oldLedger(...args)),
};
export const NEW = { name: REVISION, client: newestClient, handler: (...args) => newestOnly(() => newLedger(...args)) };

/** A promise with its `resolve`. */
export function latch() {
  let resolve;
  const promise = new Promise((own) => {
    resolve = own;
  });
  return Object.assign(promise, { resolve });
}
