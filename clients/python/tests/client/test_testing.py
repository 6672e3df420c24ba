import os
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from askfirst import Gate, GateError, Refuse, Verdict, testing

POLICY = '[tools]\nread = "low"\ndeploy = "critical"\n'
NO_READING = '[[rule]]\nid = "no"\neffect = "deny"\ntools = ["read"]\n'


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where the daemons' folders go."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def processes_naming(folder):
    listed = subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True, timeout=30)
    return [line for line in listed.splitlines() if str(folder) in line]


def test_it_gives_a_gate_and_a_reviewer(until):
    with testing.daemon(POLICY) as it:
        assert it.gate.check("read").verdict is Verdict.ALLOW
        with it.answering(True) as seen:
            assert it.gate.check("deploy", {"to": "staging"}).verdict is Verdict.ALLOW
        with it.answering(lambda approval: Refuse(f"Not to {approval.arguments['to']}")):
            assert "Not to production" in it.gate.check("deploy", {"to": "production"}).reason
        assert it.gate.check("deploy", timeout=0).verdict is Verdict.PENDING
        assert [approval.arguments for approval in seen] == [{"to": "staging"}]
        assert until(lambda: len(list(it.reviewer.search_decisions(reviewer="owner"))) == 2)


def test_a_failure_in_the_callback_refuses_and_fails_the_test():
    with testing.daemon(POLICY) as it:
        verdicts = []
        with (
            pytest.raises(pytest.fail.Exception, match="unexpected"),
            it.answering(lambda _: pytest.fail("unexpected")),
        ):
            verdicts.append(it.gate.check("deploy").verdict)
    assert verdicts == [Verdict.DENY]


def test_two_daemons_share_nothing():
    with testing.daemon("max_actions = 1\n" + POLICY) as one, testing.daemon("max_actions = 1\n" + POLICY) as other:
        verdicts = [it.gate.check("read", timeout=0).verdict for it in (one, one, other)]
    assert verdicts == [Verdict.ALLOW, Verdict.PENDING, Verdict.ALLOW]


def test_the_users_settings_and_policy_do_not_reach_it(tmp_path, monkeypatch):
    policy = tmp_path / "askfirst/askfirst.toml"
    policy.parent.mkdir()
    policy.write_text(NO_READING.replace('"read"', '"Bash"'))
    for name, value in {
        "XDG_CONFIG_HOME": tmp_path,
        "XDG_STATE_HOME": tmp_path,
        "ASKFIRST_POLICY": policy,
        "ASKFIRST_STATE_DIR": tmp_path / "state",
        "ASKFIRST_DATABASE": "nonsense",
        "ASKFIRST_AGENT_TOKEN": "not\na token",
        "OTEL_TRACES_SAMPLER": "nonsense",
    }.items():
        monkeypatch.setenv(name, str(value))
    with testing.daemon() as it:
        assert it.gate.check("Bash", {"command": "ls"}, timeout=0).verdict is Verdict.ALLOW
        assert it.gate.check("Bash", {"command": "rm -rf /"}, timeout=0).verdict is Verdict.DENY
        assert "OTEL" not in it.log
    assert set(tmp_path.rglob("*")) == {policy.parent, policy}


def test_a_policy_file_keeps_its_includes(tmp_path, monkeypatch):
    (tmp_path / "main.toml").write_text('include = ["rules.toml"]')
    (tmp_path / "rules.toml").write_text(NO_READING)
    monkeypatch.chdir(tmp_path)
    with testing.daemon(Path("main.toml")) as it:
        assert it.gate.check("read").verdict is Verdict.DENY
    with pytest.raises(ValueError, match=r"pass Path\('main.toml'\)"):
        testing.Daemon("main.toml")


def test_a_channel_gets_only_a_secret_that_the_test_passes(monkeypatch):
    secret = "whsec_" + "A" * 44
    monkeypatch.setenv("HOOK_SECRET", secret)
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        url = f"http://127.0.0.1:{receiver.getsockname()[1]}/"
        policy = f'{POLICY}[channels.hook]\nkind = "webhook"\nurl = "{url}"\nsecret_env = "HOOK_SECRET"\n'
        with pytest.raises(testing.DaemonError, match="HOOK_SECRET"), testing.daemon(policy):
            pass
        with testing.daemon(policy, env={"HOOK_SECRET": secret}) as it:
            assert it.gate.check("read").verdict is Verdict.ALLOW


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "allowed_tool = []"}, "did you mean `allowed_tools`"),
        ({"policy": Path("absent.toml")}, "absent.toml"),
        ({"flags": ["--no-such-flag"]}, "--no-such-flag"),
        ({"binary": "/no/such/askfirst"}, "binary= names /no/such/askfirst"),
    ],
)
def test_a_failure_to_start_says_why_and_leaves_nothing(temporary, settings, message):
    with pytest.raises(testing.DaemonError, match=message), testing.daemon(**settings):
        pass
    assert (list(temporary.iterdir()), processes_naming(temporary)) == ([], [])


def test_a_missing_binary_names_the_remedies(tmp_path, monkeypatch):
    monkeypatch.delenv("ASKFIRST_BINARY")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    with pytest.raises(testing.DaemonError, match=r"install the wheel.*ASKFIRST_BINARY"):
        testing.Daemon()


def test_a_program_that_never_serves_is_ended(temporary, monkeypatch):
    program = temporary / "silent"
    program.write_text(f"#!{sys.executable}\nimport time\ntime.sleep(60)\n")
    program.chmod(0o755)
    monkeypatch.setattr(testing, "_START_SECONDS", 0)
    with pytest.raises(testing.DaemonError, match="logged no addresses"), testing.daemon(binary=program):
        pass
    assert processes_naming(temporary) == []


def test_a_block_that_raises_leaves_nothing(temporary):
    with pytest.raises(KeyError), testing.daemon(POLICY) as it:  # noqa: PT012
        gate = it.gate
        assert len(processes_naming(temporary)) == 2
        raise KeyError
    assert (list(temporary.iterdir()), processes_naming(temporary)) == ([], [])
    with pytest.raises(GateError, match="closed"):
        gate.check("read")


def test_tests_that_are_killed_leave_nothing(tmp_path, until):
    program = "import os, askfirst.testing as t\nwith t.daemon() as it: print(it.folder); os.kill(os.getpid(), 9)"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-uc", program], env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, Path(done.stdout).parent) == (-signal.SIGKILL, tmp_path)
    assert until(lambda: not processes_naming(tmp_path) and not list(tmp_path.iterdir()))


def test_a_forked_child_leaves_the_daemon_to_its_parent():
    program = """
import os, sys, askfirst.testing
with askfirst.testing.daemon('allowed_tools = ["read"]') as it:
    if os.fork() == 0:
        sys.exit()
    os.wait()
    print(it.folder.exists(), it.gate.check("read").verdict.name)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "True ALLOW\n"


@pytest.mark.parametrize("askfirst_policy", [NO_READING], ids=["no-reading"])
def test_the_fixture_leads_a_plain_gate_to_its_daemon(askfirst_daemon):
    assert os.environ["ASKFIRST_ADDR"] == askfirst_daemon.address
    with Gate() as gate:
        assert gate.check("read").verdict is Verdict.DENY
