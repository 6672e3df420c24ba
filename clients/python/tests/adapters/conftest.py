"""The frameworks do not all install together, so FRAMEWORKS names those of this environment."""

import gc
import importlib
import os

import pytest
from askfirst import Gate
from harness import Daemon, Scene

# The frameworks import millions of objects, and walking them took a quarter of the time.
gc.set_threshold(200_000, 50, 100)

FRAMEWORKS = os.environ.get("FRAMEWORKS", "").split()
os.environ.update(
    AGNO_TELEMETRY="false",
    ANONYMIZED_TELEMETRY="false",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TESTING="true",
    CREWAI_TRACING_ENABLED="false",
    DO_NOT_TRACK="true",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="true",
    OPENAI_AGENTS_DISABLE_TRACING="true",
    OTEL_SDK_DISABLED="true",
    PRAISONAI_TELEMETRY_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


def pytest_ignore_collect(collection_path):
    name = collection_path.stem.removeprefix("test_")
    is_shared = name in ("all", "pauses") and FRAMEWORKS
    if collection_path.name.startswith("test_") and not (name in FRAMEWORKS or is_shared):
        return True
    return None


def pytest_generate_tests(metafunc):
    if "scene" not in metafunc.fixturenames:
        return
    only = metafunc.definition.get_closest_marker("only")
    drivers = [
        pytest.param(driver, id=f"{name}-{mode}")
        for name in FRAMEWORKS
        if only is None or name in only.args
        for mode, driver in importlib.import_module(f"test_{name}").DRIVERS.items()
    ]
    metafunc.parametrize("driver", drivers)


def pytest_collection_modifyitems(items):
    def is_for_another_environment(item):
        only = item.get_closest_marker("only")
        return only is not None and not set(only.args) & set(FRAMEWORKS)

    items[:] = [item for item in items if not is_for_another_environment(item)]


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    # Frameworks keep their state in the working and home folders.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with Daemon() as daemon:
        daemon.start()
        yield daemon


@pytest.fixture
def gate(daemon):
    with Gate(daemon.address, agent="tester", token="", timeout=60) as gate:
        yield gate


@pytest.fixture
def scene(driver, gate):
    return Scene(gate, driver)
