"""A small MCP server that needs a token, and its client. Both run in a pod's network.

crm.py serve PORT TOKEN: prints the name of each tool that it runs.
crm.py send URL MESSAGE [HEADER=VALUE...]: prints the status and the body as a JSON array.
"""

import json
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ["search", "refund", "delete_customer"]]


def serve(port: str, token: str) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.headers["Authorization"] != f"Bearer {token}":
                return self.send_error(401)
            is_call = message["method"] == "tools/call"
            if is_call:
                print("ran", message["params"]["name"], flush=True)
            result = {"content": [{"type": "text", "text": "done"}]} if is_call else {"tools": TOOLS}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode())

    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    print("ready", flush=True)
    server.serve_forever()


def send(url: str, message: str, *headers: str) -> None:
    connection = HTTPConnection(urlsplit(url).netloc, timeout=50)
    extra = dict(header.split("=", 1) for header in headers)
    connection.request("POST", urlsplit(url).path, message, {"Content-Type": "application/json", **extra})
    response = connection.getresponse()
    print(json.dumps([response.status, response.read().decode()]))


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    else:
        send(*sys.argv[2:])
