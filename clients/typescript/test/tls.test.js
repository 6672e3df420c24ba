import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { Gate } from "askfirst";
import { POLICY, spy, start } from "./daemon.js";

const folder = mkdtempSync(join(tmpdir(), "pem-"));
const pem = (name) => join(folder, name);
after(() => rmSync(folder, { recursive: true }));

writeFileSync(pem("empty"), "");
for (const [name, signer] of [["ca"], ["other"], ["server", "ca"], ["client", "ca"], ["stranger", "other"], ["named", "ca"]]) {
  let command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=${name} -keyout ${name}.key -out ${name}.crt`;
  if (signer) command += ` -CA ${signer}.crt -CAkey ${signer}.key -addext basicConstraints=CA:FALSE -addext subjectAltName=${name === "named" ? "DNS:localhost,DNS:askfirst.invalid" : "IP:127.0.0.1"}`;
  execFileSync("openssl", command.split(" "), { cwd: folder, stdio: "pipe" });
}

const caCert = pem("ca.crt");
const identity = (name) => ({ clientCert: pem(`${name}.crt`), clientKey: pem(`${name}.key`) });

function serve(t, { mutual = false, as = "server" } = {}) {
  const flags = (tls) => [`${tls}-cert`, pem(`${as}.crt`), `${tls}-key`, pem(`${as}.key`), ...(mutual ? [`${tls}-client-ca`, caCert] : [])];
  return start(t, POLICY, { flags: ["--tls", "--review-tls"].flatMap(flags) });
}

function setEnv(t, variables) {
  Object.assign(process.env, variables);
  t.after(() => {
    for (const name of Object.keys(variables)) delete process.env[name];
  });
}

async function runs(daemon, options) {
  const body = spy();
  const read = daemon.gate({ connectTimeoutMs: 1, ...options }).guard(body, { name: "read" });
  await read().catch((error) => assert.equal(error.code, "UNAVAILABLE"));
  return body.calls.length > 0;
}

test("only a daemon with the right authority and name is believed", async (t) => {
  const daemon = await serve(t);
  assert.ok(await runs(daemon, { caCert }));
  assert.ok(!(await runs(daemon, { caCert: pem("other.crt") })));
  assert.ok(!(await runs(daemon)));
  assert.ok(!(await runs(daemon, { caCert, address: daemon.address.replace("127.0.0.1", "localhost") })));
  assert.ok(!(await runs(daemon, { address: daemon.address.replace("https://", "") })));
  setEnv(t, { NODE_TLS_REJECT_UNAUTHORIZED: "0" });
  assert.ok(!(await runs(daemon, { caCert: pem("other.crt") })));
});

test("a certificate for a name is not one for its IP address", async (t) => {
  const daemon = await serve(t, { as: "named" });
  assert.ok(await runs(daemon, { caCert, address: daemon.address.replace("127.0.0.1", "localhost") }));
  assert.ok(!(await runs(daemon, { caCert })));
});

test("the system's authorities count unless others are named", async (t) => {
  const daemon = await serve(t);
  setEnv(t, { SSL_CERT_FILE: caCert });
  assert.ok(await runs(daemon));
  assert.ok(!(await runs(daemon, { caCert: pem("other.crt") })));
});

test("https never falls back to plain text, and a plain address takes no TLS options", async (t) => {
  const daemon = await start(t);
  assert.throws(() => daemon.gate({ caCert }), /need an address with https/);
  setEnv(t, { ASKFIRST_CA_CERT: caCert });
  assert.ok(await runs(daemon));
  const gate = daemon.gate({ address: `https://${daemon.address}`, connectTimeoutMs: 1 });
  await assert.rejects(gate.checkToolCall({ tool: "read" }), /trusts the other's certificate/);
});

test("mutual TLS needs a certificate from the daemon's authority", async (t) => {
  const daemon = await serve(t, { mutual: true });
  setEnv(t, { ASKFIRST_CA_CERT: caCert });
  assert.ok(!(await runs(daemon)));
  setEnv(t, { ASKFIRST_CLIENT_CERT: pem("client.crt"), ASKFIRST_CLIENT_KEY: pem("client.key") });
  assert.ok(await runs(daemon));
  assert.ok(!(await runs(daemon, identity("stranger"))));
});

test("a reviewer answers over mutual TLS", async (t) => {
  const [daemon, files] = [await serve(t, { mutual: true }), { caCert, ...identity("client") }];
  daemon.review(() => true, files);
  assert.equal((await daemon.gate(files).checkToolCall({ tool: "pay" }, { timeoutMs: 30_000 })).verdict, "allow");
});

test("unusable files are refused at once", () => {
  for (const [files, message] of [
    [{ clientCert: pem("client.crt") }, /go together/],
    [{ clientKey: pem("client.key") }, /go together/],
    [{ caCert: pem("missing") }, /Cannot read.*ASKFIRST_CA_CERT/],
    [{ caCert: pem("empty") }, /ASKFIRST_CA_CERT.*PEM certificates/],
    [{ caCert: pem("ca.key") }, /ASKFIRST_CA_CERT.*PEM certificates/],
    [{ ...identity("client"), clientKey: pem("missing") }, /Cannot read.*ASKFIRST_CLIENT_KEY/],
    [{ ...identity("client"), clientKey: pem("stranger.key") }, /its unencrypted key/],
    [{ clientCert: pem("empty"), clientKey: pem("empty") }, /its unencrypted key/],
  ]) {
    assert.throws(() => new Gate({ address: "https://127.0.0.1:1", caCert, ...files }), message);
  }
});
