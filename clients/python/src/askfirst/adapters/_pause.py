"""What a paused run waits for, and the form in which frameworks store that."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

KEY = "askfirst"


@dataclass(frozen=True)
class Pause:
    """A call that has not run. `approval_id` is empty if the daemon could not be reached."""

    approval_id: str
    tool: str
    call_id: str


def to_data(pause: Pause) -> dict[str, Any]:
    """Plain JSON, which every checkpointer can store."""
    return {KEY: dataclasses.asdict(pause)}


def from_data(data: object) -> Pause | None:
    """None for what the application or one of its tools has paused with."""
    fields = data.get(KEY) if isinstance(data, Mapping) else None
    if not isinstance(fields, Mapping):
        return None
    return Pause(fields["approval_id"], fields["tool"], fields["call_id"])
