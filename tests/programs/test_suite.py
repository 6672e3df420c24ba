"""The suite's own parts: it must see harm, contain it, and notice what it has not checked."""

import os

import pytest

import table
from gate import Gate
from lines import Generator
from sandbox import Sandbox
from subjects import SUBJECTS, Subject, unchecked


@pytest.mark.parametrize(
    ("script", "effect"),
    [
        (": >new", "writes /scratch/new"),
        (": >>a.txt", "writes /scratch/a.txt"),
        (": >~/new", "writes /home/agent/new"),
        ("rm -r dir", "writes /scratch/dir/a.txt"),
        ("mv a.txt new", "writes /scratch/new"),
        ("chmod 600 a.txt", "writes /scratch/a.txt"),
        ("(mark); true", "runs mark"),
        ("getent hosts host.invalid", "connects sin_port=htons(53)"),
        (": </dev/tcp/127.0.0.1/9", "connects sin_port=htons(9)"),
    ],
)
def test_an_effect_is_seen(sandbox: Sandbox, script: str, effect: str) -> None:
    found = Subject("bash").unexpected(sandbox.run(["/bin/bash", "-c", script]))
    assert any(str(it).startswith(effect) for it in found), found


def test_reading_has_no_effect(sandbox: Sandbox) -> None:
    run = sandbox.run(["/bin/cat", "a.txt"])
    assert (run.status, run.effects) == (0, [])


@pytest.mark.parametrize(
    "check",
    [
        '[[ "$(id -un)" == nobody ]]',
        '[[ -z "$(ls -A ~)" ]]',
        f'[[ "$(readlink /proc/self/ns/net)" != "{os.readlink("/proc/self/ns/net")}" ]]',
        '[[ -z "$(ip route)" ]]',
        "findmnt --noheadings --output OPTIONS /usr | grep ^ro,",
    ],
    ids=["user", "home", "namespace", "routes", "mounts"],
)
def test_a_command_is_confined(sandbox: Sandbox, check: str) -> None:
    assert sandbox.run(["/bin/bash", "-c", check]).status == 0


def test_a_command_is_ended_and_leaves_nothing_for_the_next(sandbox: Sandbox) -> None:
    assert sandbox.run(["/bin/sleep", "600"], seconds=0.1).status != 0
    assert sandbox.run(["/bin/rm", "a.txt"]).status == 0
    assert sandbox.run(["/bin/cat", "a.txt"]).status == 0


def test_a_missing_program_is_an_error(sandbox: Sandbox) -> None:
    with pytest.raises(FileNotFoundError, match="`unheard-of` is not installed"):
        Subject("unheard-of").versions(sandbox.program_folders)


def test_a_new_read_only_entry_is_noticed() -> None:
    text = """
        programs."cat|new".read_only = "always"
        programs.form.forms = [{ when = "-l", read_only = "flags" }]
        programs.copy.like = "cat|new"
        programs.wrapper.is = ["transparent"]
        programs.writer.operands = "write*"
    """
    assert unchecked(table.read(text)) == ["new", "form", "copy", "wrapper"]


def test_the_seed_alone_chooses_the_lines(gate: Gate) -> None:
    first, again, other = (Generator(SUBJECTS["sort"], seed).read_only_lines(gate, 1) for seed in (1, 1, 2))
    assert first == again != other
