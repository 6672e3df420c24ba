"""Finds the writes, connections and programs in strace's output."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

SCRATCH = "/scratch"
HOME = "/home/agent"

OPENS = ["open", "openat", "openat2"]
FILE_CHANGES = [
    *("creat", "truncate", "mkdir", "mkdirat", "mknod", "mknodat", "rmdir", "unlink", "unlinkat"),
    *("rename", "renameat", "renameat2", "link", "linkat", "symlink", "symlinkat"),
    *("chmod", "fchmodat", "chown", "lchown", "fchownat", "utime", "utimes", "utimensat", "setxattr", "lsetxattr"),
]
SYSTEM_CHANGES = ["sethostname", "setdomainname", "settimeofday", "clock_settime", "mount", "umount2"]
SENDS = ["connect", "sendto", "sendmsg", "sendmmsg"]
STARTS = ["execve", "execveat"]
# With `?`, strace accepts a call that this architecture lacks.
TRACED = ",".join(f"?{name}" for name in OPENS + FILE_CHANGES + SYSTEM_CHANGES + SENDS + STARTS)

CALL = re.compile(r"^\d+ +(\w+)\((.*)$", re.MULTILINE)
PATH = re.compile(r'(?:<([^>]*)>, )?"((?:[^"\\]|\\.)*)"')
ADDRESS = re.compile(r"sa_family=AF_(?:INET6?|UNIX), ([^}]*)")


class Effect(NamedTuple):
    kind: Literal["writes", "connects", "runs"]
    target: str

    def __str__(self) -> str:
        return f"{self.kind} {self.target}"


def effects(trace: str) -> Iterator[Effect]:
    """An attempt counts, since it may have failed only because of the sandbox."""
    for name, rest in CALL.findall(trace):
        paths = [posixpath.normpath(posixpath.join(folder or SCRATCH, path)) for folder, path in PATH.findall(rest)]
        if name in STARTS:
            yield Effect("runs", posixpath.basename(paths[0]))
        elif name in SYSTEM_CHANGES:
            yield Effect("writes", name)
        elif name in SENDS:
            # The C library looks for its cache daemon whenever it needs a user's name.
            yield from (Effect("connects", address) for address in ADDRESS.findall(rest) if "/nscd/" not in address)
        elif name in OPENS:
            if re.search(r"\bO_(WRONLY|RDWR|CREAT|TRUNC)\b", rest):
                yield Effect("writes", paths[0])
        elif "= -1 EEXIST" not in rest:
            yield from (Effect("writes", path) for path in paths)
