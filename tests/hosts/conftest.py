import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from daemon import run, serve


@pytest.fixture(scope="session")
def packages():
    return Path(os.environ["NODE_MODULES"])


@pytest.fixture
def gated(packages, tmp_path_factory):
    """Gives a host whose hook is installed as the manual says, with a daemon of its own. Nobody answers a question."""
    binary, folder = Path(os.environ["BINARY"]), tmp_path_factory.mktemp("run")
    with ExitStack() as stack:

        def start(kind, policy):
            (folder / "policy.toml").write_text(policy)
            daemon = stack.enter_context(serve(binary, folder, folder / "policy.toml"))
            printed = run(binary, "hook", kind.name, "--print-config", "--addr", daemon.address, "--wait", "0s")
            return kind(packages, folder, json.loads(printed.stdout))

        yield start
