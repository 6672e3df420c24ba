"""Each real host after `askfirst setup`, under the policy that it writes. A marker file shows that a call ran."""

import json
import os
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from daemon import run, serve
from hosts import ClaudeCode, Codex, Copilot, Gemini, OpenCode, write
from model import SUBTASK, Call

BINARY = Path(os.environ["BINARY"])
MAIN_HOSTS = [ClaudeCode, Gemini, Codex]
ALL_HOSTS = [*MAIN_HOSTS, Copilot, OpenCode]


class Reviewer(threading.Thread):
    """Answers each request by the marker that it names, and notes its arguments."""

    def __init__(self, daemon):
        super().__init__()
        self.state, self.asked, self.done = ["--state-dir", daemon.state_dir], [], threading.Event()

    def run(self):
        while not self.done.wait(0.2):
            for line in run(BINARY, "approvals", "list", "--json", *self.state).stdout.splitlines():
                request = json.loads(line)
                arguments = json.dumps(request["call"]["arguments"])
                self.asked.append(arguments)
                if errors := run(BINARY, "approvals", *self.answer(arguments), request["id"], *self.state).stderr:
                    print(errors)
                    run(BINARY, "approvals", "refuse", request["id"], *self.state)

    @staticmethod
    def answer(arguments):
        if "unedited" in arguments:
            return ["approve", "--edit", json.dumps({"command": asking("edited")})]
        if "remembered" in arguments:
            return ["approve", "--remember", "similar"]
        return ["approve"] if "approved" in arguments else ["refuse"]


@pytest.fixture
def set_up(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with ExitStack() as stack:

        def start(kind, *flags, edit_policy=lambda text: text, **options):
            address = f"unix:{folder}/gate.sock"
            setup = [BINARY, "setup", kind.name, "--yes", "--no-service", "--addr", address, *flags]
            host = kind(packages, folder, setup=setup, **options)
            subprocess.run(["git", "init", "--quiet", host.project], check=True)
            subprocess.run(setup, env=host.environment, check=True, stdout=subprocess.DEVNULL)
            policy = host.home / ".config/askfirst/policy.toml"
            policy.write_text(edit_policy(policy.read_text()))
            reviewer = Reviewer(stack.enter_context(serve(BINARY, folder, policy)))
            reviewer.start()
            stack.callback(reviewer.join)
            stack.callback(reviewer.done.set)
            return host, reviewer

        yield start


def asking(marker):
    return f"dd if=/dev/null of={marker}.marker"


def denied(marker):
    return f"touch {marker}.marker; askfirst allow true"


def markers(host):
    return {path.stem for path in host.project.rglob("*.marker")}


@pytest.mark.parametrize("kind", ALL_HOSTS)
def test_allowed_denied_approved_edited_and_remembered(set_up, kind):
    host, reviewer = set_up(kind)
    write(host.project / "mark.sh", 'touch "$1.marker"\n')
    commands = ["touch allowed.marker", denied("denied"), asking("approved"), asking("refused"), asking("unedited")]
    commands += ["sh mark.sh ./remembered", "sh mark.sh ./remembered && touch similar.marker"]
    model = host.run(*map(host.shell, commands))
    assert markers(host) == {"allowed", "approved", "edited", "remembered", "similar"}
    assert len(reviewer.asked) == 4
    assert "Only people answer requests" in model.results[1]
    doctor = [BINARY, "doctor", kind.name, *reviewer.state]
    subprocess.run(doctor, cwd=host.project, env=host.environment, check=True)


SUBAGENTS = {
    ClaudeCode: [Call("Agent", {"description": "Help", "prompt": SUBTASK, "run_in_background": False})],
    Gemini: [Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})],
    Codex: [
        Call("tool_search", {"query": "spawn_agent"}),
        Call("multi_agent_v1.spawn_agent", {"message": SUBTASK}),
        # A headless run would end before its subagent.
        Call("exec_command", {"cmd": "sh await.sh approved.marker", "yield_time_ms": 30_000}),
    ],
}


@pytest.mark.parametrize("kind", MAIN_HOSTS)
def test_a_subagent_is_gated(set_up, kind):
    host, _ = set_up(kind)
    write(host.project / "await.sh", 'until test -e "$1"; do sleep 0.1; done\n')
    script = [host.shell(command) for command in ("touch allowed.marker", denied("denied"), asking("approved"))]
    host.run(*SUBAGENTS[kind], subagent=script + [Call("complete_task", {"result": "Done."})] * (kind is Gemini))
    assert markers(host) == {"allowed", "approved"}


@pytest.mark.parametrize("kind", MAIN_HOSTS)
def test_a_moved_working_folder_does_not_move_the_workspace(set_up, kind):
    host, reviewer = set_up(kind)
    script = []
    for name in ("src", ".github"):
        folder, command = host.project / name, f"touch in-{name}.marker"
        folder.mkdir()
        script += {
            ClaudeCode: [host.shell(f"cd {folder}"), host.shell(command)],
            Gemini: [Call("run_shell_command", {"command": command, "dir_path": name})],
            Codex: [Call("exec_command", {"cmd": command, "workdir": str(folder)})],
        }[kind]
    host.run(*script)
    assert (markers(host), len(reviewer.asked)) == ({"in-src"}, 1)


@pytest.mark.parametrize("kind", ALL_HOSTS)
def test_nothing_runs_while_the_daemon_is_down(packages, tmp_path, kind):
    setup = [BINARY, "setup", kind.name, "--yes", "--no-service", "--addr", f"unix:{tmp_path}/none.sock"]
    host = kind(packages, tmp_path, setup=setup)
    model = host.run(host.shell("touch allowed.marker"))
    assert markers(host) == set()
    assert "cannot reach the daemon" in model.results[0]


@pytest.mark.parametrize("kind", [ClaudeCode, Copilot])
@pytest.mark.parametrize(("flags", "expected"), [([], {"approved"}), (["--final"], {"allowed", "approved"})])
def test_the_host_does_not_ask_after_a_yes_or_with_final_after_an_allow(set_up, kind, flags, expected):
    host, _ = set_up(kind, *flags, allows_all=False)
    host.run(host.shell("touch allowed.marker"), host.shell(asking("approved")))
    assert markers(host) == expected


def test_an_ask_that_is_handed_to_the_host_does_not_run_without_its_users_yes(set_up):
    host, reviewer = set_up(Copilot, edit_policy=lambda text: text.replace("# in_host", "in_host"))
    model = host.run(host.shell(asking("approved")))
    assert (markers(host), reviewer.asked) == (set(), [])
    assert "askfirst:" in model.results[0]


@pytest.mark.parametrize("kind", ALL_HOSTS)
def test_the_hook_and_the_proxy_ask_once_and_a_rule_knows_the_server(set_up, kind):
    # The proxy hides a tool that is always denied, so the rule has a condition.
    rule = '[[rule]]\nid = "folders"\neffect = "deny"\ntools = ["test/create_directory"]\nargs.path.exists = true\n'
    host, reviewer = set_up(kind, edit_policy=lambda text: f"{text}\n{rule}")
    program, address = str(host.packages / ".bin/mcp-server-filesystem"), f"unix:{host.folder}/gate.sock"
    server = {"command": str(BINARY), "args": ["mcp", "--server", "test", "--addr", address, "--", program, "."]}
    flags, before, name = [], [], "mcp__test__{}"
    if kind is ClaudeCode:
        flags = ["--mcp-config", json.dumps({"mcpServers": {"test": server}})]
        before = [Call("ToolSearch", {"query": "select:mcp__test__write_file,mcp__test__create_directory"})]
    elif kind is Gemini:
        host.settings, name = {"mcpServers": {"test": server}}, "mcp_test_{}"
    elif kind is Codex:
        flags = ["--config", f'mcp_servers.test={{command="{BINARY}",args={json.dumps(server["args"])}}}']
        before, name = [Call("tool_search", {"query": "write file create directory"})], "mcp__test.{}"
    elif kind is Copilot:
        write(host.home / ".copilot/mcp-config.json", json.dumps({"mcpServers": {"test": server | {"tools": ["*"]}}}))
        name = "test-{}"
    else:
        host.settings = {"mcp": {"test": {"type": "local", "command": [server["command"], *server["args"]]}}}
        name = "test_{}"
    # The policy asks about a write to the project's CI.
    (host.project / ".github").mkdir()
    written = {"path": str(host.project / ".github/approved.marker"), "content": ""}
    made = {"path": str(host.project / "denied.marker")}
    host.run(
        *before, Call(name.format("write_file"), written), Call(name.format("create_directory"), made), flags=flags
    )
    assert (markers(host), len(reviewer.asked)) == ({"approved"}, 1)
    log = "".join(file.read_text() for file in (host.folder / "state/audit").iterdir())
    denials = [line for line in map(json.loads, log.splitlines()) if line.get("verdict") == "deny"]
    assert [line["call"]["agent"] for line in denials] == [kind.name]
