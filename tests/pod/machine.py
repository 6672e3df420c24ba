"""The emulated machine. Its only link to the outside is the API server's port, forwarded from loopback."""

import json
import secrets
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from programs import attempt, run, running, until


def write_credentials(folder: Path) -> None:
    """The tests and every part of the cluster use the same token."""
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    new = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    new += ["-subj", "/CN=node", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(*new, "-keyout", folder / "tls.key", "-out", folder / "tls.crt")
    server = {"server": "https://127.0.0.1:6443", "certificate-authority": "tls.crt"}
    config = {
        "clusters": [{"name": "guest", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "guest", "context": {"cluster": "guest", "user": "admin"}}],
        "current-context": "guest",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))


def emulator(qemu: Path) -> list[str]:
    """QEMU is unpacked and not installed, so it is told where its parts are."""
    libraries = "lib/x86_64-linux-gnu"
    return [
        *("env", f"QEMU_MODULE_DIR={qemu}/usr/{libraries}/qemu"),
        *(f"{qemu}/{libraries}/ld-linux-x86-64.so.2", "--library-path", f"{qemu}/{libraries}:{qemu}/usr/{libraries}"),
        *(f"{qemu}/usr/bin/qemu-system-x86_64", "-L", f"{qemu}/usr/share/qemu", "-L", f"{qemu}/usr/share/seabios"),
    ]


def hardware(guest: Path, folder: Path) -> list[str]:
    # Debian's cloud kernel has NVMe and ext4 built in, so it needs no initial RAM disk.
    kernel = "root=/dev/nvme0n1 rw init=/guest/init console=ttyS0 quiet panic=-1 mitigations=off"
    return [
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-accel", "tcg", "-smp", "2", "-m", "4G"),
        *("-kernel", f"{guest}/kernel", "-append", kernel),
        *("-drive", f"id=root,if=none,format=raw,snapshot=on,file={guest}/disk"),
        *("-device", "nvme,drive=root,serial=root"),
        *("-drive", f"if=virtio,format=raw,readonly=on,file={folder}/given.tar"),
        *("-netdev", "user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:6443-10.0.2.15:6443"),
        *("-device", "virtio-net-pci,netdev=net,romfile="),
        *("-serial", "stdio", "-serial", f"file:{folder}/cluster.log"),
    ]


@contextmanager
def boot(qemu: Path, guest: Path, images: Path, folder: Path) -> Iterator[list[str]]:
    """Gives the start of a kubectl command, once the node takes pods."""
    given, console = folder / "given", folder / "console.log"
    given.mkdir()
    write_credentials(given)
    with tarfile.open(folder / "given.tar", "w") as archive:
        archive.add(given, ".")
        archive.add(images, "images")
    kubectl = ["kubectl", f"--kubeconfig={given}/kubeconfig", f"--cache-dir={folder}/cache"]
    print(f"The guest's logs are in {folder}.")

    # The guest ends with the tests, even if they are killed.
    wrapper = ["setpriv", "--pdeathsig=KILL", "nice"]
    with running(*wrapper, *emulator(qemu), *hardware(guest, folder), log=console) as process:

        def is_ready() -> bool:
            assert process.poll() is None, console.read_text()
            return attempt(*kubectl, "wait", "node/node", "--for=condition=Ready", "--timeout=10s").returncode == 0

        until("the node is ready", is_ready, seconds=600)
        yield kubectl
