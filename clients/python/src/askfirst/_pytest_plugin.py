"""The fixtures that pytest finds wherever this package is installed."""

import os
from collections.abc import Iterator

import pytest

from .testing import Daemon, Policy, daemon


@pytest.fixture
def askfirst_policy() -> Policy:
    """The policy of `askfirst_daemon`. Override or parametrize it with TOML text or a Path."""
    return None


@pytest.fixture
def askfirst_daemon(askfirst_policy: Policy, monkeypatch: pytest.MonkeyPatch) -> Iterator[Daemon]:
    """A private askfirst daemon. A `Gate()` or `Reviewer()` that is made during the test connects to it."""
    for name in list(os.environ):
        if name.startswith("ASKFIRST_") and name != "ASKFIRST_BINARY":
            monkeypatch.delenv(name)
    with daemon(askfirst_policy) as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running
