"""Guards applied to what is not one string: a tool's result, and a stream of output."""

from __future__ import annotations

import json
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

from . import _values
from ._caller import Caller
from ._errors import Denied, GateError
from ._results import Duty, Stage, Verdict
from ._transport import MAX_MESSAGE_BYTES, Exchange, Transport


def screen_result(caller: Caller, value: Any, tool: str, server: str) -> Exchange[Any]:
    if Duty.CHECK_RESULTS not in (yield from caller.describe()).duties:
        return value
    return (yield from apply_result_guards(caller, value, tool, server))


def apply_result_guards(caller: Caller, value: Any, tool: str, server: str) -> Exchange[Any]:
    try:
        data = _values.plain(value, "the result", lenient=True)
    except _values.Unencodable as error:
        raise Denied(f"The result was withheld, because guards cannot check it: {error}.") from None
    shown = yield from screen_data(caller, Stage.RESULT, data, tool, server)
    return _values.restore(value, shown, lenient=True)


def screen_data(caller: Caller, stage: Stage, data: Any, tool: str = "", server: str = "") -> Exchange[Any]:
    """Returns what the guards leave of a value of JSON's types, or raises Denied."""
    if data in (None, [], {}):
        return data
    if isinstance(data, str):
        return (yield from _shown(caller, stage, data, tool, server))
    try:
        text = json.dumps(data, ensure_ascii=False)
        shown = yield from _shown(caller, stage, text, tool, server, is_json=True)
        return data if shown == text else _in_order(json.loads(shown), data)
    except (ValueError, GateError) as error:
        if isinstance(error, GateError) and error.code != "INVALID_ARGUMENT":
            raise
    raise Denied(f"The {stage.value} was withheld, because guards cannot read or mask its structure.")


def screen_stream(transport: Transport, caller: Caller, chunks: Iterable[str]) -> Iterator[str]:
    if Duty.CHECK_OUTPUT not in transport.run(caller.describe()).duties:
        yield from chunks
        return
    held = _Held()
    for chunk in chunks:
        held.add(chunk)
    yield from transport.run(held.release(caller))


async def ascreen_stream(transport: Transport, caller: Caller, chunks: AsyncIterable[str]) -> AsyncIterator[str]:
    guarded = Duty.CHECK_OUTPUT in (await transport.arun(caller.describe())).duties
    held = _Held()
    async for chunk in chunks:
        if guarded:
            held.add(chunk)
        else:
            yield chunk
    for chunk in await transport.arun(held.release(caller)):
        yield chunk


class _Held:
    """The whole output. A pattern can match any length of text, so no earlier part is safe to release."""

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self._length = 0

    def add(self, chunk: str) -> None:
        if not isinstance(chunk, str):
            raise GateError(f"guards read text, not a {type(chunk).__name__}: take the text out of each chunk")
        self._length += len(chunk)
        if self._length > MAX_MESSAGE_BYTES:
            raise GateError("the output is too long to check: split it into several streams")
        if chunk:
            self._chunks.append(chunk)

    def release(self, caller: Caller) -> Exchange[list[str]]:
        if not self._chunks:
            return []
        text = "".join(self._chunks)
        shown = yield from _shown(caller, Stage.OUTPUT, text)
        return self._chunks if shown == text else [shown]


def _shown(
    caller: Caller, stage: Stage, text: str, tool: str = "", server: str = "", is_json: bool = False
) -> Exchange[str]:
    screening = yield from caller.check_content(stage, text, tool, server, is_json)
    if screening.verdict is Verdict.DENY:
        raise Denied(screening.reason)
    return screening.text


def _in_order(masked: Any, original: Any) -> Any:
    """The daemon sorts names, so this puts them back in the original's order. Masked names come last."""
    if isinstance(masked, list) and isinstance(original, list):
        return [_in_order(new, old) for new, old in zip(masked, original, strict=True)]
    if isinstance(masked, dict) and isinstance(original, dict):
        kept = {name: _in_order(masked[name], old) for name, old in original.items() if name in masked}
        return kept | {name: member for name, member in masked.items() if name not in kept}
    return masked
