"""Tells how an allowed call ended. Success can unlock other calls, so an end that is not seen is not reported.

These get no report:

- A generator that is not exhausted, or any other iterator or future that a tool returns.
- In Agno, a `ToolResult`, which every MCP tool returns.
- In CrewAI with native tool calls, a tool that delegates to an agent with tools, and without them a cached result.
- In LangChain and Pydantic AI, a tool that interrupts or defers its own call.
- In the OpenAI Agents SDK, an MCP tool or an agent as a tool, unless it raises.
- In PraisonAI, text that starts with `Error`, a call from the model's own code, and a call that a guardrail changed.
"""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent.futures import Future
from typing import Any

from ._results import RunResult

# What a framework makes of a generator or a coroutine that it prints and never runs.
_PRINTED = re.compile(r"<(async_generator|generator|coroutine) object ")


class Outcome:
    """The first report is the one that counts. Without `send`, there is nothing to report."""

    def __init__(self, send: Callable[[RunResult], None] | None = None) -> None:
        self._send = send

    def report(self, result: RunResult) -> None:
        send, self._send = self._send, None
        if send is not None:
            send(result)

    @contextlib.contextmanager
    def on_error(self, result: RunResult) -> Generator[None, None, None]:
        try:
            yield
        except BaseException:
            self.report(result)
            raise

    def returned(self, value: Any) -> Any:
        """Gives what to use in place of the tool's value, whose work may still lie ahead."""
        if self._send is None:
            return value
        if inspect.isgenerator(value) and not inspect.isawaitable(value):
            return self._generator(value)
        if inspect.isasyncgen(value):
            return self._async_generator(value)
        if inspect.iscoroutine(value):
            return self._coroutine(value)
        is_lazy = isinstance(value, Iterator | AsyncIterator | Awaitable | Future)
        if not is_lazy and not (isinstance(value, str) and _PRINTED.match(value)):
            self.report("succeeded")
        return value

    async def _coroutine(self, coroutine: Awaitable[Any]) -> Any:
        with self._until_the_end():
            return self.returned(await coroutine)

    def _generator(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        with self._until_the_end():
            value = yield from generator
        self.report("succeeded")
        return value

    async def _async_generator(self, generator: AsyncGenerator[Any, Any]) -> AsyncGenerator[Any, Any]:
        with self._until_the_end(), contextlib.suppress(StopAsyncIteration):
            item = await anext(generator)
            while True:
                try:
                    sent = yield item
                except GeneratorExit:
                    await generator.aclose()
                    raise
                except BaseException as error:
                    item = await generator.athrow(error)
                else:
                    item = await generator.asend(sent)
        self.report("succeeded")

    @contextlib.contextmanager
    def _until_the_end(self) -> Generator[None, None, None]:
        try:
            yield
        except BaseException as error:
            # A generator that is closed early has neither failed nor finished.
            if not isinstance(error, GeneratorExit):
                self.report("failed")
            raise
