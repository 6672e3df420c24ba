"""nginx in front of the inbox, ending TLS."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from browser import program
from daemon import run
from waiting import eventually

# The inbox answers to any loopback name, so only another one shows that `--public-url` is heeded.
HOST = "inbox.test"
CONFIGURATION = """
daemon off;
master_process off;
user root root;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .;
    proxy_temp_path .;
    fastcgi_temp_path .;
    uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {{
            proxy_pass http://{upstream};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_buffering off;
        }}
    }}
}}
"""


@contextmanager
def reserved_port() -> Iterator[int]:
    """The daemon needs the proxy's port before the proxy starts. Until then, nothing else is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def tls_proxy(folder: Path, port: int, upstream: str) -> Iterator[None]:
    folder.mkdir()
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key.pem"]
    made = run("openssl", "req", "-x509", *key, "-subj", f"/CN={HOST}", "-out", folder / "certificate.pem")
    assert made.returncode == 0, made.stderr
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, upstream=upstream))
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:

        def is_listening() -> bool:
            assert nginx.poll() is None, "nginx did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(is_listening, "nginx")
            yield
        finally:
            nginx.kill()
