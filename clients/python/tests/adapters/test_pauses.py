"""Paused runs. Each step has a new process in a new folder, which ends by `kill -9`."""

import dataclasses
import multiprocessing
import os
import signal
import tempfile
from pathlib import Path

import pausing
import pytest
from askfirst.adapters import Pause
from harness import ASK

HERE = Path(__file__).parent
MODES = {
    "agno": ["sync", "async", "stream", "async-stream", "team"],
    "langchain": ["sync", "async"],
    "openai_agents": ["async", "stream", "team"],
    "pydantic_ai": ["sync"],
}
INSTALLED = [name for name in MODES if name in os.environ["FRAMEWORKS"].split()]
POLICY = (
    'allowed_tools = ["delegate_task_to_member", "saver"]\n'
    + ASK
    + '[[rule]]\nid = "drafts"\neffect = "allow"\ntools = ["save"]\nargs.path = { equals = "draft.txt" }\n'
)

in_every_mode = pytest.mark.parametrize(
    "run", [(n, mode) for n in INSTALLED for mode in MODES[n]], indirect=True, ids="-".join
)
in_one_mode = pytest.mark.parametrize(
    "run", [(name, MODES[name][0]) for name in INSTALLED], indirect=True, ids="-".join
)
pytestmark = pytest.mark.only(*MODES)


class Run:
    def __init__(self, job, daemon, processes):
        self.job, self._daemon, self._processes = job, daemon, processes
        self.answer = None

    @property
    def ran(self):
        log = self.job.store / "ran"
        return log.read_text().split() if log.exists() else []

    def step(self, action, **changes):
        """Gives the pauses, or None if the process died first."""
        job = dataclasses.replace(self.job, action=action, address=self._daemon.address, **changes)
        ours, theirs = self._processes.Pipe()
        process = self._processes.Process(target=pausing.work, args=(job, tempfile.mkdtemp(dir=job.store), theirs))
        process.start()
        theirs.close()
        try:
            assert ours.poll(90), "timed out"
            pauses, self.answer = ours.recv()
        except EOFError:
            pauses = None
            process.join(30)
        finally:
            process.kill()
            process.join()
            ours.close()
        assert process.exitcode == -signal.SIGKILL
        return pauses


@pytest.fixture(scope="session")
def processes():
    """Each process is forked from one that has only imported the frameworks, which takes seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", *(f"pausing.with_{name}" for name in INSTALLED)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{HERE}:{HERE.parents[1] / 'src'}")
        yield context


@pytest.fixture
def run(request, daemon, tmp_path, processes):
    daemon.load(POLICY)
    return Run(pausing.Job(*request.param, tmp_path), daemon, processes)


@in_every_mode
def test_only_a_yes_lets_a_resumed_run_go_on(run, daemon):
    paused = run.step("start")
    (approval,) = daemon.approvals("list")
    assert paused == [Pause(approval["id"], "save", "call-0")]
    assert approval["call"]["user"] == "customer-1"

    assert (run.step("resume"), run.ran) == (paused, [])

    daemon.approvals("approve", approval["id"])
    assert (run.step("resume"), run.ran) == ([], ["notes.txt"])
    assert "saved notes.txt" in run.answer
    assert "did not run" not in run.answer
    assert daemon.approvals("list") == []


@in_one_mode
def test_a_replay_does_not_run_the_tool_again_on_one_yes(run, daemon):
    (first,) = run.step("start")
    daemon.approvals("approve", first.approval_id)
    assert run.step("resume") == []
    (second,) = run.step("replay")
    assert second.approval_id not in ("", first.approval_id)
    assert run.ran == ["notes.txt"]


@in_one_mode
def test_a_process_that_dies_in_the_tool_has_spent_the_yes(run, daemon):
    (first,) = run.step("start")
    daemon.approvals("approve", first.approval_id)
    assert run.step("resume", dies_in_the_tool=True) is None
    (second,) = run.step("resume")
    assert second.approval_id not in ("", first.approval_id)
    assert run.ran == ["notes.txt"]


@in_one_mode
def test_each_call_of_a_turn_follows_its_own_answer(run, daemon):
    run.job.paths = ["draft.txt", "edited.txt", "refused.txt"]
    edited, refused = sorted(run.step("start"), key=lambda pause: pause.call_id)
    assert run.ran == ["draft.txt"]

    daemon.approvals("approve", edited.approval_id, "--edit", '{"path": "safe.txt"}')
    assert (run.step("resume"), run.ran) == ([refused], ["draft.txt", "safe.txt"])

    daemon.approvals("deny", refused.approval_id, "--reason", "Not that one.")
    assert (run.step("resume"), run.ran) == ([], ["draft.txt", "safe.txt"])
    refusal, *saved = run.answer.split(" | ")
    assert "Not that one." in refusal
    assert saved == ["saved draft.txt", "saved safe.txt"]


@in_one_mode
def test_a_run_stays_paused_while_the_daemon_is_down(run, daemon):
    (paused,) = run.step("start")
    daemon.approvals("approve", paused.approval_id)
    assert (run.step("resume", daemon_to_kill=daemon.process.pid), run.ran) == ([Pause("", "save", "call-0")], [])
    daemon.stop()
    daemon.start()
    assert (run.step("resume"), run.ran) == ([], ["notes.txt"])
