"""An agent's process that takes one step of a paused run, and is then killed.

Each module has `step(job, gate)`, which gives the gate's pauses and the answer. Only files outlive a step.
"""

import importlib
import json
import os
import signal
from dataclasses import dataclass, field
from pathlib import Path

from askfirst import Gate


@dataclass
class Job:
    framework: str
    # How the framework runs it, such as "async", "stream" or "team".
    mode: str
    store: Path
    address: str = ""
    # "start", "resume" from the latest pause, or "replay" from the first.
    action: str = "start"
    # The model makes these calls in one turn, and then repeats their results.
    paths: list[str] = field(default_factory=lambda: ["notes.txt"])
    dies_in_the_tool: bool = False
    # The daemon's process, to be killed once the adapter has started.
    daemon_to_kill: int | None = None

    def started(self):
        if self.daemon_to_kill is not None:
            os.kill(self.daemon_to_kill, signal.SIGKILL)

    def calls(self):
        return [(f"call-{number}", {"path": path}) for number, path in enumerate(self.paths)]

    def tool(self):
        def save(path: str) -> str:
            """Saves a file."""
            with (self.store / "ran").open("a") as log:
                log.write(path + "\n")
            if self.dies_in_the_tool:
                os.kill(os.getpid(), signal.SIGKILL)
            return f"saved {path}"

        return save

    def keep(self, state):
        for name in ("resume", "replay") if self.action == "start" else ("resume",):
            (self.store / name).write_text(json.dumps(state))

    def kept(self):
        return json.loads((self.store / self.action).read_text())


def work(job, folder, parent):
    os.chdir(folder)
    os.environ["HOME"] = str(folder)
    gate = Gate(job.address, agent="tester", token="")
    with gate.session("ticket-42", user="customer-1"):
        parent.send(importlib.import_module(f"pausing.with_{job.framework}").step(job, gate))
    # Until it is killed, or the tests have gone.
    parent.poll(60)
