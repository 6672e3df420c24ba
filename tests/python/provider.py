"""Just enough of an OpenID Connect provider for a daemon to take its bearer tokens. openssl signs them."""

import base64
import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AUDIENCE = "askfirst"
YEAR_2100 = 4_102_444_800


@dataclass
class Provider:
    key: Path
    issuer: str = ""
    is_down: bool = False

    def token(self, email: str) -> str:
        claims = {"iss": self.issuer, "aud": AUDIENCE, "exp": YEAR_2100, "sub": email, "email": email}
        signed = ".".join(_encode(json.dumps(part).encode()) for part in ({"alg": "EdDSA"}, claims))
        message = self.key.with_name("message")
        message.write_text(signed)
        return f"{signed}.{_encode(_openssl('pkeyutl', '-sign', '-rawin', '-inkey', self.key, '-in', message))}"


@contextmanager
def provide(folder: Path) -> Iterator[Provider]:
    provider = Provider(folder / "provider.pem")
    _openssl("genpkey", "-algorithm", "ed25519", "-out", provider.key)
    public_key = _openssl("pkey", "-in", provider.key, "-pubout", "-outform", "DER")[-32:]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            names = ("jwks_uri", "authorization_endpoint", "token_endpoint")
            discovery = {"issuer": provider.issuer, **{name: f"{provider.issuer}/{name}" for name in names}}
            keys = {"keys": [{"kty": "OKP", "crv": "Ed25519", "x": _encode(public_key)}]}
            self.send_response(500 if provider.is_down else 200)
            self.end_headers()
            self.wfile.write(json.dumps(keys if self.path == "/jwks_uri" else discovery).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        provider.issuer = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield provider
        finally:
            server.shutdown()


def _openssl(*arguments: str | Path) -> bytes:
    return subprocess.run(["openssl", *arguments], check=True, capture_output=True).stdout


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
