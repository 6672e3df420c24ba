import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from cluster import Cluster, start_cluster
from node import NODE_ADDRESS, Files, Node, start_bridge
from programs import run


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--image", type=Path, required=True, help="the folder that build-image filled")


@pytest.fixture(scope="session", autouse=True)
def network() -> None:
    start_bridge()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def node(request: pytest.FixtureRequest) -> Iterator[Node]:
    image = request.config.getoption("image")
    # Beside the image, whose files are linked.
    with tempfile.TemporaryDirectory(dir=image) as folder, ExitStack() as stack:
        node = Node(image, Path(folder), stack)
        node.secrets["askfirst"] = {"review-token": secrets.token_hex()}
        yield node


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds ca.crt, and tls.crt with tls.key, which serve the database, the inbox and its clients."""
    folder = tmp_path_factory.mktemp("certificates")
    new = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    run(*new, "-subj", "/CN=authority", "-keyout", folder / "ca.key", "-out", folder / "ca.crt")
    new += ["-CA", f"{folder}/ca.crt", "-CAkey", f"{folder}/ca.key", "-addext", "basicConstraints=CA:FALSE"]
    new += ["-addext", f"subjectAltName=IP:{NODE_ADDRESS},IP:127.0.0.1,DNS:askfirst.example.com"]
    run(*new, "-subj", "/CN=leaf", "-keyout", folder / "tls.key", "-out", folder / "tls.crt")
    return folder


@pytest.fixture(scope="session")
def database(certificates: Path) -> Iterator[Files]:
    """Starts PostgreSQL, which takes only TLS, and gives the Secret for it."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "postgres")
        as_owner, data = ["runuser", "--user=postgres", "--"], Path(folder, "data")
        run(*as_owner, programs / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C", data)
        for own, theirs in [("tls.crt", "server.crt"), ("tls.key", "server.key")]:
            run("install", "--owner=postgres", "--mode=600", certificates / own, data / theirs)
        (data / "pg_hba.conf").write_text(f"hostssl all all {NODE_ADDRESS}/24 trust\n")
        control = [*as_owner, f"{programs}/pg_ctl", f"--pgdata={data}", f"--log={folder}/log"]
        run(*control, f"--options=-h {NODE_ADDRESS} -p 5432 -k {folder} -c ssl=on", "start")
        url = f"postgres://postgres@{NODE_ADDRESS}/postgres?sslrootcert=/etc/askfirst/database/ca.crt"
        yield {"url": url, "ca.crt": (certificates / "ca.crt").read_text()}
        run(*control, "--mode=immediate", "stop")
