import secrets
from collections.abc import Iterator
from pathlib import Path

import pytest

from cluster import Namespace
from machine import boot
from programs import attempt, run


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--binary", type=Path, required=True, help="the reviewer's askfirst")
    parser.addoption("--images", type=Path, required=True, help="the archives that build-images made")
    parser.addoption("--qemu", type=Path, required=True, help="Debian's QEMU, unpacked")
    parser.addoption("--guest", type=Path, required=True, help="the folder that build-disk filled")


@pytest.fixture(scope="session")
def kubectl(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Iterator[list[str]]:
    run("ip", "link", "set", "lo", "up")
    qemu, guest, images = map(pytestconfig.getoption, ["qemu", "guest", "images"])
    with boot(qemu, guest, images, tmp_path_factory.mktemp("guest")) as kubectl:
        yield kubectl


@pytest.fixture
def namespace(kubectl: list[str], pytestconfig: pytest.Config, tmp_path: Path) -> Iterator[Namespace]:
    """Enforces the `restricted` profile, and has the sidecar's Secret."""
    name = f"test-{secrets.token_hex(4)}"
    namespace = Namespace([*kubectl, f"--namespace={name}"], pytestconfig.getoption("binary"), tmp_path)
    namespace.run("create", "namespace", name)
    namespace.run("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    namespace.run("create", "secret", "generic", "askfirst", f"--from-literal=review-token={namespace.token}")
    yield namespace
    # pytest shows these if the test failed.
    print(attempt(*namespace.kubectl, "describe", "pods").stdout)
    print(attempt(*namespace.kubectl, "events").stdout)
    # Orphaned pods are not replaced, and can be given a shorter grace period.
    namespace.run("delete", "deployments,jobs", "--all", "--cascade=orphan")
    namespace.run("delete", "replicasets", "--all", "--cascade=orphan")
    namespace.run("delete", "pods", "--all", "--wait=false", "--now")
