"""Input and output guards on what frameworks pass around: text, lists of content blocks, and structured output."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .. import Denied, Gate, Stage
from .._screening import screen_data

_MEDIA_BLOCKS = ("image", "image_url", "input_image", "audio", "input_audio", "video")


def screen_content(gate: Gate, stage: Stage, content: Any) -> Any:
    """Returns `content` itself if nothing is masked."""
    try:
        data = to_jsonable_python(content)
        sent = _without_media(data) if stage is Stage.INPUT else data
        masked = _restore(gate._transport.run(screen_data(gate._caller(None, None), stage, sent)), sent, data)
        if masked == data:
            return content
        if isinstance(content, BaseModel):
            return type(content).model_validate(masked)
        if data == content:
            return masked
    except (ValueError, RecursionError):
        pass
    raise Denied(f"The {stage.value} was withheld, because guards cannot read or mask its structure.")


def _without_media(data: Any) -> Any:
    if isinstance(data, list):
        return [_without_media(item) for item in data]
    if not isinstance(data, dict):
        return data
    return None if data.get("type") in _MEDIA_BLOCKS else {name: _without_media(it) for name, it in data.items()}


def _restore(masked: Any, sent: Any, data: Any) -> Any:
    """Puts the media of `data` back. Raises ValueError if a name is masked, since frameworks rely on names."""
    if masked == sent:
        return data
    if isinstance(sent, list):
        return [_restore(*items) for items in zip(masked, sent, data, strict=True)]
    if not isinstance(sent, dict):
        return masked
    if masked.keys() != sent.keys():
        raise ValueError("a member's name was masked")
    return {name: _restore(masked[name], sent[name], data[name]) for name in sent}
