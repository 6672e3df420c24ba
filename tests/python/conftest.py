import importlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from cases import Suite, load_suite
from generate import ROOT, generate_client

CASES = ROOT / "tests/cases/core"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--binary", type=Path, default=ROOT / "target/debug/askfirst", help="the askfirst to test")
    parser.addoption("--cases", type=Path, default=CASES, help="a folder with policy.toml and cases.jsonl")


def pytest_sessionstart() -> None:
    # The test modules import the client, so it must exist before they are collected.
    generate_client()
    # Python may have noted that the folder was missing.
    importlib.invalidate_caches()


@pytest.fixture(scope="session")
def binary(pytestconfig: pytest.Config) -> Path:
    path: Path = pytestconfig.getoption("--binary")
    assert path.is_file(), f"{path} does not exist: run `cargo build`, or pass --binary=FILE"
    return path.resolve()


@pytest.fixture(scope="session")
def suite(pytestconfig: pytest.Config) -> Suite:
    return load_suite(pytestconfig.getoption("--cases"))


@pytest.fixture
def folder() -> Iterator[Path]:
    """Unlike tmp_path, short enough to hold a Unix socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
