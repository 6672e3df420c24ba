"""Asks `askfirst eval` which commands are read-only."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from syscalls import HOME, SCRATCH

POLICY = """
tools.Bash = { risk = "critical", args.command = "shell" }

[[rule]]
id = "read-only"
effect = "allow"
read_only = true
"""


@dataclass
class Gate:
    calls: IO[str]
    answers: IO[str]
    known: dict[str, bool] = field(default_factory=dict)

    def allows(self, command: str) -> bool:
        if command not in self.known:
            call = {"tool": "Bash", "arguments": {"command": command}, "cwd": SCRATCH, "home": HOME}
            print(json.dumps(call), file=self.calls, flush=True)
            self.known[command] = json.loads(self.answers.readline())["effect"] == "allow"
        return self.known[command]


@contextmanager
def start_gate(binary: Path, folder: Path) -> Iterator[Gate]:
    policy = folder / "policy.toml"
    policy.write_text(POLICY)
    pipe = subprocess.PIPE
    with subprocess.Popen([binary, "eval", "--policy", policy], stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin
        assert process.stdout
        yield Gate(process.stdin, process.stdout)
