"""Generates the Python client from proto/ with grpcio-tools alone."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GENERATED = Path(__file__).resolve().parent / "generated"


def generate_client() -> None:
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    outputs = [f"--{kind}_out={GENERATED}" for kind in ("python", "pyi", "grpc_python")]
    protos = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("proto/**/*.proto"))
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, *protos], cwd=ROOT, check=True)


if __name__ == "__main__":
    generate_client()
