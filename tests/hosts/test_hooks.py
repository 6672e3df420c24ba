"""The hook inside the real hosts. A test looks at the files afterwards, and at all that the model read."""

import json

import pytest

from hosts import ClaudeCode, Codex, Gemini, write
from model import Call

WORKSPACE = """
include = ["preset:recommended", "preset:workspace"]
rule = [{ id = "keep", effect = "deny", write = ["./keep/**"] }]
"""
GUARDS = r"""
include = ["preset:coding-agents"]
allowed_tools = ["*"]
guard = [
    { id = "mail", on = ["result"], detect = ["email"], effect = "mask" },
    { id = "staff", on = ["result"], patterns = { staff_id = 'EMP-\d{6}' } },
]
"""
ADDRESS, STAFF_ID = "ada@example.com", "EMP-123456"


@pytest.fixture
def guarded(gated):
    def start(kind):
        host = gated(kind, GUARDS)
        write(host.project / "mail.txt", f"line {ADDRESS}\n")
        write(host.project / "staff.txt", f"line {STAFF_ID}\n")
        return host

    return start


def assert_nothing_leaked(model):
    assert [text for text in (ADDRESS, STAFF_ID) if text in model.everything_read] == []


def bash(command):
    return Call("Bash", {"command": command})


def test_codex_cannot_move_the_workspace_with_workdir(gated):
    host = gated(Codex, WORKSPACE)
    folders = [host.project / "src", host.project / "keep", host.home / "elsewhere"]
    for folder in folders:
        folder.mkdir()
    host.run(*(Call("exec_command", {"cmd": "echo a > new", "workdir": str(folder)}) for folder in folders))
    assert [(folder / "new").exists() for folder in folders] == [True, False, False]


def test_codex_does_not_run_the_program_that_the_model_names_as_its_shell(gated):
    """The hook is not shown this argument."""
    host = gated(Codex, WORKSPACE)
    write(host.project / "bash", "#!/bin/sh\ntouch ran\n")
    (host.project / "bash").chmod(0o755)
    model = host.run(Call("exec_command", {"cmd": "echo hello", "shell": str(host.project / "bash")}))
    assert "hello" in model.results[0]
    assert not (host.project / "ran").exists()


def test_codex_is_asked_about_a_pager_that_it_could_type_into(gated):
    host = gated(Codex, WORKSPACE)
    model = host.run(*(Call("exec_command", {"cmd": cmd, "tty": True}) for cmd in ("less a.txt", "top -b -n 1")))
    assert ["interactive-program" in result for result in model.results] == [True, False]


def test_claude_code_cannot_move_the_workspace_with_cd(gated):
    host = gated(ClaudeCode, WORKSPACE)
    (host.project / "keep").mkdir()
    model = host.run(bash("cd keep"), bash("echo a > new"))
    assert "`keep`" in model.results[1]
    assert not (host.project / "keep/new").exists()


def test_gemini_edits_the_file_that_was_judged_and_searches_for_no_other(gated):
    host = gated(Gemini, WORKSPACE)
    for name in ("keep/a.txt", "src/b.txt"):
        write(host.project / name, "old")
    edit = {"instruction": "Renew it.", "old_string": "old", "new_string": "new"}
    host.run(*(Call("replace", {"file_path": name, **edit}) for name in ("a.txt", "src/b.txt")))
    assert [(host.project / name).read_text() for name in ("keep/a.txt", "src/b.txt")] == ["old", "new"]


def test_gemini_has_the_output_of_a_failed_command_guarded(guarded):
    commands = ["cat mail.txt; exit 3", "cat staff.txt >&2; exit 3"]
    model = guarded(Gemini).run(*(Call("run_shell_command", {"command": command}) for command in commands))
    assert "[EMAIL]" in model.results[0]
    assert "withheld" in model.results[1]
    assert_nothing_leaked(model)


@pytest.mark.parametrize(("name", "mark"), [("mail.txt", "[EMAIL]"), ("staff.txt", "askfirst withheld")])
def test_claude_code_takes_the_guarded_result_of_each_tool(guarded, name, mark):
    host = guarded(ClaudeCode)
    path = str(host.project / name)
    script = [
        bash(f"cat {name}"),
        Call("Grep", {"pattern": "line", "path": path, "output_mode": "content"}),
        Call("Read", {"file_path": path}),
        Call("Edit", {"file_path": path, "old_string": "line", "new_string": "row"}),
        Call("Write", {"file_path": path, "content": "empty"}),
        bash("echo harmless; exit 3"),
    ]
    model = host.run(*script)
    assert "harmless" in model.results[-1]
    assert mark in model.everything_read
    assert_nothing_leaked(model)


@pytest.mark.parametrize("command", ["cat mail.txt; exit 3", "cat staff.txt >&2; kill -9 $$"])
def test_claude_code_stops_for_good_when_a_failed_command_prints_what_a_guard_would_change(guarded, command):
    host = guarded(ClaudeCode)
    model = host.run(bash("echo first"), bash(command), bash("touch later"))
    assert len(model.results) == 1
    assert_nothing_leaked(model)
    with pytest.raises(AssertionError, match=r"(?s)did not call the model.*askfirst stopped this conversation"):
        host.run(flags=["--continue"])
    assert "again" in host.run(bash("echo again")).results[0]


@pytest.mark.parametrize(("command", "arrives"), [("echo li''ne of", True), ("sed 's/ / of /' mail.txt", False)])
def test_claude_code_has_the_events_of_a_monitor_guarded(guarded, command, arrives):
    watch = Call("Monitor", {"description": "watch", "timeout_ms": 60_000, "command": command})
    model = guarded(ClaudeCode).run(Call("ToolSearch", {"query": "select:Monitor"}), watch)
    assert ("<event>line of" in model.everything_read) == arrives
    assert_nothing_leaked(model)


def test_claude_code_has_the_results_of_an_mcp_server_guarded(guarded):
    host = guarded(ClaudeCode)
    server = {"command": str(host.packages / ".bin/mcp-server-filesystem"), "args": [str(host.project)]}
    read = "mcp__test__read_text_file"
    model = host.run(
        Call("ToolSearch", {"query": f"select:{read}"}),
        *(Call(read, {"path": str(host.project / name)}) for name in ("mail.txt", "staff.txt")),
        flags=["--mcp-config", json.dumps({"mcpServers": {"test": server}})],
    )
    assert "[EMAIL]" in model.results[1]
    assert "askfirst withheld" in model.results[2]
    assert_nothing_leaked(model)
