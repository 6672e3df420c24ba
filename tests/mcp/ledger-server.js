// A server that speaks only revision 2026-07-28, which the filesystem server does not know.
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { newLedger } from "./ledger.js";

const entries = [];
serveStdio(() => newLedger(entries), { legacy: "reject" });
