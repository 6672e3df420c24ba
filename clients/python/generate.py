"""Writes the message classes from proto/ into FOLDER (default: src).

Run it with grpcio-tools 1.62.3. Later versions emit a check that refuses any older protobuf, which frameworks pin.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else HERE / "src"
    outputs = [f"--python_out={folder}", f"--pyi_out={folder}"]
    protos = ["askfirst/v1/gate.proto", "askfirst/v1/review.proto"]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *protos], cwd=HERE.parents[1] / "proto", check=True
    )
