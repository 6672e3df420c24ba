// Whom a connection to an https address trusts, and which certificate it shows.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import tls from "node:tls";
import * as grpc from "@grpc/grpc-js";
import { invalid } from "./errors.js";
import type { TlsOptions } from "./types.js";

const VARIABLES = { caCert: "ASKFIRST_CA_CERT", clientCert: "ASKFIRST_CLIENT_CERT", clientKey: "ASKFIRST_CLIENT_KEY" };
const BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"];

const label = (name: keyof TlsOptions) => `\`${name}\` (${VARIABLES[name]})`;

/** The name that the daemon's certificate must have, if the address has TLS. */
export function tlsHost(address: string): string | undefined {
  return /^https:\/\/\[?(.+?)\]?:\d+$/.exec(address)?.[1];
}

export function security(address: string, options: TlsOptions): [grpc.ChannelCredentials, grpc.ChannelOptions] {
  const host = tlsHost(address);
  if (host === undefined) {
    const { caCert, clientCert, clientKey } = options;
    if (caCert || clientCert || clientKey) throw invalid("`caCert`, `clientCert` and `clientKey` need an address with https://.");
    return [grpc.credentials.createInsecure(), {}];
  }
  const credentials = grpc.credentials.createFromSecureContext(secureContext(options), {
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot let a stranger answer for the daemon.
    rejectUnauthorized: true,
    checkServerIdentity: (_, certificate) => tls.checkServerIdentity(host, certificate),
  });
  // gRPC always sends a server name, and Node.js 25 refuses an IP address as one.
  return [credentials, isIP(host) ? { "grpc.ssl_target_name_override": "askfirst.invalid" } : {}];
}

function secureContext(options: TlsOptions): tls.SecureContext {
  const [ca, cert, key] = (["caCert", "clientCert", "clientKey"] as const).map((name) => {
    const path = options[name] ?? process.env[VARIABLES[name]];
    return path ? read(label(name), path) : undefined;
  });
  const pair = `${label("clientCert")} and ${label("clientKey")}`;
  if (!cert !== !key) throw invalid(`${pair} go together. Set both.`);
  const authorities = ca ? certificates(label("caCert"), ca) : systemAuthorities();
  try {
    if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error("Another key");
    return tls.createSecureContext({ ca: authorities, cert, key });
  } catch {
    throw invalid(`${pair} must be a PEM certificate and its unencrypted key.`);
  }
}

/** Left to itself, Node.js trusts a list of its own, which lacks any authority that an operator has installed. */
function systemAuthorities(): Buffer | string[] {
  const named = process.env.SSL_CERT_FILE;
  if (named) return certificates("SSL_CERT_FILE", read("SSL_CERT_FILE", named));
  // Since Node.js 22.15.
  const store = (tls as { getCACertificates?: (kind: "system") => string[] }).getCACertificates?.("system");
  if (store?.length) return store;
  const bundle = BUNDLES.find((path) => existsSync(path));
  if (!bundle) throw invalid(`This system's certificate authorities were not found. Set ${label("caCert")}.`);
  return certificates(bundle, read(bundle, bundle));
}

/** Node.js passes over what it cannot parse, which would look like a daemon with the wrong certificate. */
function certificates(what: string, content: Buffer): Buffer {
  try {
    new X509Certificate(content.toString());
    return content;
  } catch {
    throw invalid(`${what} must name a file of PEM certificates.`);
  }
}

function read(what: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    // Not the path, which may be a key given by mistake.
    throw invalid(`Cannot read the file that ${what} names: ${(error as NodeJS.ErrnoException).code}.`);
  }
}
