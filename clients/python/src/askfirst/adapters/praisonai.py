"""PraisonAI: `agent = protect(Agent(...), gate)`.

Its own extension points do not hold. Approval backends are skipped for repeated calls and under
PRAISONAI_AUTO_APPROVE. Hooks time out, cannot remove an argument, and hide their reason from the model.

The gate replaces the default prompt for, or refusal of, dangerous tools. An `approval=` or PRAISONAI_TOOL_SAFETY that
you set applies as well. A call that your hook changes, or that the model's own code makes, is checked but does not
wait for a person. A plan goes to a person even with `auto_approve_plan`, and each of its calls is still checked. A
denied input or output raises Denied.
"""

from __future__ import annotations

import asyncio
import contextlib
import copy
import inspect
import os
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from praisonaiagents.agent.agent import Agent
from praisonaiagents.agents.agents import AgentTeam
from praisonaiagents.approval.backends import AutoApproveBackend
from praisonaiagents.planning.approval import ApprovalCallback
from praisonaiagents.planning.plan import Plan
from praisonaiagents.planning.plan import PlanStep as PraisonStep
from praisonaiagents.tools.base import ToolResult

from .. import Denied, Gate, GateError, PlanDecision, PlanStep, Stage, StillPending, Verdict, _schemas, _values
from .._defaults import Schema
from .._exceptions import raise_alone
from .._outcome import Outcome
from .._scope import Scope, current_scope, entered
from ._enforcer import Call, Enforcer, Reply, Run, Ungated, gate_or_warn, is_gated, log, mix_in, unwrap

__all__ = ["plan_approval", "protect"]

AgentOrTeam = TypeVar("AgentOrTeam", bound=Agent | AgentTeam)
_SEARCH_BRIDGES = ("tool_search", "tool_describe", "tool_call")
_OVERRIDDEN = (
    "execute_tool",
    "execute_tool_async",
    "_execute_tool_impl",
    "_execute_tool_async_impl",
    "_check_tool_policy_and_guardrails",
    "_start_stream",
    "_start_with_planning",
    "_get_planning_agent",
)
_OVERRIDDEN_IN_TEAMS = (
    "_request_approval",
    "_request_approval_sync",
    "_get_planning_agent",
    "_create_agent_from_config",
    "_run_with_planning",
    "_arun_with_planning",
    "run_all_tasks",
    "arun_all_tasks",
)


def protect(agent: AgentOrTeam, gate: Gate | Ungated, *, app_checks: Collection[Stage] = ()) -> AgentOrTeam:
    """Gates an agent or a team in place, with its plans."""
    if (live := gate_or_warn("PraisonAI", gate)) is None:
        return agent
    enforcer = Enforcer("PraisonAI", live, applies=(Stage.INPUT, Stage.OUTPUT), app_checks=app_checks)
    if isinstance(agent, AgentTeam):
        _require(agent, _OVERRIDDEN_IN_TEAMS)
        mix_in(agent, _GatedTeam, _askfirst=enforcer)
        agent.auto_approve_plan = False
        _protect_members(agent, enforcer)
    else:
        _protect(agent, enforcer)
    return agent


def plan_approval(gate: Gate, *, on_reject: Callable[[Plan], None] | None = None) -> ApprovalCallback:
    """A callback that puts a plan to a person. It allows no tool call: `protect` checks those."""
    # A plan has no input or output to guard.
    return _PlanApproval(Enforcer("PraisonAI", gate, app_checks=(Stage.INPUT, Stage.OUTPUT)), on_reject)


def _require(target: object, methods: Collection[str]) -> None:
    if not all(hasattr(target, method) for method in methods):
        raise GateError(f"the PraisonAI adapter does not support this {type(target).__name__}, or this version")


def _protect(agent: Any, enforcer: Enforcer) -> None:
    _require(agent, _OVERRIDDEN)
    if getattr(agent, "backend", None) is not None:
        raise GateError("the PraisonAI adapter cannot check tools that run in a managed backend: remove `backend`")
    mix_in(agent, _GatedAgent, _askfirst=enforcer)
    _replace_default_approval(agent)
    _protect_all([getattr(handoff, "agent", handoff) for handoff in agent.handoffs or []], enforcer)


def _protect_all(agents: list[Any], enforcer: Enforcer) -> None:
    for agent in agents:
        if agent is not None and not is_gated(agent):
            _protect(agent, enforcer)


def _protect_members(team: Any, enforcer: Enforcer) -> None:
    _protect_all([*team.agents, *(task.agent for task in team.tasks.values())], enforcer)


def _protect_planner(planner: Any, enforcer: Enforcer, *, asks: bool) -> Any:
    if planner is not None and not is_gated(planner):
        _require(planner, ("_get_agent", "create_plan_sync"))
        mix_in(planner, _GatedPlanner, _askfirst=enforcer, _asks=asks)
    return planner


def _replace_default_approval(agent: Any) -> None:
    """By default PraisonAI refuses, or asks again about, what a reviewer has approved. The user's setting stays."""
    if agent._approval_config is None and not os.environ.get("PRAISONAI_TOOL_SAFETY"):
        agent._perm_deny = frozenset()
        agent._approval_backend = AutoApproveBackend()


@dataclass
class _Permit:
    """Carries a yes from the outside of PraisonAI's timeouts, hooks and retries to the tool inside them."""

    tool: str
    arguments: dict[str, Any]
    outcome: Outcome
    spent: bool = False
    failure: str = "The tool was not run again."


_permit: ContextVar[_Permit | None] = ContextVar("askfirst_praisonai_permit", default=None)


@contextlib.contextmanager
def _permitting(call: Call, run: Run) -> Iterator[None]:
    permit = _Permit(call.tool, copy.deepcopy(run.arguments), run.outcome)
    token = _permit.set(permit)
    try:
        yield
    finally:
        if not permit.spent:
            run.outcome.report("not_run")
        _permit.reset(token)


# The call that is on its way through the application's approval backend and guardrails.
_judged: ContextVar[_Permit | None] = ContextVar("askfirst_praisonai_judged", default=None)


@contextlib.contextmanager
def _running(agent: Any, tool: str, run: Run) -> Iterator[None]:
    token, scope = _judged.set(_Permit(tool, copy.deepcopy(run.arguments), run.outcome)), current_scope()
    _busy_scopes(agent).append(scope)
    try:
        with run.outcome.on_error("failed"):
            yield
    finally:
        _busy_scopes(agent).remove(scope)
        _judged.reset(token)


def _busy_scopes(agent: Any) -> list[Scope]:
    """The session, user and context of each call that the agent is running."""
    scopes: list[Scope] = vars(agent).setdefault("_askfirst_scopes", [])
    return scopes


def _redeem(call: Call) -> Run | Reply | None:
    """None means that this is not the call that was checked, as when a hook has changed it."""
    permit = _permit.get()
    if permit is None:
        return None
    if permit.spent:
        return Reply(permit.failure)
    permit.spent = True
    if permit.tool == call.tool and _values.same(permit.arguments, call.arguments):
        return Run(call.arguments, permit.outcome)
    permit.outcome.report("not_run")
    return None


def _noted(outcome: Outcome, result: Any) -> Any:
    permit = _permit.get()
    if permit is not None and isinstance(result, dict) and result.get("error"):
        permit.failure = str(result["error"])
    first = result[0] if isinstance(result, list) and result else result
    if isinstance(first, dict) and first.get("error") not in (None, False):
        outcome.report("not_run" if first.get("approval_denied") or first.get("permission_denied") else "failed")
    elif isinstance(result, ToolResult) and not result.success:
        outcome.report("failed")
    # MCP tools return their errors as such text, but so may a tool that worked.
    return result if isinstance(result, str) and result.startswith("Error") else outcome.returned(result)


def _inner_answer(reply: Reply) -> Any:
    # PraisonAI does not retry a result with this mark.
    return {"error": reply.text, "approval_denied": True} if reply.is_error else reply.text


def _declared(agent: Any, tool: Any) -> Iterator[Schema]:
    if tool is None:
        return
    describe = None if inspect.isclass(tool) else getattr(tool, "get_schema", getattr(tool, "to_openai_tool", None))
    schema = describe()["function"].get("parameters") if describe else None
    # What `@tool` makes takes any keywords, and hands them to the function that it wraps.
    function = getattr(tool, "_func", None) or agent._resolve_callable_signature_target(tool)
    if inspect.isclass(tool):
        function = getattr(tool, "_run", function)
    yield from _schemas.of_function(function, only=(schema.get("properties") or ()) if schema else None)
    yield schema or {}


class _GatedAgent:
    _askfirst: Enforcer

    def __init__(self, *args: Any, **options: Any) -> None:
        # Only clones are made this way.
        super().__init__(*args, **options)
        _replace_default_approval(self)

    def _base(self) -> Any:
        return super()

    def _as_it_would_run(self, name: str, arguments: Any, call_id: str | None, tools: Any = None) -> Call:
        """PraisonAI runs `Delete-File` as `delete_file`, and passes `Path=` as `path`. The policy must see those."""
        agent = self._base()
        named = (
            agent._iter_active_named_tools() if tools is None else ((agent._get_tool_display_name(t), t) for t in tools)
        )
        tool = next((tool for known, tool in named if known == name), None)
        if tool is None and tools is None and (tool := agent._self_repair_tool_name(name)) is not None:
            name = agent._get_tool_display_name(tool)
        if tool is not None and isinstance(arguments, dict):
            arguments = agent._cast_arguments(agent._resolve_callable_signature_target(tool), arguments)
        return Call(name, {} if arguments is None else arguments, call_id or "", schemas=lambda: _declared(agent, tool))

    def execute_tool(self, function_name: str, arguments: Any, tool_call_id: str | None = None) -> Any:
        if function_name in _SEARCH_BRIDGES and getattr(self, "_tool_search_config", None) is not None:
            # The tool behind a bridge comes back through here.
            return self._base().execute_tool(function_name, arguments, tool_call_id)
        call = self._as_it_would_run(function_name, arguments, tool_call_id)
        step = self._askfirst.decide(call)
        if isinstance(step, Reply):
            return step.text
        try:
            with _permitting(call, step):
                result = self._base().execute_tool(call.tool, step.arguments, tool_call_id)
        except Exception as error:
            raise_alone(self._askfirst.show_error(call, error))
        return unwrap(self._askfirst.show(call, result))

    async def execute_tool_async(
        self, function_name: str, arguments: Any, tool_call_id: str | None = None, tools_override: Any = None
    ) -> Any:
        call = self._as_it_would_run(function_name, arguments, tool_call_id, tools_override)
        step = await self._askfirst.adecide(call)
        if isinstance(step, Reply):
            return step.text
        try:
            with _permitting(call, step):
                result = await self._base().execute_tool_async(call.tool, step.arguments, tool_call_id, tools_override)
        except Exception as error:
            raise_alone(await self._askfirst.ashow_error(call, error))
        return unwrap(await self._askfirst.ashow(call, result))

    # These three never wait for a person: after PraisonAI's timeout, a late yes would run a call that nobody awaits.
    def _execute_tool_impl(self, function_name: str, arguments: Any) -> Any:
        step = _redeem(Call(function_name, arguments))
        if step is None:
            step = self._askfirst.decide(self._as_it_would_run(function_name, arguments, None), timeout=0)
        if isinstance(step, Reply):
            return _inner_answer(step)
        with _running(self, function_name, step):
            return _noted(step.outcome, self._base()._execute_tool_impl(function_name, step.arguments))

    async def _execute_tool_async_impl(
        self, function_name: str, arguments: Any, tool_call_id: str | None = None, tools_override: Any = None
    ) -> Any:
        step = _redeem(Call(function_name, arguments))
        if step is None:
            call = self._as_it_would_run(function_name, arguments, tool_call_id, tools_override)
            step = await self._askfirst.adecide(call, timeout=0)
        if isinstance(step, Reply):
            return _inner_answer(step)
        run = self._base()._execute_tool_async_impl
        with _running(self, function_name, step):
            return _noted(step.outcome, await run(function_name, step.arguments, tool_call_id, tools_override))

    def _check_tool_policy_and_guardrails(self, function_name: str, arguments: Any, tools: Any = None) -> Any:
        """The last step that can change a call, and the only one that a call from the model's own code takes."""
        verdict = self._base()._check_tool_policy_and_guardrails(function_name, arguments, tools)
        judged = _judged.get()
        if judged is not None and judged.tool == function_name:
            if not isinstance(verdict, dict) and _values.same(judged.arguments, verdict[1]):
                return verdict
            judged.outcome.report("not_run")
        if isinstance(verdict, dict):
            return verdict
        # The model's code may call from a thread that has inherited no session.
        scopes = set(_busy_scopes(self)) if judged is None else {current_scope()}
        step: Run | Reply = Reply("The tool did not run, because its session cannot be told. Call it directly.")
        if len(scopes) == 1:
            with entered(scopes.pop()):
                call = self._as_it_would_run(function_name, verdict[1], None, tools)
                step = self._askfirst.decide(call, timeout=0)
        if isinstance(step, Reply):
            return {"error": step.text, "approval_denied": True}
        return None, step.arguments

    def _start_with_planning(self, prompt: Any, **options: Any) -> Any:
        return self._base()._start_with_planning(self._askfirst.screen(Stage.INPUT, prompt), **options)

    def _get_planning_agent(self) -> Any:
        return _protect_planner(self._base()._get_planning_agent(), self._askfirst, asks=True)

    def chat(self, prompt: Any, *args: Any, **options: Any) -> Any:
        if self._streams(options):
            self._askfirst.refuse_streaming()
        answer = self._base().chat(self._askfirst.screen(Stage.INPUT, prompt), *args, **options)
        return self._askfirst.screen(Stage.OUTPUT, answer)

    async def achat(self, prompt: Any, *args: Any, **options: Any) -> Any:
        if self._streams(options):
            await asyncio.to_thread(self._askfirst.refuse_streaming)
        answer = await self._base().achat(await self._askfirst.ascreen(Stage.INPUT, prompt), *args, **options)
        return await self._askfirst.ascreen(Stage.OUTPUT, answer)

    def _start_stream(self, prompt: Any, **options: Any) -> Any:
        self._askfirst.refuse_streaming()
        return self._base()._start_stream(self._askfirst.screen(Stage.INPUT, prompt), **options)

    def _streams(self, options: dict[str, Any]) -> bool:
        return bool(getattr(self, "stream", False) if options.get("stream") is None else options["stream"])


class _GatedPlanner:
    _askfirst: Enforcer
    # A team has a step of approval. A single agent carries out whatever its planner returns.
    _asks: bool

    def _base(self) -> Any:
        return super()

    def _get_agent(self) -> Any:
        """A planner that has tools makes an agent of its own to run them."""
        agent = self._base()._get_agent()
        _protect_all([agent], self._askfirst)
        return agent

    def create_plan_sync(self, request: str, *args: Any, **options: Any) -> Plan:
        plan = self._base().create_plan_sync(request, *args, **options)
        if not self._asks:
            return plan
        if not plan.steps:
            # The agent would go ahead with the request itself.
            plan.steps = [PraisonStep(description=request)]
        decision = self._askfirst.gate.check_plan(plan.name, _steps(plan))
        if decision.verdict is not Verdict.ALLOW:
            reason = f"The plan was not carried out. {decision.reason}"
            if decision.verdict is Verdict.PENDING:
                raise StillPending(reason, approval_id=decision.approval_id)
            raise Denied(reason)
        plan.approve()
        return plan


class _GatedTeam:
    """A team takes no callback, and with no terminal it approves every plan."""

    _askfirst: Enforcer

    def _base(self) -> Any:
        return super()

    def _request_approval_sync(self, plan: Plan) -> bool:
        return _PlanApproval(self._askfirst)(plan)

    async def _request_approval(self, plan: Plan) -> bool:
        return await _PlanApproval(self._askfirst).async_call(plan)

    def _get_planning_agent(self) -> Any:
        return _protect_planner(self._base()._get_planning_agent(), self._askfirst, asks=False)

    def _create_agent_from_config(self, agent_config: Any) -> Any:
        agent = self._base()._create_agent_from_config(agent_config)
        _protect_all([agent], self._askfirst)
        return agent

    def run_all_tasks(self) -> Any:
        _prepare(self, self._askfirst)
        return self._base().run_all_tasks()

    async def arun_all_tasks(self) -> Any:
        await asyncio.to_thread(_prepare, self, self._askfirst)
        return await self._base().arun_all_tasks()

    def _run_with_planning(self) -> Any:
        _prepare(self, self._askfirst)
        return self._base()._run_with_planning()

    async def _arun_with_planning(self) -> Any:
        await asyncio.to_thread(_prepare, self, self._askfirst)
        return await self._base()._arun_with_planning()


def _prepare(team: Any, enforcer: Enforcer) -> None:
    """Gates the agents that have joined. A planner or a manager reads the tasks before any agent's guards do."""
    _protect_members(team, enforcer)
    team.auto_approve_plan = False
    if team.planning or team.process == "hierarchical":
        for task in team.tasks.values():
            task.name, task.description = enforcer.screen(Stage.INPUT, [task.name, task.description])


class _PlanApproval(ApprovalCallback):  # type: ignore[misc]
    def __init__(self, enforcer: Enforcer, on_reject: Callable[[Plan], None] | None = None) -> None:
        super().__init__(approve_fn=self.__call__, on_reject=on_reject)
        self._gate = enforcer.gate

    def __call__(self, plan: Plan) -> bool:
        try:
            return self._settle(plan, self._gate.check_plan(plan.name, _steps(plan)))
        except GateError as error:
            return self._reject(plan, str(error))

    async def async_call(self, plan: Plan) -> bool:
        try:
            return self._settle(plan, await self._gate.acheck_plan(plan.name, _steps(plan)))
        except GateError as error:
            return self._reject(plan, str(error))

    def _settle(self, plan: Plan, decision: PlanDecision) -> bool:
        if decision.verdict is not Verdict.ALLOW:
            return self._reject(plan, decision.reason)
        plan.approve()
        return True

    def _reject(self, plan: Plan, reason: str) -> bool:
        log.warning("the plan %r was not approved: %s", plan.name, reason)
        if self.on_reject is not None:
            self.on_reject(plan)
        return False


def _steps(plan: Plan) -> list[PlanStep]:
    """Prose, because PraisonAI's steps name tools but have no arguments for a reviewer to approve."""
    return [
        PlanStep(f"{step.description} (tools: {', '.join(step.tools)})" if step.tools else step.description)
        for step in plan.steps
    ]
