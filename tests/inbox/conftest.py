import os
import tempfile
from pathlib import Path

import pytest

from browser import chromium, sign_in, visit
from stage import open_stage


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ["BINARY"])


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def folder():
    """Unlike tmp_path, short enough to hold a Unix socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def stage(binary, folder):
    with open_stage(binary, folder) as stage:
        yield stage


@pytest.fixture
def page(browser, stage):
    """Signed in. Any script error, CSP violation or outside request fails the test."""
    with visit(browser, stage.daemon) as (page, faults):
        sign_in(page, stage.daemon.owner_token)
        yield page
        assert faults == []
