// A real daemon on loopback, and a reviewer to go with it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Gate, review } from "askfirst";

export const TOKEN = "a-token-for-the-owner-in-tests-0123456789";

export const POLICY = `
allowed_tools = ["read", "write"]
blocked_tools = ["wipe"]

[tools]
fare = { external = true }

[[rewrite]]
id = "no-overwrite"
tools = ["write"]
set = { overwrite = false }
`;

export const GUARDS = `${POLICY}
[[guard]]
id = "mask"
on = ["result"]
detect = ["email", "credit_card", "secret"]
effect = "mask"

[[guard]]
id = "no-injection"
on = ["result"]
detect = ["injection"]
`;

export const textGuard = (stage, effect = "mask") => `
[[guard]]
id = "${stage}-${effect}"
on = ["${stage}"]
detect = ["${effect === "mask" ? "email" : "injection"}"]
effect = "${effect}"
`;

export async function until(condition) {
  for (let tries = 0; tries < 1500; tries++) {
    if (await condition()) return;
    await sleep(20);
  }
  throw new Error(`Never true: ${condition}`);
}

/** A tool's body that records its calls in `.calls`. */
export function spy(result = "done") {
  const body = (args) => {
    body.calls.push(args);
    return typeof result === "function" ? result(args) : result;
  };
  body.calls = [];
  return body;
}

export async function start(t, policy = POLICY, { unix = false, flags = [] } = {}) {
  const daemon = new Daemon(t, policy, unix, flags);
  await daemon.start();
  return daemon;
}

class Daemon {
  folder = mkdtempSync(join(tmpdir(), "askfirst-"));
  reviewAddress = "127.0.0.1:0";
  #cleanups = [];
  #flags;
  #process;

  constructor(t, policy, unix, flags) {
    this.#flags = flags;
    this.address = unix ? `unix:${this.folder}/gate.sock` : "127.0.0.1:0";
    this.#write(policy);
    t.after(async () => {
      for (const cleanup of this.#cleanups) await cleanup();
      await this.stop("SIGKILL");
      rmSync(this.folder, { recursive: true });
    });
  }

  async start() {
    const flags = ["--policy", "policy.toml", "--state-dir", "state", "--listen", this.address, "--review-listen", this.reviewAddress];
    const options = { cwd: this.folder, env: { ASKFIRST_REVIEW_TOKEN: TOKEN } };
    this.#process = spawn(process.env.ASKFIRST_BINARY, ["serve", "--no-console", "--shutdown-delay", "0s", ...flags, ...this.#flags], options);
    let log = "";
    for (const stream of [this.#process.stdout, this.#process.stderr]) {
      stream.on("data", (data) => {
        log += data;
      });
    }
    await until(() => {
      if (this.#process.exitCode !== null) throw new Error(log);
      return /reviewers connect at \S+ /.test(log);
    });
    this.address = /agents connect at (\S+)/.exec(log)[1];
    this.reviewAddress = /reviewers connect at (\S+)/.exec(log)[1];
  }

  async stop(signal = "SIGTERM") {
    if (this.#process.kill(signal)) await once(this.#process, "exit");
  }

  async reload(policy) {
    const gate = this.gate();
    const version = async () => (await gate.describePolicy()).policyVersion;
    const before = await version();
    this.#write(policy);
    this.#process.kill("SIGHUP");
    await until(async () => (await version()) !== before);
  }

  gate(options) {
    const gate = new Gate({ address: this.address, agent: "tester", ...options });
    this.#cleanups.push(() => gate.close());
    return gate;
  }

  /** Runs a reviewer loop, and records what it saw and reported. */
  review(callback = () => undefined, options = {}) {
    const [seen, errors, controller] = [[], [], new AbortController()];
    const record = (approval, extra) => {
      seen.push(approval);
      return callback(approval, extra);
    };
    const onError = (error) => errors.push(error);
    const loop = review(record, { address: this.reviewAddress, token: TOKEN, signal: controller.signal, onError, ...options });
    const stop = () => {
      controller.abort();
      return loop;
    };
    this.#cleanups.push(stop);
    return { seen, errors, stop };
  }

  /** Gives the outcomes in the audit log, once it has `count` of them. */
  async outcomes(count) {
    const read = () => this.audit().filter(({ event }) => event === "outcome");
    await until(() => read().length >= count);
    return read();
  }

  audit() {
    const lines = readFileSync(join(this.folder, "state", "audit", "audit-000001.jsonl"), "utf8").split("\n");
    return lines.slice(0, -1).map((line) => JSON.parse(line));
  }

  /** Resolves once a person has been asked. */
  async asked() {
    const watcher = this.review();
    await until(() => watcher.seen.length > 0);
    await watcher.stop();
    return watcher.seen[0];
  }

  #write(policy) {
    writeFileSync(join(this.folder, "next.toml"), policy);
    renameSync(join(this.folder, "next.toml"), join(this.folder, "policy.toml"));
  }
}

// Under this, an ask is answered at once, so a test needs no timeout to see that the policy asks.
export const UNATTENDED = 'approval.unattended = "deny"\n';

export function effectOf(decision) {
  return decision.cause === "unattended" ? "ask" : decision.verdict;
}
