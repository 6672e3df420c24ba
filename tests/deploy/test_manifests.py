"""What a real API server makes of the manifests."""

import json
import shutil
from pathlib import Path

import pytest

from cluster import CHART, EVERYTHING, Cluster, Object, chart, kustomize, pod_of
from programs import ROOT, attempt, run

BUDGET = "podDisruptionBudget"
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


@pytest.mark.parametrize(
    ("flags", "more_kinds"),
    [([], set()), ([EVERYTHING], {"ConfigMap", "Ingress", "PodDisruptionBudget", "ServiceAccount", "ServiceMonitor"})],
)
def test_the_chart_is_admitted(cluster: Cluster, flags: list[str], more_kinds: set[str]) -> None:
    objects = cluster.admit(chart(*flags))
    assert objects.keys() == {"Deployment", "Service", "NetworkPolicy"} | more_kinds
    labels = cluster.admit(json.dumps(pod_of(objects["Deployment"])))["Pod"]["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"].items() <= labels.items()
    assert objects["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"].items() <= labels.items()
    # Agents' checks go to their sidecars. A port for them here would need the Service's names in --allow-host.
    assert [port["port"] for port in objects["Service"]["spec"]["ports"]] == [7411, 7412]


def test_the_usual_values_reach_their_objects(cluster: Cluster) -> None:
    objects = cluster.admit(chart(EVERYTHING))
    assert all(each["metadata"]["labels"]["team"] == "payments" for each in objects.values())
    assert objects["Service"]["metadata"]["annotations"]["example.com/internal"] == "true"
    assert objects["ServiceAccount"]["metadata"]["annotations"]["example.com/role"] == "inbox"
    deployment = objects["Deployment"]["spec"]
    # A selector cannot be changed, so an upgrade must leave it alone.
    assert deployment["selector"]["matchLabels"].keys() == {"app.kubernetes.io/name", "app.kubernetes.io/instance"}
    assert deployment["template"]["metadata"]["labels"].items() >= {("team", "payments"), ("tier", "web")}

    pod = deployment["template"]["spec"]
    assert pod["serviceAccountName"] == objects["ServiceAccount"]["metadata"]["name"] == "inbox"
    assert pod["automountServiceAccountToken"] is True
    assert pod["affinity"].keys() == {"podAntiAffinity"}
    assert pod["topologySpreadConstraints"][0]["topologyKey"] == "topology.kubernetes.io/zone"
    assert pod["tolerations"] == [{"key": "dedicated", "operator": "Exists"}]
    assert pod["priorityClassName"] == "important"
    assert pod["securityContext"] == {"fsGroup": 1000680001}
    names = [each["name"] for each in pod["initContainers"] + pod["containers"]]
    assert names == ["database-proxy", "askfirst", "shipper"]
    inbox = pod["containers"][0]
    assert inbox["image"] == f"registry.example.com/askfirst:test@sha256:{'0123456789abcdef' * 4}"
    assert inbox["imagePullPolicy"] == "Always"
    assert (inbox["securityContext"]["runAsUser"], inbox["securityContext"]["runAsGroup"]) == (1000680000, 0)


def test_values_as_other_charts_take_them(cluster: Cluster, tmp_path: Path) -> None:
    (tmp_path / "values.yaml").write_text("""
        fullnameOverride: gate
        image: { pullSecrets: [first, { name: second }] }
        securityContext: { runAsUser: null, runAsGroup: null }
        podSecurityContext: { fsGroup: null }
        podDisruptionBudget: { enabled: true, minAvailable: 1, maxUnavailable: null }
    """)
    objects = cluster.admit(chart(f"--values={tmp_path}/values.yaml"))
    assert {each["metadata"]["name"] for each in objects.values()} == {"gate"}
    assert "maxUnavailable" not in objects["PodDisruptionBudget"]["spec"]
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [inbox] = pod["containers"]
    assert pod["imagePullSecrets"] == [{"name": "first"}, {"name": "second"}]
    assert not {"runAsUser", "runAsGroup", "fsGroup"} & (pod["securityContext"] | inbox["securityContext"]).keys()


@pytest.mark.parametrize(
    ("value", "name", "is_made"), [("create=true", "askfirst-inbox", True), ("name=a", "a", False)]
)
def test_the_service_account_is_made_or_named(cluster: Cluster, value: str, name: str, is_made: bool) -> None:
    objects = cluster.admit(chart(f"--set=serviceAccount.{value}"))
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    assert (pod["serviceAccountName"], pod["automountServiceAccountToken"]) == (name, False)
    assert ("ServiceAccount" in objects) == is_made


@pytest.mark.parametrize(
    ("flag", "bound"),
    [
        (EVERYTHING, {"minAvailable": "50%"}),
        ("--set=replicas=2", {"maxUnavailable": 1}),
        ("--set=podDisruptionBudget.maxUnavailable=0", {"maxUnavailable": 0}),
    ],
)
def test_the_disruption_budget_covers_the_inbox(cluster: Cluster, flag: str, bound: Object) -> None:
    objects = cluster.admit(chart("--set=podDisruptionBudget.enabled=true", flag))
    rest = {"selector": objects["Deployment"]["spec"]["selector"], "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    assert objects["PodDisruptionBudget"]["spec"] == bound | rest


def test_the_service_monitor_finds_the_metrics_under_the_job_of_the_alerts(cluster: Cluster) -> None:
    objects = cluster.admit(chart(EVERYTHING))
    monitor, service = objects["ServiceMonitor"], objects["Service"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    [endpoint] = monitor["spec"]["endpoints"]
    assert [port["port"] for port in service["spec"]["ports"] if port["name"] == endpoint["port"]] == [7412]
    assert (endpoint["path"], endpoint["interval"]) == ("/metrics", "15s")
    [label] = endpoint["relabelings"]
    assert 'up{{{targetLabel}="{replacement}"}}'.format(**label) in (ROOT / "deploy/alerts.yaml").read_text()


def test_the_values_of_the_first_release_still_work(tmp_path: Path) -> None:
    shutil.copytree(CHART, tmp_path, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/deploy/values-0.1.0.yaml", tmp_path / "values.yaml")
    for flags in [[], ["--set=policy.text=max_actions = 1"]]:
        assert run("helm", "template", "askfirst", tmp_path, *flags) == chart(*flags)


def test_policy_files_are_listed_in_the_pod_only_for_folders(cluster: Cluster, tmp_path: Path) -> None:
    def volume(*flags: str) -> Object:
        source: Object = cluster.admit(chart(*flags))["Deployment"]["spec"]["template"]["spec"]["volumes"][0]
        return dict(source["configMap"])

    (tmp_path / "file").write_text("max_actions = 1")
    root = f"--set-file=policy.text={tmp_path}/file"
    assert "items" not in volume(root, rf"--set-file=policy.files.base\.toml={tmp_path}/file")
    items = [{"key": "askfirst.toml", "path": "askfirst.toml"}, {"key": "teams__a.toml", "path": "teams/a.toml"}]
    assert volume(root, rf"--set-file=policy.files.teams/a\.toml={tmp_path}/file")["items"] == items
    assert volume(f"--set-json=policy.items={json.dumps(items)}")["items"] == items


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
        ("env[0].name=ASKFIRST_NAMESPACE,env[0].value=payments", "ASKFIRST_NAMESPACE would be ignored"),
        ("env[0].name=ASKFIRST_AUDIT_STDOUT,env[0].value=off", "ASKFIRST_AUDIT_STDOUT would be ignored"),
        ("fullnameOverride=a.b", "/fullnameOverride"),
        ("image.digest=latest", "/image/digest"),
        ("serviceAccount.token=true", "'token' not allowed"),
        ("serviceAccount.annotations.role=inbox", "needs serviceAccount.create"),
        ("affinity.podAntiAfinity.a=b", "podAntiAfinity"),
        (r"podLabels.app\.kubernetes\.io/name=other", "app.kubernetes.io/name"),
        ("podSecurityContext.runAsUser=1000", "runAsUser"),
        ("securityContext.privileged=true", "privileged"),
        ("extraContainers[0].name=askfirst,extraContainers[0].image=a", "/extraContainers/0/name"),
        ("extraVolumes[0].name=policy,extraVolumes[0].configMap.name=a", "/extraVolumes/0/name"),
        ("podDisruptionBudget.minAvailable=1", "needs podDisruptionBudget.enabled"),
        ("podDisruptionBudget.minAvailable=half", "/podDisruptionBudget/minAvailable"),
        (f"{BUDGET}.enabled=true,{BUDGET}.minAvailable=1,{BUDGET}.maxUnavailable=0", "not both"),
        ("serviceMonitor.enabled=true", "metricsFrom"),
        ("serviceMonitor.interval=15s", "need serviceMonitor.enabled"),
        ("policy.files.a=b", "needs policy.text"),
        (r"policy.text=a,policy.files.\.\./a=b", "../a"),
        (r"policy.text=a,policy.files.askfirst\.toml=b", "would both have the key"),
        ("policy.text=a,policy.files.a/b=c,policy.files.a__b=d", "would both have the key"),
        ("policy.items[0].key=a,policy.items[0].path=a", "needs the path askfirst.toml"),
        ("policy.text=a,policy.items[0].key=a,policy.items[0].path=askfirst.toml", "use policy.files"),
        ("sso.issuer=https://id.example.com", "'issuer' not allowed"),
        ("sso.variable=SECRET", "needs sso.secret"),
        ("sso.secret=provider", "needs publicUrl"),
        ("sso.secret=provider,publicUrl=https://askfirst.example.com,policy.text=a", "client_secret_env"),
    ],
)
def test_the_chart_refuses_values_that_would_not_work(values: str, complaint: str) -> None:
    result = attempt("helm", "template", "askfirst", CHART, f"--set={values}")
    assert result.returncode != 0
    assert complaint in result.stderr
