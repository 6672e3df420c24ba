"""What every adapter promises, in each framework and each of its ways to run."""

import enum
import traceback
import uuid
from pathlib import Path

import pytest
from askfirst import Gate, GateError, Stage
from askfirst.adapters import UNGATED, UnmetDuty
from harness import ALLOW, ASK, DENY, EMAIL, EXTERNAL, REWRITE, arguments_of, deny_if, guard, until
from pydantic import BaseModel, Field

RAN = [("notes.txt", "keep")]
guards_runs = pytest.mark.only("agno", "langchain", "openai_agents", "praisonai", "pydantic_ai")
masks_runs = pytest.mark.only("agno", "langchain", "praisonai", "pydantic_ai")
guards_only_tools = pytest.mark.only("autogen", "crewai")


def test_an_allowed_call_runs(scene):
    assert scene.play() == "All done."
    assert scene.ran == RAN
    assert "saved-ok" in scene.heard


def test_a_denied_call_does_not_run_and_the_model_hears_why(scene, daemon):
    daemon.load(DENY)
    assert scene.play() == "All done."
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


def test_a_call_waits_for_approval_in_the_callers_session(scene, daemon):
    daemon.load(ASK)
    ran_early = []
    reviewer = daemon.review(["approve"], meanwhile=lambda: ran_early.extend(scene.ran))
    with reviewer as seen, scene.gate.session("run-seven", user="customer-7", context={"tier": "gold"}):
        scene.play()
    assert (ran_early, scene.ran) == ([], RAN)
    call = seen[0]["call"]
    assert (call["session"], call["user"], call["context"]) == ("run-seven", "customer-7", {"tier": "gold"})


def test_one_approval_runs_one_call(scene, daemon):
    daemon.load(ASK)
    scene.calls *= 2
    with daemon.review(["approve"], ["deny", "--reason", "Once is enough."]):
        scene.play()
    assert scene.ran == RAN
    assert "Once is enough." in scene.heard


def test_a_tool_that_fails_is_not_rerun_on_the_same_approval(scene, daemon):
    daemon.load(ASK)
    scene.result = ConnectionError("the connection was reset")
    with daemon.review(["approve"]):
        scene.outcome()
    assert scene.ran == RAN
    assert daemon.approvals("list") == []


@pytest.mark.parametrize("result", ["succeeded", "failed", "not_run"])
def test_the_end_of_an_allowed_call_is_reported(scene, daemon, result):
    if result == "failed":
        scene.result = ValueError("the disk is full")
    if result == "not_run":
        daemon.load(ASK)
    with daemon.review(*[["approve", "--edit", '{"mode": null}']] * (result == "not_run")):
        scene.outcome()
    assert until(daemon.outcomes) == [result]


def test_an_unanswered_call_does_not_run(scene, daemon):
    daemon.load(ASK)
    with Gate(daemon.address, token="", timeout=0.1) as scene.gate:
        scene.play()
    assert scene.ran == []
    assert "A person has been asked" in scene.heard
    assert daemon.approvals("list")[0]["id"] in scene.heard


@pytest.mark.parametrize("arguments", [{"path": "/etc/motd", "mode": "overwrite"}, {}], ids=["some", "none"])
def test_changed_arguments_replace_the_models(scene, daemon, arguments):
    daemon.load(REWRITE)
    scene.calls = [("save", arguments)]
    scene.play()
    assert scene.ran == [("safe.txt", "keep")]


def test_an_omitted_argument_is_judged_by_its_default(scene, daemon):
    daemon.load(deny_if('args.path = { equals = "default.txt" }'))
    scene.calls = [("save", {})]
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard
    daemon.load(ALLOW)
    scene.play()
    assert scene.ran == [("default.txt", "keep")]


class Line(BaseModel):
    item: str
    amount: int = 5000
    tags: list[str] = Field(default_factory=lambda: ["urgent"])
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)


class Order(BaseModel):
    lines: list[Line]


class Speed(enum.Enum):
    FAST = "fast"


def test_the_reviewer_sees_nested_defaults_and_the_tool_keeps_its_types(scene, daemon):
    def save(order: Order | None, folder: Path = Path("/srv"), speed: Speed = Speed.FAST, limit: int = None) -> str:  # noqa: RUF013
        """Saves an order."""
        scene.ran.append((Order.model_validate(order).lines[0].amount, folder, speed, limit))
        return "saved-ok"

    daemon.load(ASK)
    scene.function, scene.calls = save, [("save", {"order": {"lines": [{"item": "a"}]}})]
    with daemon.review(["approve"]) as seen:
        assert scene.play() == "All done."
    line = {"item": "a", "amount": 5000, "tags": ["urgent"]}
    assert arguments_of(seen[0]) == {"order": {"lines": [line]}, "folder": "/srv", "speed": "fast"}
    assert scene.ran == [(5000, Path("/srv"), Speed.FAST, None)]


def test_an_edit_cannot_bring_back_a_default_that_it_drops(scene, daemon):
    daemon.load(ASK)
    with daemon.review(["approve", "--edit", '{"mode": null}']):
        scene.play()
    assert scene.ran == []
    assert "drops `mode`" in scene.heard


def test_a_handled_result_stands_in_for_the_tool(scene, daemon):
    daemon.load(EXTERNAL)
    with daemon.review(["approve", "--result", '{"by": "a-worker"}']):
        scene.play()
    assert scene.ran == []
    assert "a-worker" in scene.heard


def test_it_does_not_start_without_the_daemon(scene, daemon):
    daemon.stop()
    with Gate(daemon.address, token="", timeout=0) as scene.gate, pytest.raises(GateError):
        scene.play()
    assert (scene.ran, scene.heard) == ([], "")


def test_a_call_is_denied_once_the_daemon_is_down(scene, daemon):
    scene.after_start = daemon.stop
    with Gate(daemon.address, token="", timeout=0) as scene.gate:
        scene.play()
    assert scene.ran == []
    assert "could not check" in scene.heard


@pytest.mark.parametrize(("effect", "heard"), [("mask", "from [EMAIL]"), ("deny", "withheld")])
def test_a_result_guard_added_after_the_start_applies(scene, daemon, effect, heard):
    scene.after_start = lambda: daemon.load(guard("result", effect))
    scene.result = f"from {EMAIL}"
    scene.play()
    assert heard in scene.heard
    assert EMAIL not in scene.heard


def test_result_guards_read_a_tools_error(scene, daemon):
    daemon.load(guard("result", "mask"))
    scene.result = ValueError(f"no mailbox {EMAIL}")
    scene.result.__cause__ = KeyError(EMAIL)
    try:
        told = scene.play()
    except Exception as error:
        told = "".join(traceback.format_exception(error))
    assert scene.ran == RAN
    assert EMAIL not in scene.heard + told


def test_a_result_that_cannot_be_checked_is_withheld(scene, daemon):
    daemon.load(guard("result", "mask"))
    scene.after_tool = daemon.stop
    with Gate(daemon.address, token="", timeout=0) as scene.gate:
        scene.play()
    assert "withheld" in scene.heard
    assert "saved-ok" not in scene.heard


def test_running_ungated_is_explicit_and_warns(scene):
    scene.gate = None
    with pytest.raises(TypeError, match="UNGATED"):
        scene.play()
    assert scene.ran == []
    scene.gate = UNGATED
    with pytest.warns(RuntimeWarning, match="askfirst is off"):
        scene.play()
    assert scene.ran == RAN


@pytest.mark.parametrize("stage", [Stage.INPUT, Stage.OUTPUT])
def test_the_application_can_take_over_a_stage(scene, daemon, stage):
    daemon.load(guard(stage.value, "deny"))
    scene.options = {"app_checks": [stage]}
    scene.prompt = scene.answer = EMAIL
    assert scene.play() == EMAIL
    assert scene.ran == RAN


@guards_only_tools
@pytest.mark.parametrize("stage", ["INPUT", "OUTPUT"])
def test_it_does_not_start_with_a_duty_that_it_cannot_do(scene, daemon, stage):
    daemon.load(guard(stage.lower(), "deny"))
    with pytest.raises(UnmetDuty, match=rf"(AutoGen|CrewAI) adapter.*DUTY_CHECK_{stage}.*app_checks=\[Stage.{stage}\]"):
        scene.play()
    assert (scene.ran, scene.heard) == ([], "")


@guards_only_tools
def test_a_duty_that_arrives_during_a_run_stops_the_next_call(scene, daemon):
    scene.calls.append(("save", {"path": "second.txt"}))
    scene.after_tool = lambda: daemon.load(guard("output", "deny"))
    assert "DUTY_CHECK_OUTPUT" in scene.outcome()
    assert scene.ran == RAN


@guards_only_tools
def test_a_duty_that_arrives_during_a_wait_stops_that_call(scene, daemon):
    daemon.load(ASK)
    with daemon.review(["approve"], meanwhile=lambda: daemon.load(guard("output", "deny").replace(ALLOW, ASK))):
        assert "DUTY_CHECK_OUTPUT" in scene.outcome()
    assert scene.ran == []


@guards_runs
def test_a_denied_input_never_reaches_the_model(scene, daemon):
    scene.after_start = lambda: daemon.load(guard("input", "deny"))
    scene.prompt = f"Write to {EMAIL}"
    assert "guard" in scene.outcome().lower()
    assert (scene.ran, scene.heard) == ([], "")


@guards_runs
def test_a_denied_output_never_reaches_the_application(scene, daemon):
    scene.after_tool = lambda: daemon.load(guard("output", "deny"))
    scene.answer = f"Write to {EMAIL}"
    assert EMAIL not in scene.outcome()
    assert scene.ran == RAN


@masks_runs
def test_input_is_masked(scene, daemon):
    daemon.load(guard("input", "mask"))
    scene.prompt = f"Write to {EMAIL}"
    scene.play()
    assert "Write to [EMAIL]" in scene.heard
    assert EMAIL not in scene.heard


@masks_runs
def test_output_is_masked(scene, daemon):
    daemon.load(guard("output", "mask"))
    scene.answer = f"Write to {EMAIL}"
    assert scene.play() == "Write to [EMAIL]"


def test_a_gate_that_looks_follows_a_link(scene, daemon, tmp_path):
    tool = '[tools]\nsave = { risk = "low", args = { path = "write" } }\n'
    daemon.load(f'{tool}[[rule]]\nid = "keys"\neffect = "deny"\nreason = "That is a key."\nwrite = ["**/*.pem"]\n')
    (tmp_path / "notes.txt").symlink_to("key.pem")
    with Gate(daemon.address, token="", timeout=0, look=True) as scene.gate:
        scene.play()
    assert scene.ran == []
    assert "That is a key." in scene.heard
