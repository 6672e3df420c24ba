// Serves the SDKs' servers over streamable HTTP on loopback, and keeps every request that arrives.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { WebStandardStreamableHTTPServerTransport as Transport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";

export class Remote {
  /** Each has `method`, `url`, `headers`, the parsed `message`, Node's `response` and, once that has ended, `isClosed`. */
  requests = [];
  #faults = [];
  #http = createServer((incoming, response) => this.#serve(incoming, response));

  /** The handler has `fetch` and `close`. */
  static async start(handler) {
    const remote = Object.assign(new Remote(), { handler });
    await once(remote.#http.listen(0, "127.0.0.1"), "listening");
    remote.url = `http://127.0.0.1:${remote.#http.address().port}/mcp`;
    return remote;
  }

  async close() {
    this.#http.close();
    this.#http.closeAllConnections();
    await this.handler?.close();
  }

  /** The requests with this JSON-RPC method that mention `marker`. */
  received(method, marker = "") {
    return this.requests.filter(({ message }) => message?.method === method && JSON.stringify(message).includes(marker));
  }

  /**
   * Has `fault` answer the next request with this JSON-RPC method, or the next "resumption" of a stream. It gets Node's
   * response, the request, and a function that lets the real server do the work and gives its whole answer.
   */
  failNext(method, fault) {
    this.#faults.push({ method, fault });
  }

  async #serve(incoming, response) {
    const { method, url, headers } = incoming;
    const body = await text(incoming).catch(() => "");
    const request = { method, url, headers, response, message: body ? JSON.parse(body) : undefined };
    this.requests.push(request);
    const gone = new AbortController();
    response.on("close", () => {
      request.isClosed = true;
      gone.abort();
    });
    const fetch = (signal) => this.handler.fetch(new Request(this.url, { method, headers, body: body || null, signal }));
    const kind = headers["last-event-id"] ? "resumption" : request.message?.method;
    const index = this.#faults.findIndex((it) => it.method === kind);
    if (index >= 0) return this.#faults.splice(index, 1)[0].fault(response, request, async () => (await fetch()).text());
    const answer = await fetch(gone.signal);
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
    const sink = new WritableStream({ write: (chunk) => void response.write(chunk) });
    await answer.body?.pipeTo(sink, { signal: gone.signal }).catch(() => {});
    response.end();
  }
}

/** A server of an earlier revision, with one instance for each session. */
export function withSessions(newServer, options = {}) {
  const sessions = new Map();
  return {
    sessions,
    async fetch(request) {
      const id = request.headers.get("mcp-session-id");
      const session = sessions.get(id);
      if (id && !session) return new Response(null, { status: 404 });
      if (session) {
        const response = await session.transport.handleRequest(request);
        if (request.method === "GET") session.onListening();
        return response;
      }
      const transport = new Transport({
        ...options,
        sessionIdGenerator: randomUUID,
        onsessioninitialized: async (id) => {
          const session = { transport, server: newServer() };
          // The SDK drops what a server says outside any request until the client listens.
          session.listening = new Promise((resolve) => {
            session.onListening = resolve;
          });
          sessions.set(id, session);
          await session.server.connect(transport, session.listening);
        },
      });
      return transport.handleRequest(request);
    },
    close: () => Promise.all([...sessions.values()].map(({ server }) => server.close())),
  };
}

/** A server of an earlier revision, with one instance for each request. */
export function withoutSessions(newServer, options = {}) {
  return {
    async fetch(request) {
      if (request.method !== "POST") return new Response(null, { status: 405 });
      const transport = new Transport(options);
      await newServer().connect(transport);
      return transport.handleRequest(request);
    },
    close() {},
  };
}

export const newestOnly = (newServer) => createMcpHandler(newServer, { legacy: "reject" });

/** Starts a stdio server for each session, and relays its messages. */
export function relayed(launch) {
  return withSessions(() => {
    const program = new StdioClientTransport(launch);
    return {
      connect(transport, listening) {
        transport.onmessage = (message) => program.send(message);
        program.onmessage = async (message) => {
          if (message.method) await listening;
          await transport.send(message).catch(() => {});
        };
        return program.start();
      },
      close: () => program.close(),
    };
  });
}
