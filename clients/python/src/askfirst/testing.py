"""A private daemon for tests: the real binary, with its own policy, state folder and ports."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import subprocess
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path

from ._approvals import Approval, Refuse
from ._gate import Gate
from ._reviewer import Reply, Reviewer

__all__ = ["Daemon", "DaemonError", "Policy", "daemon"]

# TOML text, a file, or None for the built-in policy.
Policy = str | os.PathLike[str] | None

_START_SECONDS = 60.0
_PATIENCE_SECONDS = 30.0
_BUILT_IN_POLICY = 'include = ["preset:recommended"]\n'
# Nothing else, so that a test reaches neither the user's database nor, with their secrets, their Slack.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "TMPDIR", "TZ")
# Its input ends when the tests' process does, even by `kill -9` or `os._exit`, which run no cleanup.
_WATCHDOG = 'read _; kill -9 "$1"; rm -rf "$2"'


class DaemonError(RuntimeError):
    """The daemon was not found, or did not start. The message has what it printed."""


@contextlib.contextmanager
def daemon(
    policy: Policy = None,
    *,
    binary: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Generator[Daemon, None, None]:
    """Runs a daemon for the length of the block. `flags` and `env` are added to those of `askfirst serve`.

    `policy` is TOML text or the Path of a file, and by default the built-in policy. `binary` defaults to
    ASKFIRST_BINARY, then the wheel's program, then `askfirst` on the PATH. The daemon inherits almost no variables, so
    a policy with Slack or a webhook starts only if `env` has their secrets, and then it does send to them.
    """
    with Daemon(policy, binary=binary, flags=flags, env=env) as running:
        running.start()
        yield running


class Daemon:
    """A daemon that has not been started. `close`, or the end of `with`, stops it and deletes its folder."""

    process: subprocess.Popen[bytes]

    def __init__(
        self,
        policy: Policy = None,
        *,
        binary: str | os.PathLike[str] | None = None,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(policy, str) and re.fullmatch(r"[^\n=#]+\.toml", policy):
            raise ValueError(f"a str is the policy's text: for a file, pass Path({policy!r})")
        self.binary = _find_binary(binary)
        self.flags = list(flags)
        self.address = self.review_address = "127.0.0.1:0"
        self.review_token = secrets.token_hex(24)
        self.folder = Path(tempfile.mkdtemp(prefix="askfirst-"))
        self.state_dir = self.folder / "state"
        if isinstance(policy, os.PathLike):
            self.policy_file = Path(policy).absolute()
        else:
            self.policy_file = self.folder / "policy.toml"
            self.policy_file.write_text(_BUILT_IN_POLICY if policy is None else policy, encoding="utf-8")
        self._env = dict(env or {})
        self._owner = os.getpid()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._gate: Gate | None = None
        self._reviewer: Reviewer | None = None

    def __enter__(self) -> Daemon:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def gate(self) -> Gate:
        """Waits 30 seconds for a person, so that a test which forgot to answer ends."""
        if self._gate is None:
            self._gate = Gate(self.address, token="", timeout=_PATIENCE_SECONDS)
        return self._gate

    @property
    def reviewer(self) -> Reviewer:
        """The owner."""
        if self._reviewer is None:
            self._reviewer = Reviewer(self.review_address, token=self.review_token)
        return self._reviewer

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead `Gate()`, `Reviewer()` and the `askfirst` command to this daemon."""
        return {
            "ASKFIRST_ADDR": self.address,
            "ASKFIRST_REVIEW_ADDR": self.review_address,
            "ASKFIRST_REVIEW_TOKEN": self.review_token,
            "ASKFIRST_STATE_DIR": str(self.state_dir),
        }

    @property
    def log(self) -> str:
        """What the daemon has printed since its last start."""
        return (self.folder / "log").read_text(encoding="utf-8", errors="replace")

    @contextlib.contextmanager
    def answering(self, answer: Reply | Callable[[Approval], Reply]) -> Generator[list[Approval], None, None]:
        """Answers each request during the block, in a thread, and yields the list of those that it has seen.

        If the callback raises, the request is refused and the block raises the same, so that an `assert` counts.
        """
        seen: list[Approval] = []
        failures: list[BaseException] = []

        def review(approval: Approval) -> Reply:
            seen.append(approval)
            try:
                return answer(approval) if callable(answer) else answer
            except BaseException as failure:
                failures.append(failure)
                return Refuse("The test's reviewer failed.")

        def run() -> None:
            try:
                reviewer.run(review)
            except Exception as failure:
                failures.append(failure)

        reviewer = Reviewer(self.review_address, token=self.review_token)
        thread = threading.Thread(target=run, name="askfirst-answering", daemon=True)
        thread.start()
        try:
            yield seen
        finally:
            reviewer.close()
            thread.join(_PATIENCE_SECONDS)
            if failures:
                raise failures[0]

    def start(self) -> None:
        """Returns once it is serving. After `stop`, it comes back with the same addresses and state."""
        if self._watchdog is not None:
            raise DaemonError("the daemon has been started: call stop() first")
        try:
            self._spawn()
            self.address, self.review_address = self._await_addresses()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Kills the daemon, as a crash would, and keeps its state."""
        if self._watchdog is None:
            return
        watchdog, self._watchdog = self._watchdog, None
        self.process.kill()
        watchdog.kill()
        watchdog.communicate(timeout=_PATIENCE_SECONDS)
        self.process.wait(_PATIENCE_SECONDS)

    def close(self) -> None:
        # A forked child that leaves the block must not take the daemon from its parent.
        if os.getpid() != self._owner:
            return
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            cleanup.callback(self.stop)
            for client in (self._gate, self._reviewer):
                if client is not None:
                    cleanup.callback(client.close)

    def _spawn(self) -> None:
        command = [self.binary, "serve", "--policy", str(self.policy_file), "--state-dir", str(self.state_dir)]
        command += ["--listen", self.address.removeprefix("https://")]
        command += ["--review-listen", self.review_address.removeprefix("https://"), *self.flags]
        # Each has a session of its own, or Ctrl-C in a debugger would end it.
        with (self.folder / "log").open("wb") as log:
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._serve_environment(),
                    start_new_session=True,
                )
            except OSError as error:
                raise DaemonError(f"cannot run {self.binary}: {error.strerror}") from error
        try:
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "askfirst-watchdog", str(self.process.pid), str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
        except BaseException:
            self.process.kill()
            self.process.wait(_PATIENCE_SECONDS)
            raise

    def _serve_environment(self) -> dict[str, str]:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        # Variables and not flags, so that the caller's `env` and `flags` can override them.
        settings = {
            "ASKFIRST_LOG_FORMAT": "json",
            "ASKFIRST_NO_CONSOLE": "true",
            "ASKFIRST_SHUTDOWN_DELAY": "0s",
            "XDG_CONFIG_HOME": str(self.folder / "config"),
        }
        return inherited | settings | self._env | {"ASKFIRST_REVIEW_TOKEN": self.review_token}

    def _await_addresses(self) -> tuple[str, str]:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None:
            log = self.log
            agents, reviewers = (re.search(rf"{who} connect at (\S+?)[\s\"]", log) for who in ("agents", "reviewers"))
            if agents and reviewers:
                return _bound(self.address, agents[1]), _bound(self.review_address, reviewers[1])
            if time.monotonic() > deadline:
                raise DaemonError(f"askfirst logged no addresses within {_START_SECONDS:g} seconds:\n{log}")
            time.sleep(0.01)
        raise DaemonError(f"askfirst did not start (exit code {self.process.returncode}):\n{self.log}")


def _bound(requested: str, logged: str) -> str:
    """A socket's path is known already, and may have spaces."""
    return requested if requested.startswith("unix:") else logged


def _find_binary(given: str | os.PathLike[str] | None) -> str:
    if named := given or os.environ.get("ASKFIRST_BINARY"):
        found = shutil.which(os.fspath(named))
        problem = f"{'binary=' if given else 'ASKFIRST_BINARY'} names {os.fspath(named)}, which is not a program"
    else:
        # The wheel's comes first. Its folder is not on the PATH unless the environment has been activated.
        found = shutil.which("askfirst", path=sysconfig.get_path("scripts")) or shutil.which("askfirst")
        problem = (
            "the askfirst program is neither in this Python's environment nor on the PATH: "
            "install the wheel that holds it, or set ASKFIRST_BINARY to its path"
        )
    if found is None:
        raise DaemonError(problem)
    return os.path.abspath(found)
