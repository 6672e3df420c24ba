"""The reviewer's side of askfirst."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import math
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from datetime import datetime

from . import _approvals, _history, _waiting
from ._approvals import Approval, Approve, Refuse
from ._errors import GateError
from ._history import DecisionRecord
from ._results import Verdict
from ._tls import File, TlsFiles
from ._transport import Exchange, Transport
from ._watch import Watch, log
from .v1 import review_pb2 as pb

Reply = Approve | Refuse | bool | None
Callback = Callable[[Approval], Reply | Awaitable[Reply]]


class Reviewer:
    """Answers approvals with a callback. None, an exception or any unexpected value leaves the approval pending.

    The last two are logged to the logger `askfirst`. `run` and `arun` reconnect, and go on until `close`.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca_cert: File = None,
        client_cert: File = None,
        client_key: File = None,
    ) -> None:
        if address is None:
            address = os.environ.get("ASKFIRST_REVIEW_ADDR") or "127.0.0.1:7411"
        if token is None:
            token = os.environ.get("ASKFIRST_REVIEW_TOKEN", "")
        if not token:
            raise ValueError("a reviewer needs a token: pass token=, or set ASKFIRST_REVIEW_TOKEN")
        self._transport = Transport("ReviewService", address, token, TlsFiles(ca_cert, client_cert, client_key))
        self._watches: set[Watch] = set()
        self._closed = False

    def close(self) -> None:
        """Ends `run` and `arun`, from any thread. An answer that has not been sent is dropped."""
        self._closed = True
        for watch in self._watches.copy():
            watch.stop()
        self._transport.close()

    def __enter__(self) -> Reviewer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, callback: Callback) -> None:
        """Calls `callback` on this thread, for one approval at a time, until `close`."""
        if _is_async(callback):
            return asyncio.run(self.arun(callback))
        self._transport.run(self._connect())
        changed = threading.Event()
        with self._watching(changed.set) as watch:
            while True:
                changed.clear()
                if watch.stopped:
                    return None
                if (approval := watch.take()) is None:
                    changed.wait()
                    continue
                with self._logging_failure(approval):
                    reply = callback(_approvals.read(approval))
                    if inspect.isawaitable(reply):
                        reply = asyncio.run(_awaited(reply))
                    self._transport.run(self._resolve(approval, reply))

    async def arun(self, callback: Callback, *, concurrency: int = 1) -> None:
        """Runs until `close` or cancellation. A callback is cancelled if its approval ends or changes first."""
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        await self._transport.arun(self._connect())
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        tasks: dict[asyncio.Task[None], pb.Approval | None] = {}

        def wake(_: object = None) -> None:
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(changed.set)

        with self._watching(wake) as watch:
            try:
                while True:
                    changed.clear()
                    if watch.stopped:
                        return
                    tasks = {task: shown for task, shown in tasks.items() if not task.done()}
                    for task, shown in tasks.items():
                        # A thread cannot be cancelled, so it keeps its place until it returns.
                        if shown is not None and _is_async(callback) and not watch.is_current(shown):
                            task.cancel()
                            # Once only: a second cancel would interrupt the callback's cleanup.
                            tasks[task] = None
                    while len(tasks) < concurrency and (approval := watch.take()) is not None:
                        task = asyncio.create_task(self._answer(approval, callback))
                        task.add_done_callback(wake)
                        tasks[task] = approval
                    await changed.wait()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def search_decisions(
        self,
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        agent: str = "",
        user: str = "",
        tool: str = "",
        rule_id: str = "",
        reviewer: str = "",
        verdict: Verdict | None = None,
        page_size: int = 0,
    ) -> Iterator[DecisionRecord]:
        """Yields every matching decision but the plain allows, latest first, and fetches pages as they are needed."""
        request = _history.search_request(
            start, end, verdict, page_size, agent=agent, user=user, tool=tool, rule_id=rule_id, reviewer=reviewer
        )
        while True:
            yield from self._transport.run(_next_page(request))
            if not request.page_token:
                return

    async def asearch_decisions(
        self,
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        agent: str = "",
        user: str = "",
        tool: str = "",
        rule_id: str = "",
        reviewer: str = "",
        verdict: Verdict | None = None,
        page_size: int = 0,
    ) -> AsyncIterator[DecisionRecord]:
        request = _history.search_request(
            start, end, verdict, page_size, agent=agent, user=user, tool=tool, rule_id=rule_id, reviewer=reviewer
        )
        while True:
            for record in await self._transport.arun(_next_page(request)):
                yield record
            if not request.page_token:
                return

    async def _answer(self, approval: pb.Approval, callback: Callback) -> None:
        with self._logging_failure(approval):
            shown = _approvals.read(approval)
            reply = callback(shown) if _is_async(callback) else await asyncio.to_thread(callback, shown)
            if inspect.isawaitable(reply):
                reply = await reply
            await self._transport.arun(self._resolve(approval, reply))

    def _connect(self) -> Exchange[None]:
        """Fails soon on a wrong address or token, which the loop that reconnects would hide."""
        try:
            request = pb.ListApprovalsRequest(page_size=1)
            yield from _waiting.call("ListApprovals", request, pb.ListApprovalsResponse, math.inf)
        except GateError:
            if not self._closed:
                raise

    def _resolve(self, approval: pb.Approval, reply: object) -> Exchange[None]:
        request = _approvals.resolution(approval, reply)
        give_up = time.monotonic() + _waiting.RESTART_SECONDS
        while request is not None:
            try:
                # Safe to repeat: the daemon takes one vote from a reviewer on one revision.
                yield from _waiting.call("ResolveApproval", request, pb.ResolveApprovalResponse, math.inf)
                return
            except GateError as error:
                if error.code in ("FAILED_PRECONDITION", "ABORTED"):
                    log.info("the answer to approval %s came too late: %s", approval.id, error)
                    return
                if error.code != "UNAVAILABLE" or time.monotonic() > give_up:
                    raise

    @contextlib.contextmanager
    def _watching(self, wake: Callable[[], object]) -> Generator[Watch, None, None]:
        watch = Watch(self._transport, wake)
        self._watches.add(watch)
        try:
            if self._closed:
                watch.stop()
            yield watch
        except GateError:
            if not self._closed:
                raise
        finally:
            watch.stop()
            self._watches.discard(watch)

    @contextlib.contextmanager
    def _logging_failure(self, approval: pb.Approval) -> Generator[None, None, None]:
        try:
            yield
        except Exception:
            if not self._closed:
                log.exception("approval %s was left unanswered", approval.id)


def _next_page(request: pb.SearchDecisionsRequest) -> Exchange[list[DecisionRecord]]:
    """Moves the request on. Only an empty token ends a search, since a page in the middle may be empty."""
    page = yield from _waiting.call("SearchDecisions", request, pb.SearchDecisionsResponse, math.inf)
    request.page_token = page.next_page_token
    return [_history.record(decision) for decision in page.decisions]


def _is_async(callback: Callback) -> bool:
    return inspect.iscoroutinefunction(callback) or inspect.iscoroutinefunction(type(callback).__call__)


async def _awaited(reply: Awaitable[Reply]) -> Reply:
    return await reply
