"""What every adapter does, whatever its framework: keep up with the policy's duties, decide calls, apply guards."""

from __future__ import annotations

import asyncio
import json
import logging
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from types import EllipsisType
from typing import Any

from .. import Decision, Denied, Duty, Gate, GateError, Stage, Verdict, _values
from .._defaults import Schema, dropped_default, with_defaults
from .._exceptions import Screen, screen_exception
from .._outcome import Outcome
from ._pause import Pause

log = logging.getLogger("askfirst")

_DUTY_OF = {Stage.INPUT: Duty.CHECK_INPUT, Stage.OUTPUT: Duty.CHECK_OUTPUT, Stage.RESULT: Duty.CHECK_RESULTS}
_TOOL_DUTIES = {Duty.APPLY_CHANGED_ARGUMENTS, Duty.USE_HANDLED_RESULTS, Duty.CHECK_RESULTS}
_WITHHELD = "The tool ran, but its result was withheld."
_UNREACHABLE = ("UNAVAILABLE", "DEADLINE_EXCEEDED")


class Ungated(Enum):
    UNGATED = "ungated"


# In place of a gate. None is refused, so that an unset variable cannot turn the gate off.
UNGATED = Ungated.UNGATED


class UnmetDuty(GateError):
    """The policy needs something that this adapter cannot do."""


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Any
    call_id: str = ""
    server: str = ""
    # What the tool declares about its arguments. A function, so that a failure to read it denies the call.
    schemas: Callable[[], Iterable[Schema]] = tuple

    def filled(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return with_defaults(arguments, self.declared())

    def declared(self) -> Iterator[Schema]:
        yield from self.schemas()


@dataclass(frozen=True)
class Run:
    """The tool may run, once, with these arguments. The adapter tells `outcome` how it ended."""

    arguments: dict[str, Any]
    outcome: Outcome


@dataclass(frozen=True)
class Reply:
    """The model gets this in place of a result, unless there is a `pause` and the adapter can suspend the run."""

    value: Any
    is_error: bool = True
    pause: Pause | None = None

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)


class Enforcer:
    """One gate in one framework. `applies` names the stages, besides results, that the adapter guards.

    With `pause`, no call waits for a person. Its reply has a `Pause`, and the resumed run must decide the call again.
    """

    def __init__(
        self,
        framework: str,
        gate: Gate,
        *,
        applies: Collection[Stage] = (),
        app_checks: Collection[Stage] = (),
        pause: bool = False,
    ) -> None:
        if not set(app_checks) <= {Stage.INPUT, Stage.OUTPUT}:
            raise ValueError("app_checks takes only Stage.INPUT and Stage.OUTPUT")
        self.framework = framework
        self.gate = gate
        self.pauses = pause
        self._app_checks = frozenset(app_checks)
        self._covered = _TOOL_DUTIES | {_DUTY_OF[stage] for stage in (*applies, *app_checks)}
        self._policy = gate.describe()
        self.require_duties()

    def __deepcopy__(self, _: object) -> Enforcer:
        # Frameworks copy agents, and a copy keeps its gate.
        return self

    def require_duties(self) -> None:
        unmet = self._policy.duties - self._covered
        if not unmet:
            return
        names = ", ".join(sorted(f"DUTY_{duty.name}" for duty in unmet))
        stages = ", ".join(f"Stage.{stage.name}" for stage, duty in _DUTY_OF.items() if duty in unmet)
        fix = f"call gate.check_content in the application and pass app_checks=[{stages}]" if stages else "upgrade it"
        raise UnmetDuty(
            f"the {self.framework} adapter cannot do {names}, which the policy needs: {fix}, or change the policy"
        )

    def refresh(self) -> None:
        """With the daemon down, the last known duties hold: guards then fail, and calls are denied."""
        try:
            self._policy = self.gate.describe()
        except GateError as error:
            log.warning("cannot read the policy's duties: %s", error)
        self.require_duties()

    def guards(self, stage: Stage) -> bool:
        return _DUTY_OF[stage] in self._policy.duties and stage not in self._app_checks

    def refuse_streaming(self) -> None:
        self.refresh()
        if self.guards(Stage.OUTPUT):
            raise UnmetDuty(
                f"the {self.framework} adapter cannot do DUTY_CHECK_OUTPUT on a stream, which the policy needs: turn "
                "streaming off, or pass the text through gate.screen_stream and pass app_checks=[Stage.OUTPUT]"
            )

    def decide(self, call: Call, *, timeout: float | EllipsisType = ...) -> Run | Reply:
        """Raises only UnmetDuty. Every other failure of the gate is a denial."""
        if not isinstance(call.arguments, Mapping):
            return _NOT_AN_OBJECT
        timeout = 0 if self.pauses else timeout
        try:
            filled = call.filled(call.arguments)
            decision = self.gate.check(call.tool, filled, server=call.server, call_id=call.call_id, timeout=timeout)
        except GateError as error:
            return self._unchecked(call, error)
        return self._follow(call, filled, decision, self.gate._outcome(decision))

    async def adecide(self, call: Call, *, timeout: float | EllipsisType = ...) -> Run | Reply:
        if not isinstance(call.arguments, Mapping):
            return _NOT_AN_OBJECT
        timeout = 0 if self.pauses else timeout
        try:
            filled = call.filled(call.arguments)
            decision = await self.gate.acheck(
                call.tool, filled, server=call.server, call_id=call.call_id, timeout=timeout
            )
        except GateError as error:
            return self._unchecked(call, error)
        outcome = self.gate._outcome(decision)
        if decision.policy_version == self._policy.policy_version and decision.verdict is not Verdict.HANDLED:
            return self._follow(call, filled, decision, outcome)
        with outcome.on_error("not_run"):
            return await asyncio.to_thread(self._follow, call, filled, decision, outcome)

    def _unchecked(self, call: Call, error: GateError) -> Reply:
        """A run that can pause outlasts an outage. A denial would end it, and leave a person's yes uncollected."""
        if self.pauses and error.code in _UNREACHABLE:
            log.warning("%r is paused, because the gate gave no answer: %s", call.tool, error)
            return self._held(call, "", f"The tool did not run, because askfirst could not check it: {error}")
        return _unanswered(call, error)

    def _held(self, call: Call, approval_id: str, text: str) -> Reply:
        return Reply(text, pause=Pause(approval_id, call.tool, call.call_id) if self.pauses else None)

    def _follow(self, call: Call, filled: dict[str, Any], decision: Decision, outcome: Outcome) -> Run | Reply:
        with outcome.on_error("not_run"):
            step = self._next_step(call, filled, decision, outcome)
        if isinstance(step, Reply):
            outcome.report("not_run")
        return step

    def _next_step(self, call: Call, filled: dict[str, Any], decision: Decision, outcome: Outcome) -> Run | Reply:
        if decision.policy_version != self._policy.policy_version:
            try:
                self._policy = self.gate.describe()
            except GateError as error:
                return _unanswered(call, error)
        self.require_duties()
        if decision.verdict in (Verdict.ALLOW, Verdict.ALLOW_CHANGED):
            return _allowed(call, filled, decision, outcome)
        if decision.verdict is Verdict.HANDLED:
            shown = self.show(call, decision.result)
            return shown if isinstance(shown, Reply) else Reply(shown, is_error=False)
        if decision.verdict is Verdict.PENDING:
            text = "The tool did not run. A person has been asked: make the same call again to go on waiting."
            return self._held(call, decision.approval_id, f"{text} The approval's id is {decision.approval_id}.")
        return Reply(f"The tool did not run. {decision.reason}")

    def show(self, call: Call, result: Any) -> Any:
        """What the model may see of a result, or a Reply that says why it sees nothing."""
        return self._shown(call, lambda screen: screen(result)) if self.guards(Stage.RESULT) else result

    def _shown(self, call: Call, apply: Callable[[Screen], Any]) -> Any:
        try:
            return apply(lambda value: self.gate.screen_result(value, tool=call.tool, server=call.server))
        except Denied as denied:
            return Reply(f"{_WITHHELD} {denied.reason}")
        except GateError as error:
            log.error("the result of %r was withheld: %s", call.tool, error)
            return Reply(f"{_WITHHELD} askfirst could not check it.")

    async def ashow(self, call: Call, result: Any) -> Any:
        return await asyncio.to_thread(self.show, call, result) if self.guards(Stage.RESULT) else result

    def show_error(self, call: Call, error: Exception) -> BaseException:
        """Frameworks hand an exception's text to the model, so it is a result too. Raise this with `raise_alone`."""
        if not self.guards(Stage.RESULT):
            return error
        shown = self._shown(call, lambda screen: screen_exception(error, screen))
        return shown if isinstance(shown, BaseException) else RuntimeError(shown.text)

    async def ashow_error(self, call: Call, error: Exception) -> BaseException:
        return await asyncio.to_thread(self.show_error, call, error)

    def screen(self, stage: Stage, content: Any) -> Any:
        """What may be used of a run's input or output. Raises Denied or GateError."""
        self.refresh()
        if not self.guards(stage):
            return content
        # Needs pydantic, which comes with each framework but not with this package.
        from ._content import screen_content

        return screen_content(self.gate, stage, content)

    async def ascreen(self, stage: Stage, content: Any) -> Any:
        return await asyncio.to_thread(self.screen, stage, content)


_NOT_AN_OBJECT = Reply("The tool did not run. Its arguments must be a JSON object.")


def _allowed(call: Call, filled: dict[str, Any], decision: Decision, outcome: Outcome) -> Run | Reply:
    arguments = decision.arguments
    # The tool would put its default in place of a dropped argument, and the reviewer has not approved that value.
    if decision.verdict is Verdict.ALLOW_CHANGED and decision.cause == "approved":
        try:
            dropped = dropped_default(arguments, call.declared())
        except GateError as error:
            return _unanswered(call, error)
        if dropped:
            return Reply(
                f"The tool did not run. The approved call drops `{dropped}`, whose default nobody has approved: "
                "the edit or rewrite must set it instead."
            )
    # A tool may write to its default, so it keeps that object wherever it is still what was allowed.
    defaults = (filled.keys() - call.arguments.keys()) & arguments.keys()
    kept = {name: filled[name] for name in defaults if _values.same(filled[name], arguments[name])}
    return Run(arguments | kept, outcome)


def _unanswered(call: Call, error: GateError) -> Reply:
    log.error("%r was denied, because the gate gave no answer: %s", call.tool, error)
    return Reply(f"The tool did not run, because askfirst could not check it: {error}")


def unwrap(shown: Any) -> Any:
    return shown.text if isinstance(shown, Reply) else shown


def gate_or_warn(framework: str, gate: Gate | Ungated) -> Gate | None:
    if gate is UNGATED:
        warnings.warn(f"askfirst is off: {framework} runs every tool unchecked", RuntimeWarning, stacklevel=3)
        return None
    if not isinstance(gate, Gate):
        raise TypeError("pass a Gate, or askfirst.adapters.UNGATED to run without one")
    return gate


class UncheckedTools:
    """Tools that the adapter never sees run, such as a provider's own. Each must be named to be tolerated."""

    def __init__(self, framework: str, names: Collection[str]) -> None:
        if isinstance(names, str):
            raise TypeError("unchecked_tools takes a list of names")
        self._framework = framework
        self._names = frozenset(names)
        if names:
            warnings.warn(f"askfirst does not check {', '.join(sorted(names))}", RuntimeWarning, stacklevel=3)

    def admit(self, tool: Any) -> None:
        name = (tool.get("name") or tool.get("type") or next(iter(tool), "")) if isinstance(tool, dict) else tool.name
        if name not in self._names:
            raise GateError(
                f"the {self._framework} adapter cannot check the tool {name!r}: replace it with a function tool, "
                f"or pass unchecked_tools=[{name!r}]"
            )


def is_gated(target: object) -> bool:
    return hasattr(type(target), "_askfirst")


def mix_in(target: object, mixin: type, **attributes: Any) -> None:
    """Changes the class and not the instance, because frameworks make their copies of an agent from its class."""
    base = type(target)
    if is_gated(target):
        raise ValueError(f"this {base.__name__} already has a gate: protect each one once, inner agents first")
    # Python swaps a class only for one of the same layout, which it takes from the first base.
    layout = type(base.__name__, (base,), {})
    target.__class__ = type(base.__name__, (layout, mixin, base), {"__module__": base.__module__, **attributes})
