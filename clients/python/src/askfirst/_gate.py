"""The agent's side of askfirst."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import uuid
from collections.abc import AsyncIterable, AsyncIterator, Callable, Collection, Generator, Iterable, Iterator, Mapping
from types import EllipsisType
from typing import Any, TypeVar, cast, overload

from . import _screening
from ._caller import Caller
from ._functions import Guard, Parameters
from ._outcome import Outcome
from ._reports import Reports
from ._results import (
    Answer,
    ApprovalState,
    Cleared,
    Decision,
    Description,
    Field,
    Link,
    PlanDecision,
    PlanStep,
    Risk,
    RunResult,
    Screening,
    Stage,
)
from ._scope import current_scope, entered
from ._tls import File, TlsFiles
from ._transport import Exchange, Transport
from ._waiting import deadline_after

Function = TypeVar("Function", bound=Callable[..., Any])
Folder = str | os.PathLike[str] | None
# `...` takes the gate's own timeout.
Timeout = float | EllipsisType | None


class Gate:
    """A connection to the daemon, which threads and event loops can share. It connects on first use.

    `timeout` is how many seconds a call waits for a person; None waits until the approval ends. `cwd` follows the
    process unless it is given, and `workspace` stays where `cwd` was when the gate was made. `ca_cert`,
    `client_cert` and `client_key` name PEM files for an https address, and are read now. With `look`, each check of
    a call first looks for symbolic links and protected files, so the tools must run on this file system, in `cwd`. It
    also walks what Git ignores, and raises GateError if a link or a protected file appears during a wait.

    A folder that is "" is not sent. HTTP proxies are ignored. A call raises GateError if the daemon is unreachable for
    2 seconds, or does not reply within 10. Once a person has been asked, these limits are 60 seconds and 2 minutes.
    Cancelling a task leaves its approval open. A lost reply is retried with the same `request_id`.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        agent: str = "",
        token: str | None = None,
        ca_cert: File = None,
        client_cert: File = None,
        client_key: File = None,
        user: str = "",
        context: Mapping[str, str] | None = None,
        cwd: Folder = None,
        workspace: Folder = None,
        home: Folder = None,
        timeout: float | None = None,
        look: bool = False,
    ) -> None:
        deadline_after(timeout)
        if look and not _absolute("." if cwd is None else cwd).startswith("/"):
            raise ValueError("look needs the folder in which the tools run: set cwd to a POSIX path, or leave it out")
        if address is None:
            address = os.environ.get("ASKFIRST_ADDR") or "127.0.0.1:7410"
        if token is None:
            token = os.environ.get("ASKFIRST_AGENT_TOKEN", "")
        self._transport = Transport("GateService", address, token, TlsFiles(ca_cert, client_cert, client_key))
        self._defaults = Caller(
            agent=agent,
            session="",
            user=user,
            context=dict(context or {}),
            cwd=None if cwd is None else _absolute(cwd),
            workspace=_absolute(workspace if workspace is not None else cwd if cwd is not None else "."),
            home=_absolute(os.path.expanduser("~") if home is None else home),
            timeout=timeout,
            look=look,
            reports=Reports(self._transport),
        )

    @property
    def agent(self) -> str:
        return self._defaults.agent

    def close(self) -> None:
        """Calls that are waiting, and all later ones, raise GateError. Reports get a second to be sent."""
        try:
            self._defaults.reports.flush()
        finally:
            self._transport.close()

    def __enter__(self) -> Gate:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def session(
        self, name: str | None = None, *, user: str | None = None, context: Mapping[str, str] | None = None
    ) -> Generator[str, None, None]:
        """Names the session for every gate in this thread or task. With no name, it makes a new one.

        `user` replaces that of the gate or of an enclosing session, and `context` is laid over theirs.
        """
        if name == "":
            raise ValueError("a session needs a name: the empty one is shared with every other client")
        scope = current_scope().narrowed(name or uuid.uuid4().hex, user, context)
        with entered(scope):
            yield scope.session

    def check(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        server: str = "",
        call_id: str = "",
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
        min_risk: Risk | None = None,
        require_approval: bool = False,
        note: str = "",
        links: Iterable[Link] = (),
        request_id: str = "",
        timeout: Timeout = ...,
    ) -> Decision:
        """Decides a call, waiting for a person if need be. A denial is returned; GateError means no answer.

        `request_id` is random unless it is given. Give the same one only to repeat a check whose answer you never got.
        """
        return self._transport.run(
            self._caller(agent, session, timeout, user=user, context=context).check(
                tool,
                arguments,
                server=server,
                call_id=call_id,
                min_risk=min_risk,
                require_approval=require_approval,
                note=note,
                links=links,
                request_id=request_id,
            )
        )

    async def acheck(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        server: str = "",
        call_id: str = "",
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
        min_risk: Risk | None = None,
        require_approval: bool = False,
        note: str = "",
        links: Iterable[Link] = (),
        request_id: str = "",
        timeout: Timeout = ...,
    ) -> Decision:
        return await self._transport.arun(
            self._caller(agent, session, timeout, user=user, context=context).check(
                tool,
                arguments,
                server=server,
                call_id=call_id,
                min_risk=min_risk,
                require_approval=require_approval,
                note=note,
                links=links,
                request_id=request_id,
            )
        )

    def report(
        self, decision: Decision | str, result: RunResult, *, agent: str | None = None, session: str | None = None
    ) -> None:
        """Records how an allowed call ended. A `Decision` knows its agent and session, and a decision's id does not."""
        self._transport.run(self._report(decision, result, agent, session))

    async def areport(
        self, decision: Decision | str, result: RunResult, *, agent: str | None = None, session: str | None = None
    ) -> None:
        await self._transport.arun(self._report(decision, result, agent, session))

    def approval_state(
        self, approval_id: str, *, agent: str | None = None, session: str | None = None
    ) -> ApprovalState:
        """Reads one of the session's approvals, and spends no yes."""
        return self._transport.run(self._caller(agent, session).approval_state(approval_id))

    async def aapproval_state(
        self, approval_id: str, *, agent: str | None = None, session: str | None = None
    ) -> ApprovalState:
        return await self._transport.arun(self._caller(agent, session).approval_state(approval_id))

    def list_paths(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        server: str = "",
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
    ) -> tuple[str, ...]:
        """The paths that a call touches. Give `check` those that lead elsewhere as `links`."""
        return self._transport.run(
            self._caller(agent, session, user=user, context=context).list_paths(tool, arguments, server)
        )

    async def alist_paths(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        server: str = "",
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
    ) -> tuple[str, ...]:
        return await self._transport.arun(
            self._caller(agent, session, user=user, context=context).list_paths(tool, arguments, server)
        )

    def check_content(
        self,
        stage: Stage,
        text: str,
        *,
        tool: str = "",
        server: str = "",
        agent: str | None = None,
        session: str | None = None,
    ) -> Screening:
        """Applies the guards of one stage to a text."""
        return self._transport.run(self._caller(agent, session).check_content(stage, text, tool, server))

    async def acheck_content(
        self,
        stage: Stage,
        text: str,
        *,
        tool: str = "",
        server: str = "",
        agent: str | None = None,
        session: str | None = None,
    ) -> Screening:
        return await self._transport.arun(self._caller(agent, session).check_content(stage, text, tool, server))

    def screen_result(
        self, value: Any, *, tool: str, server: str = "", agent: str | None = None, session: str | None = None
    ) -> Any:
        """Returns what may be shown of a tool's result, `value` itself if nothing is masked, or raises Denied."""
        return self._transport.run(_screening.screen_result(self._caller(agent, session), value, tool, server))

    async def ascreen_result(
        self, value: Any, *, tool: str, server: str = "", agent: str | None = None, session: str | None = None
    ) -> Any:
        return await self._transport.arun(_screening.screen_result(self._caller(agent, session), value, tool, server))

    def describe(self, tools: Iterable[str] = (), *, agent: str | None = None) -> Description:
        """Says what the policy needs from a client, and how it treats `tools`."""
        return self._transport.run(self._caller(agent).describe(tools))

    async def adescribe(self, tools: Iterable[str] = (), *, agent: str | None = None) -> Description:
        return await self._transport.arun(self._caller(agent).describe(tools))

    def check_plan(
        self,
        title: str,
        steps: Iterable[PlanStep],
        *,
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
        timeout: Timeout = ...,
    ) -> PlanDecision:
        """Puts a whole plan to a person once. Each of its calls must still be checked."""
        return self._transport.run(
            self._caller(agent, session, timeout, user=user, context=context).check_plan(title, steps)
        )

    async def acheck_plan(
        self,
        title: str,
        steps: Iterable[PlanStep],
        *,
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
        timeout: Timeout = ...,
    ) -> PlanDecision:
        return await self._transport.arun(
            self._caller(agent, session, timeout, user=user, context=context).check_plan(title, steps)
        )

    def ask(
        self,
        prompt: str,
        fields: Iterable[Field] = (),
        *,
        route: str = "",
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        timeout: Timeout = ...,
    ) -> Answer:
        """Asks a person for values. With no fields, there is one string named `answer`."""
        return self._transport.run(self._caller(agent, session, timeout, user=user).ask(prompt, fields, route))

    async def aask(
        self,
        prompt: str,
        fields: Iterable[Field] = (),
        *,
        route: str = "",
        agent: str | None = None,
        session: str | None = None,
        user: str | None = None,
        timeout: Timeout = ...,
    ) -> Answer:
        return await self._transport.arun(self._caller(agent, session, timeout, user=user).ask(prompt, fields, route))

    def clear_approvals(
        self, approval_id: str = "", *, agent: str | None = None, session: str | None = None
    ) -> Cleared:
        """Drops the session's grants and cancels its open approvals, or only the one named."""
        return self._transport.run(self._caller(agent, session).clear_approvals(approval_id))

    async def aclear_approvals(
        self, approval_id: str = "", *, agent: str | None = None, session: str | None = None
    ) -> Cleared:
        return await self._transport.arun(self._caller(agent, session).clear_approvals(approval_id))

    def screen_stream(
        self, chunks: Iterable[str], *, agent: str | None = None, session: str | None = None
    ) -> Iterator[str]:
        """Yields what may be shown of streamed output, or raises Denied. With output guards, it waits for the end."""
        return _screening.screen_stream(self._transport, self._caller(agent, session), chunks)

    def ascreen_stream(
        self, chunks: AsyncIterable[str], *, agent: str | None = None, session: str | None = None
    ) -> AsyncIterator[str]:
        return _screening.ascreen_stream(self._transport, self._caller(agent, session), chunks)

    @overload
    def guard(
        self,
        function: Function,
        /,
        *,
        name: str | None = None,
        server: str = "",
        risk: Risk | None = None,
        omit: Collection[str] = (),
        timeout: Timeout = ...,
    ) -> Function: ...
    @overload
    def guard(
        self,
        /,
        *,
        name: str | None = None,
        server: str = "",
        risk: Risk | None = None,
        omit: Collection[str] = (),
        timeout: Timeout = ...,
    ) -> Callable[[Function], Function]: ...
    def guard(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        server: str = "",
        risk: Risk | None = None,
        omit: Collection[str] = (),
        timeout: Timeout = ...,
    ) -> Any:
        """Checks each call of a function, and then its result or error. The policy does not see `omit`.

        `*args` is a list under its name, and the members of `**kwargs` stand beside the other parameters. Enums, paths,
        UUIDs, dates, Decimals, dataclasses and pydantic 2 models become JSON. A rewrite or an edit that removes a
        parameter raises GateError, unless its default is None, false, zero or empty.
        """
        decorate = self._decorator(name, server, risk, omit, timeout, require_approval=False)
        return decorate if function is None else decorate(function)

    @overload
    def require_approval(
        self,
        function: Function,
        /,
        *,
        name: str | None = None,
        server: str = "",
        risk: Risk | None = None,
        omit: Collection[str] = (),
        timeout: Timeout = ...,
    ) -> Function: ...
    @overload
    def require_approval(
        self,
        /,
        *,
        name: str | None = None,
        server: str = "",
        risk: Risk | None = None,
        omit: Collection[str] = (),
        timeout: Timeout = ...,
    ) -> Callable[[Function], Function]: ...
    def require_approval(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        server: str = "",
        risk: Risk | None = None,
        omit: Collection[str] = (),
        timeout: Timeout = ...,
    ) -> Any:
        """Like `guard`, but asks a person even where the policy would allow the call."""
        decorate = self._decorator(name, server, risk, omit, timeout, require_approval=True)
        return decorate if function is None else decorate(function)

    def _decorator(
        self,
        name: str | None,
        server: str,
        risk: Risk | None,
        omit: Collection[str],
        timeout: Timeout,
        *,
        require_approval: bool,
    ) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            if isinstance(function, type | staticmethod | classmethod) or not callable(function):
                raise TypeError("the gate's decorators take a function: put them directly above its `def`")
            tool = name or getattr(function, "__name__", "<lambda>")
            if tool == "<lambda>":
                raise TypeError("this function has no name for the policy to know it by: pass name=")
            guard = Guard(
                self._transport,
                lambda: self._caller(timeout=timeout),
                tool,
                server,
                risk,
                require_approval,
                Parameters(function, omit),
            )
            return cast(Function, guard.wrap(function))

        return decorate

    def _report(
        self, decision: Decision | str, result: RunResult, agent: str | None, session: str | None
    ) -> Exchange[None]:
        if isinstance(decision, str):
            return self._caller(agent, session).report(decision, result)
        caller = self._caller(decision.agent if agent is None else agent, session or decision.session)
        return caller.report(decision.decision_id, result)

    def _outcome(self, decision: Decision) -> Outcome:
        return self._caller(decision.agent, decision.session).outcome(decision)

    def _caller(
        self,
        agent: str | None = None,
        session: str | None = None,
        timeout: Timeout = ...,
        *,
        user: str | None = None,
        context: Mapping[str, str] | None = None,
    ) -> Caller:
        scope = current_scope().narrowed(session, user, context)
        return dataclasses.replace(
            self._defaults,
            agent=self._defaults.agent if agent is None else agent,
            session=scope.session,
            user=self._defaults.user if scope.user is None else scope.user,
            context={**self._defaults.context, **dict(scope.context)},
            timeout=self._defaults.timeout if isinstance(timeout, EllipsisType) else timeout,
        )


def _absolute(folder: str | os.PathLike[str]) -> str:
    """The empty string stays, and tells the daemon that the folder is not known."""
    return os.path.abspath(os.path.expanduser(folder)) if folder else ""
