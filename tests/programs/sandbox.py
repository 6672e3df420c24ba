"""Runs a command where it can do no harm, and says what it tried.

It runs as `nobody`, with a network, processes and mounts of its own. It sees the system's programs read-only, an empty
home, and a copy of the scratch files. Its name server is on its own loopback, where nothing listens.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import scratch
from syscalls import HOME, SCRATCH, TRACED, Effect, effects

SECONDS = 30.0
SYSTEM_FOLDERS = [Path("/usr/bin"), Path("/usr/sbin"), Path("/bin"), Path("/sbin")]
SETTINGS = {
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "resolv.conf": "nameserver 127.0.0.1\noptions attempts:1 timeout:1\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n",
}
ENVIRONMENT = {
    "HOME": HOME,
    "LANG": "C.UTF-8",
    "TERM": "xterm",
    "PYTHONDONTWRITEBYTECODE": "1",
    # These look for a newer version of themselves now and then, at an address that the command does not choose.
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "DENO_NO_UPDATE_CHECK": "1",
}


@dataclass(frozen=True)
class Run:
    status: int
    errors: str
    effects: list[Effect]


class Sandbox:
    def __init__(self, folder: Path, prefixes: Sequence[Path]) -> None:
        """`prefixes` hold more programs, each in its `bin`."""
        self.folder = folder
        self.program_folders = SYSTEM_FOLDERS + [prefix / "bin" for prefix in prefixes]
        self.local = threading.local()
        (folder / "original").mkdir()
        scratch.fill(folder / "original")

        self.mounts = ["--dev", "/dev", "--proc", "/proc"]
        for path in ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys", *map(str, prefixes)]:
            self.mounts += ["--dir", path, "--ro-bind-try", path, path]
        for path in ["/tmp", HOME]:
            self.mounts += ["--perms", "1777", "--tmpfs", path]
        for name, text in SETTINGS.items():
            (folder / name).write_text(text)
            self.mounts += ["--ro-bind", str(folder / name), os.path.realpath(f"/etc/{name}")]

    def run(self, words: Sequence[str], *, text: str = "", seconds: float = SECONDS, posix: bool = False) -> Run:
        """`words` starts with the program's full path, and `text` is its input."""
        own = self.own_folder()
        folder = Path(words[0]).parent
        path = os.pathsep.join(map(str, [folder, *self.program_folders, SCRATCH]))
        # Some of conda-forge's programs find their files by this variable.
        environment = ENVIRONMENT | {"PATH": path, "CONDA_PREFIX": str(folder.parent)}
        command = [
            *("/usr/bin/bwrap", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
            *("--hostname", "sandbox", "--die-with-parent", "--new-session", *self.mounts),
            *("--bind", f"{own}/scratch", SCRATCH, "--bind", f"{own}/trace", "/trace", "--chdir", SCRATCH),
            *("/usr/bin/setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--no-new-privs"),
            *("/usr/bin/prlimit", "--fsize=50000000", "--core=0"),
            *("/usr/bin/strace", "-fqqy", "--seccomp-bpf", f"--trace={TRACED}", "--signal=none", "--output=/trace"),
            *("/usr/bin/timeout", "--signal=KILL", str(seconds), *words),
        ]
        (own / "trace").write_text("")
        shutil.chown(own / "trace", "nobody")
        done = subprocess.run(
            command,
            env=environment | ({"POSIXLY_CORRECT": "1"} if posix else {}),
            input=text,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            timeout=2 * SECONDS,
            check=False,
        )
        found = list(effects((own / "trace").read_text(errors="replace")))
        assert found[:1] == [Effect("runs", "timeout")], f"the sandbox did not start: {done.stderr}"
        if any(kind == "writes" and target.startswith(SCRATCH) for kind, target in found):
            shutil.rmtree(own / "scratch")
        # The second is the program itself.
        return Run(done.returncode, done.stderr, list(dict.fromkeys(found[2:])))

    def own_folder(self) -> Path:
        """Each thread has its own copy of the files."""
        if not hasattr(self.local, "folder"):
            self.local.folder = tempfile.mkdtemp(dir=self.folder)
        own = Path(self.local.folder)
        if not (own / "scratch").exists():
            subprocess.run(["cp", "--archive", self.folder / "original", own / "scratch"], check=True)
        return own
