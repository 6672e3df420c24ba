"""What a real API server makes of the manifests."""

import json
import shutil
from pathlib import Path

import pytest

from cluster import CHART, EVERYTHING, Cluster, chart, kustomize, pod_of
from programs import ROOT, attempt, run

FILES = sorted(ROOT.glob("deploy/kustomize/*/kustomization.yaml"))
OVERLAYS = [file.parent.name for file in FILES if "kind: Kustomization" in file.read_text()]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_sidecar_is_admitted_and_shares_nothing_with_the_agent(cluster: Cluster, overlay: str) -> None:
    objects = cluster.admit(kustomize(overlay))
    pod = cluster.admit(json.dumps(pod_of(objects["Deployment"])))["Pod"]["spec"]
    [sidecar, *others], [agent] = pod["initContainers"], pod["containers"]
    assert sidecar["name"] == "askfirst"
    assert all(each["restartPolicy"] == "Always" for each in [sidecar, *others])
    assert not any("subPath" in mount for mount in sidecar["volumeMounts"])
    assert objects["ConfigMap"]["metadata"]["name"] == "askfirst-policy"
    assert "Secret" not in objects
    assert not {"volumeMounts", "envFrom"} & agent.keys()
    assert all("valueFrom" not in variable for variable in agent["env"])
    users = {each["securityContext"]["runAsUser"] for each in [sidecar, *others]}
    assert agent["securityContext"]["runAsUser"] not in users
    assert not pod.get("shareProcessNamespace")
    assert pod["automountServiceAccountToken"] is False


def test_only_the_proxy_has_the_servers_credential(cluster: Cluster) -> None:
    pod = cluster.admit(kustomize("example-mcp"))["Deployment"]["spec"]["template"]["spec"]
    secrets = {
        container["name"]: [
            each["valueFrom"]["secretKeyRef"]["name"]
            for each in container["env"]
            if "secretKeyRef" in each.get("valueFrom", {})
        ]
        for container in pod["initContainers"] + pod["containers"]
    }
    assert secrets == {"askfirst": ["askfirst"], "crm-proxy": ["crm"], "agent": []}
    assert not any("secret" in volume for volume in pod["volumes"])
    assert "volumeMounts" not in pod["initContainers"][1]


@pytest.mark.parametrize("kind", ["StatefulSet", "Job"])
def test_the_sidecar_fits_other_workloads(cluster: Cluster, tmp_path: Path, kind: str) -> None:
    shutil.copytree(ROOT / "deploy/kustomize", tmp_path, dirs_exist_ok=True)
    agent = tmp_path / "example/agent.yaml"
    text = agent.read_text().replace("Deployment", kind)
    if kind == "Job":
        text = text.replace("apps/v1", "batch/v1").replace("  selector:", "  manualSelector: true\n  selector:")
        text += "      restartPolicy: Never\n"
    agent.write_text(text)
    pod = cluster.admit(run("kubectl", "kustomize", tmp_path / "example"))[kind]["spec"]["template"]["spec"]
    assert [each["name"] for each in pod["initContainers"]] == ["askfirst"]


@pytest.mark.parametrize(("flags", "more_kinds"), [([], set()), ([EVERYTHING], {"ConfigMap", "Ingress"})])
def test_the_chart_is_admitted(cluster: Cluster, flags: list[str], more_kinds: set[str]) -> None:
    objects = cluster.admit(chart(*flags))
    assert objects.keys() == {"Deployment", "Service", "NetworkPolicy"} | more_kinds
    labels = cluster.admit(json.dumps(pod_of(objects["Deployment"])))["Pod"]["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"].items() <= labels.items()
    assert objects["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"].items() <= labels.items()


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ('"allowPrivilegeEscalation": false', '"allowPrivilegeEscalation": true', 'PodSecurity "restricted'),
        ('"startupProbe"', '"startProbe"', "unknown field"),
    ],
)
def test_the_server_refuses_a_spoiled_sidecar(cluster: Cluster, right: str, wrong: str, complaint: str) -> None:
    pod = pod_of(cluster.admit(kustomize("example"))["Deployment"])
    sidecars = pod["spec"]["initContainers"]
    pod["spec"]["initContainers"] = json.loads(json.dumps(sidecars).replace(right, wrong))
    result = cluster.dry_run(json.dumps(pod))
    assert result.returncode != 0
    assert complaint in result.stderr
    assert not result.stdout


def test_the_network_policy_admits_only_who_is_named(cluster: Cluster) -> None:
    closed = cluster.admit(chart())["NetworkPolicy"]["spec"]
    assert closed["policyTypes"] == ["Ingress"]
    assert "ingress" not in closed

    opened = cluster.admit(chart(EVERYTHING))["NetworkPolicy"]["spec"]
    assert opened["policyTypes"] == ["Ingress", "Egress"]
    admitted = {
        port["port"]: [name for peer in rule["from"] for name in peer["namespaceSelector"]["matchLabels"].values()]
        for rule in opened["ingress"]
        for port in rule["ports"]
    }
    assert admitted == {7411: ["ingress"], 7412: ["monitoring"]}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("replicaCount=2", "replicaCount"),
        ("database.url=postgres://127.0.0.1/db", "'url' not allowed"),
        ("networkPolicy.reviewersFrom[0].namespace=ingress", "'namespace' not allowed"),
        ("publicUrl=https://askfirst.example.com/inbox", "publicUrl"),
        ("tls.clientCaSecret=reviewers", "needs tls.secret"),
        ("ingress.enabled=true,publicUrl=http://askfirst.example.com", "https://"),
        ("ingress.enabled=true,publicUrl=https://askfirst.example.com", "reviewersFrom"),
    ],
)
def test_the_chart_refuses_values_that_would_not_work(values: str, complaint: str) -> None:
    result = attempt("helm", "template", "askfirst", CHART, f"--set={values}")
    assert result.returncode != 0
    assert complaint in result.stderr
