"""Lists the tools that each real host or package offers, with the dotted path of every argument."""

import ast
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from hosts import DEADLINE_SECONDS, ClaudeCode, Codex, Gemini
from model import Call, Json

Offer = dict[str, set[str]]


def claude_code(packages: Path, folder: Path) -> Offer:
    deferred = Call("ToolSearch", {"query": "select:Monitor,NotebookEdit,WebFetch,WebSearch"})
    return _offer(ClaudeCode(packages, folder).run(deferred).schemas.items())


def gemini(packages: Path, folder: Path) -> Offer:
    """Its tools' arguments depend on its settings and its model."""
    other: Json = {
        "experimental": {"directWebFetch": True},
        "model": {"name": "gemini-3-pro-preview"},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "toolSandboxing": True},
        "tools": {"useRipgrep": False},
    }
    models = [Gemini(packages, folder, settings).run() for settings in ({}, other)]
    return _offer(tool for model in models for tool in model.schemas.items())


def codex(packages: Path, folder: Path) -> Offer:
    """Its hook gets `exec_command` as `Bash`, with `cmd` as `command`."""
    offer = _offer(Codex(packages, folder).run().schemas.items())
    offer["Bash"] = {"command" if name == "cmd" else name for name in offer.pop("exec_command")}
    return offer


def mcp_filesystem(packages: Path, folder: Path) -> Offer:
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages: list[Json] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    command = [packages / ".bin/mcp-server-filesystem", folder]
    output = subprocess.check_output(command, input=lines, text=True, timeout=DEADLINE_SECONDS)
    [tools] = [reply["result"]["tools"] for reply in map(json.loads, output.splitlines()) if reply.get("id") == 2]
    return _offer((tool["name"], tool["inputSchema"]) for tool in tools)


def praisonai(site: Path) -> Offer:
    """Any function or method can be handed to an agent, which then offers its parameters under its name."""
    offer: Offer = defaultdict(set)
    for path in (site / "praisonaiagents/tools").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                offer[node.name] |= {it.arg for it in ast.walk(node.args) if isinstance(it, ast.arg)} - {"self"}
    return dict(offer)


def _offer(tools: Iterable[tuple[str, Json]]) -> Offer:
    offer: Offer = defaultdict(set)
    for name, schema in tools:
        offer[name] |= set(_arguments(schema, ()))
    return dict(offer)


def _arguments(schema: Json, path: tuple[str, ...]) -> Iterator[str]:
    assert "$ref" not in schema, f"the arguments below {path} are not followed"
    inner = [(member, (*path, name)) for name, member in schema.get("properties", {}).items()]
    inner += [(choice, path) for keyword in ("allOf", "anyOf", "oneOf") for choice in schema.get(keyword, [])]
    if "properties" in schema.get("items", {}):
        inner.append((schema["items"], (*path, "*")))
    for member, member_path in inner:
        yield from _arguments(member, member_path)
    if path and not inner:
        yield ".".join(path)
