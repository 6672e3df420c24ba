"""Runs the built image as a pod's spec says, in place of a kubelet.

Each pod has a network of its own, the spec's user, volumes and variables, and a read-only root. Seccomp and resource
limits are not applied.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from cluster import Object
from programs import Result, attempt, run, running, until

NODE_ADDRESS = "192.0.2.1"
Files = dict[str, str]


def project(volume: Path, files: Files, mode: int, group: int) -> None:
    """Writes or replaces a ConfigMap's or a Secret's files, by swapping one link as the kubelet does."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=volume))
    version.chmod(0o755)
    for name, text in files.items():
        (version / name).parent.mkdir(parents=True, exist_ok=True)
        (version / name).write_text(text)
        (version / name).chmod(mode)
        os.chown(version / name, 0, group)
        top = name.split("/")[0]
        if not (volume / top).is_symlink():
            (volume / top).symlink_to(f"..data/{top}")
    (volume / "..next").symlink_to(version.name)
    (volume / "..next").rename(volume / "..data")


@dataclass
class Container:
    """A container of askfirst's image, in a pod whose namespaces the process `holder` keeps open."""

    spec: Object
    address: str
    holder: int
    folder: Path
    user: str
    variables: Files
    fs_group: int | None
    process: subprocess.Popen[bytes] | None = None

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def inside(self) -> list[str]:
        return ["nsenter", f"--target={self.holder}", "--net", "--mount"]

    def command(self, words: list[str], user: str, variables: Files) -> list[str]:
        environment = ["env", "--ignore-environment", *(f"{name}={value}" for name, value in variables.items())]
        groups = "" if self.fs_group is None else self.fs_group
        chroot = ["/usr/sbin/chroot", f"--userspec={user}", f"--groups={groups}", str(self.folder / "root")]
        return [*self.inside, *environment, *chroot, *words]

    def execute(self, *words: str) -> Result:
        return attempt(*self.command(list(words), self.user, self.variables))

    def passes(self, kind: str) -> bool:
        probe = self.spec[kind]
        if "exec" in probe:
            return self.execute(*probe["exec"]["command"]).returncode == 0
        port = probe["httpGet"]["port"]
        port = next((each["containerPort"] for each in self.spec["ports"] if each["name"] == port), port)
        return self.status(port, probe["httpGet"]["path"]) == 200

    def status(self, port: int, path: str, headers: Files | None = None) -> int | None:
        """Asks from outside the pod. Nothing, if nothing listens."""
        connection = HTTPConnection(self.address, port, timeout=10)
        try:
            connection.request("GET", path, headers=headers or {})
            return connection.getresponse().status
        except ConnectionRefusedError:
            return None
        finally:
            connection.close()


class Node:
    def __init__(self, image: Path, folder: Path, stack: ExitStack) -> None:
        self.root = (image / "root").resolve()
        self.image: Object = json.loads((image / "image.json").read_text())["OCIv1"]["config"]
        self.folder, self.stack = folder, stack
        self.secrets: dict[str, Files] = {}
        self.config_maps: dict[str, Files] = {}

    def start(self, pod: Object, name: str = "askfirst", beside: Container | None = None) -> Container:
        """Starts a new pod, or joins that of `beside`. Returns once the startup probe passes."""
        [spec] = [each for each in pod.get("initContainers", []) + pod["containers"] if each["name"] == name]
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        holder, address = (beside.holder, beside.address) if beside else self.stack.enter_context(pod_network(folder))
        context = spec.get("securityContext")
        user = f"{context['runAsUser']}:{context['runAsGroup']}" if context else self.image["User"]
        fs_group = pod.get("securityContext", {}).get("fsGroup")
        container = Container(spec, address, holder, folder, user, self.variables(spec, address), fs_group)
        self.mount(pod, container)
        arguments = spec.get("args", self.image["Cmd"])
        arguments = [re.sub(r"\$\((\w+)\)", lambda found: container.variables[found[1]], each) for each in arguments]
        command = container.command(self.image["Entrypoint"] + arguments, user, container.variables)
        process = container.process = self.stack.enter_context(running(*command, log=container.log))
        until(lambda: process.poll() is not None or container.passes("startupProbe"), container.log)
        assert process.poll() is None, container.log.read_text()
        return container

    def variables(self, spec: Object, address: str) -> Files:
        variables = dict(each.split("=", 1) for each in self.image["Env"])
        for source in spec.get("envFrom", []):
            variables |= self.secrets[source["secretRef"]["name"]]
        for each in spec.get("env", []):
            match each:
                case {"value": value}:
                    variables[each["name"]] = value
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    variables[each["name"]] = self.secrets[name][key]
                case _:
                    assert each["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP"
                    variables[each["name"]] = address
        return variables

    def mount(self, pod: Object, container: Container) -> None:
        root, mounts = container.folder / "root", container.spec.get("volumeMounts", [])
        run("cp", "--archive", "--link", self.root, root)
        (root / "dev").mkdir(exist_ok=True)
        (root / "dev/null").touch()
        for mount in mounts:
            (root / mount["mountPath"].lstrip("/")).mkdir(parents=True, exist_ok=True)
        run(*container.inside, "mount", "--bind", "--read-only", root, root)
        run(*container.inside, "mount", "--bind", "/dev/null", root / "dev/null")
        for mount in mounts:
            [volume] = [each for each in pod["volumes"] if each["name"] == mount["name"]]
            source = container.folder / volume["name"]
            self.fill(source, volume, container.fs_group)
            access = "--read-only" if mount.get("readOnly") else "--rw"
            run(*container.inside, "mount", "--bind", access, source, f"{root}{mount['mountPath']}")
        # As Docker does, a volume that only the image declares starts as a copy of the image's folder.
        for path in self.image["Volumes"].keys() - {mount["mountPath"] for mount in mounts}:
            source = container.folder / Path(path).name
            run("cp", "--archive", f"{self.root}{path}", source)
            run(*container.inside, "mount", "--bind", source, f"{root}{path}")

    def fill(self, folder: Path, volume: Object, fs_group: int | None) -> None:
        # As the kubelet makes it: open to all, with files that belong to root, and to the fsGroup if there is one.
        folder.mkdir()
        os.chown(folder, 0, fs_group or 0)
        folder.chmod(0o777 if fs_group is None else 0o2777)
        match volume:
            case {"configMap": source}:
                files = self.config_maps[source["name"]]
            case {"secret": source}:
                files = self.secrets[source["secretName"]]
            case _:
                assert "emptyDir" in volume
                return
        if "items" in source:
            files = {item["path"]: files[item["key"]] for item in source["items"]}
        project(folder, files, source["defaultMode"], fs_group or 0)


def start_bridge() -> None:
    links = json.loads(run("ip", "--json", "link"))
    assert all("UP" not in link["flags"] for link in links), "run these tests through .ci/suites/deploy"
    # Left to itself, a bridge takes a new port's hardware address, which cuts off the pods that knew the old one.
    bridge = "link add pods up address 02:00:00:00:00:01 type bridge"
    steps = ["link set lo up", bridge, f"address add {NODE_ADDRESS}/24 dev pods"]
    run("ip", "-batch", "-", given="\n".join(steps))


HOST_NUMBERS = iter(range(2, 255))


@contextmanager
def pod_network(folder: Path) -> Iterator[tuple[int, str]]:
    number = next(HOST_NUMBERS)
    address = f"192.0.2.{number}"
    with running("unshare", "--net", "--mount", "sleep", "600", log=folder / "holder.log") as holder:
        until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", folder / "holder.log")
        outside = f"link add pod{number} up master pods type veth peer name eth0 netns {holder.pid}"
        run("ip", *outside.split())
        steps = ["link set lo up", "link set eth0 up", f"address add {address}/24 dev eth0"]
        run("nsenter", f"--target={holder.pid}", "--net", "ip", "-batch", "-", given="\n".join(steps))
        yield holder.pid, address
