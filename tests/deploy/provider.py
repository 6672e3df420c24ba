"""A small OpenID Connect provider on HTTPS, and a person who signs in to the inbox through it, in the inbox's pod.

provider.py CERTIFICATES CLIENT_SECRET: prints the redirect URI, the callback's status and the last page, as JSON.
"""

import json
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from http.client import HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

ISSUER = "https://127.0.0.1:8443"


def encode(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def openssl(*words: str, given: str = "") -> bytes:
    return subprocess.run(["openssl", *words], input=given.encode(), capture_output=True, check=True).stdout


def start_provider(certificates: str, secret: str, key: str) -> None:
    openssl("genrsa", "-out", key, "2048")
    modulus = bytes.fromhex(openssl("rsa", "-in", key, "-noout", "-modulus").decode().split("=")[1])
    endpoints = {name: f"{ISSUER}/{name}" for name in ["authorization_endpoint", "token_endpoint", "jwks_uri"]}
    documents = {
        "/.well-known/openid-configuration": {"issuer": ISSUER, **endpoints},
        "/jwks_uri": {"keys": [{"kty": "RSA", "n": encode(modulus), "e": "AQAB"}]},
    }

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status: int, body: object) -> None:
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def do_GET(self) -> None:
            self.answer(200, documents[self.path])

        def do_POST(self) -> None:
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            if self.headers["Authorization"] != f"Basic {b64encode(f'askfirst:{secret}'.encode()).decode()}":
                return self.answer(401, {"error": "invalid_client"})
            claims = {"iss": ISSUER, "aud": "askfirst", "exp": int(time.time()) + 3600, "nonce": form["code"]}
            claims |= {"sub": "1", "email": "reviewer@example.com", "groups": ["platform"]}
            signed = ".".join(encode(json.dumps(part).encode()) for part in [{"alg": "RS256"}, claims])
            token = f"{signed}.{encode(openssl('dgst', '-sha256', '-sign', key, given=signed))}"
            self.answer(200, {"access_token": "unused", "token_type": "Bearer", "id_token": token})

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{certificates}/tls.crt", f"{certificates}/tls.key")
    server = ThreadingHTTPServer(("127.0.0.1", 8443), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def sign_in(certificates: str) -> None:
    context = ssl.create_default_context(cafile=f"{certificates}/ca.crt")
    context.load_cert_chain(f"{certificates}/tls.crt", f"{certificates}/tls.key")
    cookies: dict[str, str] = {}

    def visit(method: str, path: str) -> HTTPResponse:
        connection = HTTPSConnection("127.0.0.1", 7411, context=context, timeout=50)
        headers = {"Host": "askfirst.example.com", "Cookie": "; ".join(cookies.values())}
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        for cookie in response.headers.get_all("Set-Cookie", []):
            cookies[cookie.split("=")[0]] = cookie.split(";")[0]
        return response

    leaving = visit("POST", "/sign-in/oidc")
    assert "Refresh" in leaving.headers, leaving.read().decode()
    asked = dict(parse_qsl(urlsplit(leaving.headers["Refresh"].split("url=", 1)[1]).query))
    # The nonce serves as the code, so the provider has nothing to remember.
    back = visit("GET", f"/sign-in/callback?{urlencode({'state': asked['state'], 'code': asked['nonce']})}")
    page = visit("GET", back.headers["Location"]) if "Location" in back.headers else back
    print(json.dumps({"redirect_uri": asked["redirect_uri"], "status": back.status, "page": page.read().decode()}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        start_provider(sys.argv[1], sys.argv[2], f"{folder}/key")
        sign_in(sys.argv[1])
