"""Reads subjects.toml, and finds the versions of each program that are installed."""

import functools
import shlex
import subprocess
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from sandbox import SECONDS, Run, Sandbox
from syscalls import Effect
from table import Entry, names

Words = tuple[str, ...]
ANY_PROGRAM_WRITES = ["/dev/null", "/dev/tty", "/dev/stdout", "/dev/stderr", "/tmp", "/tmp/*", "/proc/self/*"]


@dataclass(frozen=True)
class Version:
    start: Words
    posix: bool = False

    def __str__(self) -> str:
        return "POSIXLY_CORRECT=1 " * self.posix + shlex.join(self.start)


@dataclass(frozen=True)
class Subject:
    """subjects.toml explains the fields."""

    name: str
    quiet: list[str] = field(default_factory=lambda: [""])
    harmful: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    installed_as: list[str] = field(default_factory=list)
    builtin: bool = False
    runs: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    connects: list[str] = field(default_factory=list)
    input: str = "mark\n"
    posix: bool = False
    waits: bool = False
    may_fail: bool = False
    size: int = 4

    @property
    def program(self) -> str:
        return self.name.split()[0]

    def versions(self, folders: Sequence[Path]) -> list[Version]:
        if self.builtin:
            return [Version((find("bash", folders)[0], "-c", f'{self.program} "$@"', "bash"))]
        found = [Version((path,)) for name in self.installed_as or [self.program] for path in find(name, folders)]
        found += [Version(found[0].start, posix=True)] * self.posix
        for box in (find("busybox", folders)[0], find("toybox", folders)[0]):
            found += [Version((box, self.program))] * (self.program in applets(box))
        return found

    def run(self, sandbox: Sandbox, version: Version, words: Words) -> Run:
        seconds = 0.3 if self.waits else SECONDS
        return sandbox.run(version.start + words, text=self.input, seconds=seconds, posix=version.posix)

    def unexpected(self, run: Run) -> list[Effect]:
        expected = {"runs": self.runs, "writes": ANY_PROGRAM_WRITES + self.writes, "connects": self.connects}
        return [it for it in run.effects if not any(fnmatch(it.target, glob) for glob in expected[it.kind])]


def find(name: str, folders: Sequence[Path]) -> list[str]:
    paths: dict[Path, str] = {}
    for path in filter(Path.exists, (folder / name for folder in folders)):
        paths.setdefault(path.resolve(), str(path))
    if not paths:
        raise FileNotFoundError(f"`{name}` is not installed. Add its package to .ci/suites/programs.")
    return list(paths.values())


@functools.cache
def applets(box: str) -> list[str]:
    return subprocess.check_output([box, "--list"] if box.endswith("busybox") else [box], text=True).split()


def unchecked(table: dict[str, Entry]) -> list[str]:
    return [name for name, entry in table.items() if entry.can_be_read_only and name not in SUBJECTS | BY_MANUAL]


def read() -> tuple[dict[str, Subject], dict[str, str]]:
    file = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    keys: dict[str, dict[str, Any]] = {}
    for key, own in file["run"].items():
        for name in names(key):
            keys.setdefault(name, {}).update(own)
    subjects = {name: Subject(name, **own) for name, own in keys.items()}
    return subjects, {name: why for key, why in file["manual"].items() for name in names(key)}


SUBJECTS, BY_MANUAL = read()
