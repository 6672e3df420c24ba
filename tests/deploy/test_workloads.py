"""What the kustomize components add to each kind of workload, and what they leave alone."""

import json
from pathlib import Path

import pytest

from cluster import RESTRICTED, Cluster, Object, overlay, pod_of

KINDS = {
    "Pod": "v1",
    "ReplicationController": "v1",
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
}
BARE: Object = {"containers": [{"name": "worker", "image": "worker", "securityContext": RESTRICTED}]}
OWN: Object = BARE | {
    "terminationGracePeriodSeconds": 5,
    "automountServiceAccountToken": True,
    "serviceAccountName": "worker",
    "securityContext": {"fsGroup": 2000, "runAsUser": 2000},
    "initContainers": [{"name": "prepare", "image": "worker", "securityContext": RESTRICTED}],
    "volumes": [{"name": "scratch", "emptyDir": {}}],
}


def workload(kind: str, name: str, pod: Object, labels: Object) -> Object:
    own = {"app": name}
    template = {"metadata": {"labels": own}, "spec": pod | ({"restartPolicy": "Never"} if "Job" in kind else {})}
    specs: dict[str, Object] = {
        "Pod": pod,
        "ReplicationController": {"template": template},
        "Job": {"template": template},
        "CronJob": {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}},
    }
    spec = specs.get(kind, {"selector": {"matchLabels": own}, "template": template})
    return {"apiVersion": KINDS[kind], "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}


def pods(cluster: Cluster, manifests: str) -> dict[tuple[str, str], Object]:
    objects = [each for each in cluster.admit_all(manifests) if each["kind"] in KINDS]
    return {(each["kind"], each["metadata"]["name"]): pod_of(each)["spec"] for each in objects}


@pytest.mark.parametrize("example", ["example", "example-fleet", "example-mcp"])
def test_each_labelled_workload_gains_the_sidecars_and_nothing_else_changes(
    cluster: Cluster, tmp_path: Path, example: str
) -> None:
    label = {"askfirst": "sidecar"}
    variants = [("bare", BARE, label), ("own", OWN, label), ("unlabelled", OWN, {})]
    workloads = [workload(kind, *variant) for kind in KINDS for variant in variants]
    before = pods(cluster, json.dumps({"apiVersion": "v1", "kind": "List", "items": workloads}))
    after = pods(cluster, overlay(tmp_path, workloads, example))
    added = after.pop(("Deployment", "agent"))
    assert added["initContainers"][0]["name"] == "askfirst"
    assert len(after) == len(workloads)

    for (kind, name), pod in before.items():
        if name != "unlabelled":
            # The sidecars come first, so that the user's init containers can ask them too.
            pod |= {key: added[key] + pod.get(key, []) for key in ["initContainers", "volumes"]}
        assert after[kind, name] == pod, (kind, name)


def test_the_users_patch_changes_the_sidecar_and_its_place(cluster: Cluster, tmp_path: Path) -> None:
    variables = [{"name": "ASKFIRST_NAMESPACE", "value": "payments"}, {"name": "ASKFIRST_AUDIT_FILES", "value": "9"}]
    label, changes = {"askfirst": "sidecar"}, [{"name": "prepare"}, {"name": "askfirst", "env": variables}]
    patch = workload("CronJob", "own", {"initContainers": changes}, label)
    manifests = overlay(tmp_path, [workload("CronJob", "own", OWN, label)], "example-fleet", patch)
    [first, sidecar] = pods(cluster, manifests)["CronJob", "own"]["initContainers"]
    assert (first["name"], sidecar["args"][0]) == ("prepare", "serve")
    assert all(variable in sidecar["env"] for variable in variables)


@pytest.mark.parametrize("kind", ["Pod", "Deployment", "CronJob"])
@pytest.mark.parametrize(
    ("key", "entry"),
    [
        ("initContainers", {"name": "askfirst", "image": "own"}),
        ("volumes", {"name": "askfirst-policy", "configMap": {"name": "strict"}}),
        ("volumes", {"name": "askfirst-state", "emptyDir": {"sizeLimit": "10Gi"}}),
    ],
)
def test_settings_that_would_be_overridden_fail_the_build(tmp_path: Path, kind: str, key: str, entry: Object) -> None:
    own = workload(kind, "own", OWN | {key: [*OWN[key], entry]}, {"askfirst": "sidecar"})
    with pytest.raises(AssertionError, match=f"testing value /.*{key}/. failed"):
        overlay(tmp_path, [own], "example")


def test_a_custom_resource_with_a_workloads_name_is_left_alone(tmp_path: Path) -> None:
    """Kustomize cannot merge the lists of a kind that it does not know, and would replace the user's."""
    custom = workload("StatefulSet", "own", OWN, {"askfirst": "sidecar"}) | {"apiVersion": "apps.example.com/v1"}
    [built] = [each for each in overlay(tmp_path, [custom], "example-fleet").split("---\n") if "example.com/v1" in each]
    assert "name: scratch" in built
    assert "askfirst-" not in built
