"""Input and output guards on what frameworks pass around: text, lists of content blocks, and structured output."""

from __future__ import annotations

import json
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .. import Denied, Gate, Stage, Verdict

_MEDIA_BLOCKS = ("image", "image_url", "input_image", "audio", "input_audio", "video")


def screen_content(gate: Gate, stage: Stage, content: Any) -> Any:
    """Returns `content` itself if nothing is masked."""

    def shown(text: str) -> str:
        screening = gate.check_content(stage, text)
        if screening.verdict not in (Verdict.ALLOW, Verdict.ALLOW_CHANGED):
            raise Denied(screening.reason)
        return screening.text

    def walk(data: Any) -> Any:
        if isinstance(data, str):
            return shown(data) if data else data
        if isinstance(data, list):
            return [walk(item) for item in data]
        if not isinstance(data, dict) or (stage is Stage.INPUT and data.get("type") in _MEDIA_BLOCKS):
            return data
        members = {name: walk(member) for name, member in data.items()}
        # Again as JSON, since a password is known only by the name that it stands under.
        leaves = {name: member for name, member in members.items() if not isinstance(member, dict | list)}
        masked = json.loads(shown(json.dumps(leaves, ensure_ascii=False)))
        if masked.keys() != leaves.keys():
            raise ValueError("a member's name was masked")
        return members | masked

    try:
        data = to_jsonable_python(content)
        masked = walk(data)
        if masked == data:
            return content
        if isinstance(content, BaseModel):
            return type(content).model_validate(masked)
        if data == content:
            return masked
    except (ValueError, RecursionError):
        pass
    raise Denied(f"The {stage.value} was withheld, because guards cannot read or mask its structure.")
