import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gate import Gate, start_gate
from sandbox import Sandbox


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--binary", type=Path, required=True, help="the askfirst binary")
    parser.addoption("--prefix", type=Path, action="append", default=[], help="a folder whose `bin` has more programs")
    parser.addoption("--seed", type=int, default=1)
    parser.addoption("--rounds", type=int, default=1, help="multiplies the number of commands")


@pytest.fixture(scope="session")
def gate(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Gate]:
    with start_gate(pytestconfig.getoption("binary"), tmp_path_factory.mktemp("gate")) as gate:
        yield gate


@pytest.fixture(scope="session")
def sandbox(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Sandbox:
    return Sandbox(tmp_path_factory.mktemp("sandbox"), pytestconfig.getoption("prefix"))


@pytest.fixture(scope="session")
def pool() -> Iterator[ThreadPoolExecutor]:
    # A traced command often waits for strace, so there are more threads than cores.
    with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
        yield pool
