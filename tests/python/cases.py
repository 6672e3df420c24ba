"""A folder of cases: policy.toml, and cases.jsonl with one `askfirst eval` call and its `expect` on each line."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Case:
    call: dict[str, Any]
    expected_effects: list[str]


@dataclass(frozen=True)
class Suite:
    policy: Path
    cases: list[Case]


def load_suite(folder: Path) -> Suite:
    cases = []
    for number, line in enumerate((folder / "cases.jsonl").read_bytes().splitlines()):
        call = {"session": f"case-{number}", **json.loads(line)}
        expected_effects = call.pop("expect").split("|")
        cases.append(Case(call, expected_effects))
    assert cases, f"{folder} holds no cases"
    return Suite(folder / "policy.toml", cases)
