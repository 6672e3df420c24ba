"""Guards applied to what is not one string: a tool's result, and a stream of output."""

from __future__ import annotations

import json
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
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
    def shown(text: str) -> Exchange[str]:
        return _shown(caller, Stage.RESULT, text, tool, server)

    try:
        data = _values.plain(value, "the result", lenient=True)
    except _values.Unencodable as error:
        raise Denied(f"The result was withheld, because guards cannot check it: {error}.") from None

    # First the texts as they are, since JSON's escapes would hide a line break or a quote from a pattern.
    texts: dict[str, None] = {}
    _map_texts(data, lambda text: texts.setdefault(text) or text)
    if texts:
        separator = _separator(texts)
        masked = (yield from shown(separator.join(texts))).split(separator)
        if len(masked) != len(texts):
            raise Denied("The result was withheld, because a guard's match spans several of its values.")
        data = _map_texts(data, dict(zip(texts, masked, strict=True)).__getitem__)

    # Then as JSON, since a password is known only by the name that it stands under.
    if isinstance(data, dict | list) and texts:
        try:
            data = json.loads((yield from shown(json.dumps(data, ensure_ascii=False))))
        except ValueError:
            raise Denied("The result was withheld, because masking it would break its structure.") from None
    return _values.restore(value, data, lenient=True)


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


def _shown(caller: Caller, stage: Stage, text: str, tool: str = "", server: str = "") -> Exchange[str]:
    screening = yield from caller.check_content(stage, text, tool, server)
    if screening.verdict is Verdict.DENY:
        raise Denied(screening.reason)
    return screening.text


def _separator(texts: Iterable[str]) -> str:
    """A line that none of the texts has, of a control character that no detector reads as a space or skips."""
    mark = "\x01"
    while any(mark in text for text in texts):
        mark *= 2
    return f"\n{mark}\n"


def _map_texts(data: Any, change: Callable[[str], str]) -> Any:
    """Changes each string, number and member name, as the daemon does with arguments."""
    if isinstance(data, list):
        return [_map_texts(item, change) for item in data]
    if isinstance(data, dict):
        members: dict[str, Any] = {}
        repeats: dict[str, int] = {}
        for name, member in data.items():
            new_name = mask = change(name)
            while new_name in members:
                repeats[mask] = repeats.get(mask, 1) + 1
                new_name = f"{mask} {repeats[mask]}"
            members[new_name] = _map_texts(member, change)
        return members
    if data is None or isinstance(data, bool):
        return data
    text = data if isinstance(data, str) else json.dumps(data)
    changed = change(text)
    return data if changed == text else changed
