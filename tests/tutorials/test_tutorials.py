"""Runs the manual's tutorials as they are printed. BINARY names askfirst, and their other programs are on the PATH.

Each page is one shell session. Every command of an `sh` block must succeed. In a `console` block, each `$ command` must
print the lines below it, where `…` stands for any text within a line, or alone for any lines. A block that follows
`<!-- not run: REASON -->` is only checked for syntax.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(ROOT.glob("docs/tutorial-*.md"))
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# With a loopback of its own, a page has its usual ports and reaches no other daemon. Its processes end with its shell.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
DEADLINE_SECONDS = 180


@dataclass(frozen=True)
class Step:
    commands: str
    output: str | None = None


def steps_of(page: str) -> Iterator[Step]:
    for not_run, language, body in BLOCK.findall(page):
        assert language in ("sh", "console"), f"nothing checks this block:\n{body}"
        if not_run:
            subprocess.run(["bash", "-n"], input=body, text=True, check=True)
        elif language == "sh":
            yield Step(body)
        else:
            before, *exchanges = re.split(r"^\$ ", body, flags=re.MULTILINE)
            assert not before, f"this output has no command:\n{before}"
            for exchange in exchanges:
                yield Step(*exchange.split("\n", 1))


def matches(expected: str, actual: str) -> bool:
    def pattern(line: str) -> str:
        return r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n"

    return re.fullmatch("".join(map(pattern, expected.splitlines())), actual) is not None


def run(steps: list[Step], folder: Path) -> None:
    home, programs, outputs = folder / "home", folder / "bin", folder / "outputs"
    for made in (home, programs, outputs):
        made.mkdir()
    (programs / "askfirst").symlink_to(Path(os.environ["BINARY"]).resolve())
    checkout = home / "askfirst"
    for part in ("examples/support", "deploy/kustomize"):
        shutil.copytree(ROOT / part, checkout / part)

    script = ["set -e", "ip link set lo up"]
    for number, step in enumerate(steps):
        # A denied or pending check exits with a code of its own, so a command with an output is judged by that.
        script += ["set -e" if step.output is None else "set +e", f"{{ {step.commands}\n}} >'{outputs}/{number}' 2>&1"]
    (folder / "script").write_text("\n".join(script))
    environment = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    environment |= {"HOME": str(home), "PATH": f"{programs}:{os.environ['PATH']}", "LANG": "C.UTF-8"}
    command = ["timeout", "--signal=KILL", str(DEADLINE_SECONDS), *ISOLATED, "bash", str(folder / "script")]
    shell = subprocess.run(command, cwd=checkout, env=environment, stdin=subprocess.DEVNULL)

    printed = [path.read_text() for number in range(len(steps)) if (path := outputs / str(number)).exists()]
    assert printed, "the shell did not start"
    for step, output in zip(steps, printed, strict=False):
        assert step.output is None or matches(step.output, output), f"$ {step.commands}\n{output}"
    logs = "".join(f"\n{log.name}:\n{log.read_text()}" for log in home.rglob("*.log"))
    stopped = f"the page stopped at:\n{steps[len(printed) - 1].commands}\n{printed[-1]}{logs}"
    assert len(printed) == len(steps), stopped
    assert shell.returncode == 0, stopped


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_does_what_it_says(page: Path, tmp_path: Path) -> None:
    run(list(steps_of(page.read_text())), tmp_path)


def test_both_tutorials_are_found() -> None:
    assert len(PAGES) >= 2


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh\nexit 0\n```\n```sh\ntrue\n```",
        "```console\n$ echo deny\nallow…\n```",
        "```console\n$ echo allow; echo more\nallow…\n```",
    ],
)
def test_a_page_that_has_drifted_fails(page: str, tmp_path: Path) -> None:
    with pytest.raises(AssertionError, match=r"stopped at|\$ echo"):
        run(list(steps_of(page)), tmp_path)
