"""The wheels that .ci/wheels has put in the folder WHEELS, and what the build refuses."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

import pytest

CLIENT = Path(__file__).parents[2]
WHEELS = Path(os.environ["WHEELS"])
PROGRAM = """
from askfirst import testing
with testing.daemon() as it:
    print(it.binary, it.gate.check("Bash", {"command": "ls"}).verdict.name)
"""


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=True, **options).stdout


def files(wheel):
    with ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if not name.endswith("/")}


def test_the_wheels_differ_by_the_binary_alone():
    pure, full = sorted(WHEELS.glob("*.whl"))
    version = pure.name.split("-")[1]
    assert pure.name == f"askfirst-{version}-py3-none-any.whl"
    assert full.match(f"askfirst-{version}-py3-none-manylinux*_{platform.machine()}.whl")
    assert files(pure) ^ files(full) == {f"askfirst-{version}.data/scripts/askfirst"}


def test_the_installed_wheel_is_all_that_a_test_needs(tmp_path):
    [wheel] = WHEELS.glob("*manylinux*.whl")
    python = tmp_path / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    run(os.environ["UV"], "pip", "install", "--quiet", "--offline", "--no-cache", "--no-deps", "-p", python, wheel)
    # This environment lends its grpcio and protobuf. A .pth file puts them after what the wheel has installed.
    [packages] = tmp_path.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    version = run("askfirst", "--version", env={"PATH": str(python.parent)})
    assert version.split() == wheel.name.split("-")[:2]
    assert run(python, "-c", PROGRAM, env={"PATH": ""}) == f"{tmp_path}/bin/askfirst ALLOW\n"


@pytest.mark.parametrize(
    ("binary", "message"),
    [
        ("", "must be the absolute path"),
        ("/no/such/askfirst", "must be the absolute path"),
        (str(CLIENT.parents[1] / ".ci/wheels"), "is not a Linux program"),
        (shutil.which("true"), "is not askfirst"),
    ],
    ids=["empty", "absent", "script", "another-program"],
)
def test_a_wrong_binary_makes_no_wheel(tmp_path, binary, message):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    environment = os.environ | {"ASKFIRST_WHEEL_BINARY": binary}
    done = subprocess.run(command, cwd=CLIENT, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in done.stderr
