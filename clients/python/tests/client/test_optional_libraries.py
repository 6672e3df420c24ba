import pydantic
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
