"""A real kube-apiserver, whose default namespace enforces the `restricted` profile, and what is sent to it."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs import ROOT, Result, attempt, run, running, until

Object = dict[str, Any]
CHART = ROOT / "deploy/helm"
EVERYTHING = f"--values={ROOT}/tests/deploy/everything.yaml"
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def kustomize(name: str) -> str:
    return run("kubectl", "kustomize", ROOT / "deploy/kustomize" / name)


def overlay(folder: Path, workloads: list[Object], name: str, patch: Object | None = None) -> str:
    """Builds a copy of an example, with these workloads beside its own, and a patch of the user's."""
    shutil.copytree(ROOT / "deploy/kustomize", folder, dirs_exist_ok=True)
    (folder / "example/workloads.json").write_text("\n---\n".join(json.dumps(each) for each in workloads))
    file = folder / "example/kustomization.yaml"
    file.write_text(file.read_text().replace("  - agent.yaml\n", "  - agent.yaml\n  - workloads.json\n"))
    if patch:
        with (folder / name / "kustomization.yaml").open("a") as top:
            print("patches:", json.dumps([{"patch": json.dumps(patch)}]), file=top)
    return run("kubectl", "kustomize", folder / name)


def chart(*flags: str) -> str:
    return run("helm", "template", "askfirst", CHART, *flags)


def pod_of(workload: Object) -> Object:
    spec = workload["spec"]
    template = workload if workload["kind"] == "Pod" else spec.get("jobTemplate", workload)["spec"]["template"]
    metadata = {"labels": template["metadata"].get("labels"), "name": workload["metadata"]["name"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


@dataclass
class Cluster:
    kubectl: list[str]

    def dry_run(self, manifests: str) -> Result:
        flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json", "--filename=-"]
        return attempt(*self.kubectl, "apply", *flags, given=manifests)

    def admit(self, manifests: str) -> dict[str, Object]:
        """The objects by kind."""
        return {each["kind"]: each for each in self.admit_all(manifests)}

    def admit_all(self, manifests: str) -> list[Object]:
        """The objects, with the server's defaults filled in."""
        result = self.dry_run(manifests)
        assert result.returncode == 0, result.stderr
        answer = json.loads(result.stdout)
        return list(answer.get("items", [answer]))


@contextmanager
def start_cluster(folder: Path) -> Iterator[Cluster]:
    token, key, log = secrets.token_hex(), folder / "accounts.key", folder / "apiserver.log"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").touch()
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", key)
    etcd = "http://127.0.0.1:2379"
    etcd_flags = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        "--listen-peer-urls=http://127.0.0.1:2380",
    ]
    server_flags = [
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens.csv",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
        # Both need controllers, and none runs.
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount",
    ]
    kubectl = [
        "kubectl",
        f"--kubeconfig={folder}/kubeconfig",
        f"--cache-dir={folder}/cache",
        "--server=https://127.0.0.1:6443",
        f"--certificate-authority={folder}/apiserver.crt",
        f"--token={token}",
    ]
    with running("etcd", *etcd_flags, log=folder / "etcd.log"), running("kube-apiserver", *server_flags, log=log):
        until(lambda: attempt(*kubectl, "get", "--raw=/readyz").returncode == 0, log)
        label = ["label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"]
        until(lambda: attempt(*kubectl, *label).returncode == 0, log)
        run(*kubectl, "create", f"--filename={ROOT}/tests/deploy/servicemonitor-crd.yaml")
        until(lambda: attempt(*kubectl, "get", "servicemonitors.monitoring.coreos.com").returncode == 0, log)
        run(*kubectl, "create", "priorityclass", "important", "--value=1000")
        yield Cluster(kubectl)
