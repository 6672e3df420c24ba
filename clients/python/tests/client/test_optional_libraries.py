import traceback
from typing import Annotated, Literal

import pydantic
import pytest
from askfirst import Denied, GateError
from askfirst.v1 import gate_pb2 as pb
from opentelemetry import trace


def test_the_trace_context_is_passed_on(stand_in, style):
    gate, seen = stand_in(CheckToolCall=pb.CheckToolCallResponse(verdict=pb.VERDICT_ALLOW))
    check = style.method(gate, "check")
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(0xAB, 0xCD, False, trace.TraceFlags(1)))):
        check("read")
    check("read")
    assert [metadata.get("traceparent") for metadata in seen] == [f"00-{0xAB:032x}-{0xCD:016x}-01", None]


class Letter(pydantic.BaseModel):
    to: str = pydantic.Field(exclude=True)


class Person(pydantic.BaseModel):
    name: str

    @pydantic.computed_field
    def email(self) -> str:
        return f"{self.name}@example.com"


def test_a_model_s_excluded_field_is_judged_and_changed(gate):
    ran = []
    gate.guard(lambda letter: ran.append(letter), name="note")(Letter(to="ann@example.com"))
    assert ran == [Letter(to="[EMAIL]")]


def test_a_model_s_computed_field_is_screened(gate):
    assert gate.screen_result(Person(name="ann"), tool="read") == {"name": "ann", "email": "[EMAIL]"}


def test_groups_and_validation_errors_are_screened(gate):
    def fail(error):
        raise error

    address = "ann@example.com"
    with pytest.raises(ExceptionGroup) as group:  # noqa: F821
        gate.guard(lambda: fail(ExceptionGroup("both", [KeyError(address), OSError()])), name="read")()  # noqa: F821
    assert repr(group.value.exceptions) == "(KeyError('[EMAIL]'), OSError())"
    # The message shortens the input, and `errors()` has all of it.
    with pytest.raises(ValueError, match="validation error") as invalid:
        gate.guard(lambda: Person(name=["a" * 99, address, "z" * 99]), name="read")()
    assert address not in f"{getattr(invalid.value, 'errors', list)()} {traceback.format_exception(invalid.value)}"


class Push(pydantic.BaseModel):
    kind: Literal["push"]
    force: bool = True


class Pull(pydantic.BaseModel):
    kind: Literal["pull"]
    depth: int = 1


class Loose(pydantic.BaseModel):
    wipe: bool = True


def test_the_policy_sees_the_defaults_that_pydantic_adds(daemon, gate):
    daemon.restart(
        'allowed_tools = ["read"]\n[[rule]]\nid = "no"\neffect = "deny"\ntools = ["*"]\n'
        "args.step.force = { equals = true }\n"
        '[[rule]]\nid = "big"\neffect = "deny"\ntools = ["*"]\nargs.amount = { gt = 100, exists = true }\n'
    )

    def guarded(function):
        return gate.guard(pydantic.validate_call(function), name="read")

    def run(step: Annotated[Push | Pull, pydantic.Field(discriminator="kind")] | None):
        return step

    def refund(amount: int = pydantic.Field(5000)):
        return amount

    def unclear(step: Pull | Loose):
        return step

    assert guarded(run)({"kind": "pull"}).model_fields_set == {"kind", "depth"}
    assert guarded(refund)(5) == 5
    for call in (lambda: guarded(run)({"kind": "push"}), guarded(refund)):
        with pytest.raises(Denied):
            call()
    with pytest.raises(GateError, match="give `wipe` a value"):
        guarded(unclear)({"kind": "pull", "depth": "many"})


def test_an_edit_cannot_bring_back_a_field_s_default(daemon, gate, background):
    @gate.guard
    @pydantic.validate_call
    def deploy(step: Push):
        raise AssertionError("it ran")

    waiting = background(deploy, {"kind": "push"})
    daemon.answer(values_json='{"step": {"force": null}}')
    with pytest.raises(GateError, match="drop force"):
        waiting.result()
