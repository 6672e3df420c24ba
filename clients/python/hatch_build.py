"""Packs the binary that ASKFIRST_WHEEL_BINARY names into the wheel. Without it, the wheel is the client alone."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VARIABLE = "ASKFIRST_WHEEL_BINARY"
ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
MACHINES = {62: "x86_64", 183: "aarch64"}


class BinaryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if VARIABLE not in os.environ:
            return
        binary = Path(os.environ[VARIABLE])
        # Some installers build in a copy of the folder, where a relative path means something else.
        if not (binary.is_absolute() and binary.is_file() and os.access(binary, os.X_OK)):
            raise SystemExit(f"{VARIABLE} must be the absolute path of an executable file, and is '{binary}'")
        # Plain `linux` promises nothing about libraries. auditwheel reads the binary, and gives the manylinux tag.
        build_data["tag"] = f"py3-none-linux_{machine_of(binary)}"
        require_version(binary, self.metadata.version)
        build_data["pure_python"] = False
        build_data["shared_scripts"] = {str(binary): "askfirst"}


def machine_of(binary: Path) -> str:
    with binary.open("rb") as file:
        header = file.read(20)
    machine = MACHINES.get(int.from_bytes(header[18:], "little"))
    if machine is None or not header.startswith(ELF_64_LITTLE_ENDIAN):
        raise SystemExit(f"{binary} is not a Linux program for {' or '.join(MACHINES.values())}")
    return machine


def require_version(binary: Path, version: str) -> None:
    printed = subprocess.run([binary, "--version"], capture_output=True, text=True, timeout=60).stdout
    if printed.split() != ["askfirst", version]:
        raise SystemExit(f"{binary} is not askfirst {version}: its --version prints {printed[:80]!r}")
