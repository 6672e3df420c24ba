"""The built image, run with the arguments, variables, volumes and probes of the manifests."""

import json
import re
import secrets
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from http.client import HTTPConnection
from pathlib import Path

import pytest

from cluster import EVERYTHING, RESTRICTED, Cluster, Object, chart, kustomize, overlay
from node import Container, Files, Node, project
from programs import ROOT, Result, attempt, run, running, until

ASKFIRST = "/usr/local/bin/askfirst"
CRM = [sys.executable, f"{ROOT}/tests/deploy/crm.py"]
PROVIDER = [sys.executable, f"{ROOT}/tests/deploy/provider.py"]
CRM_URL = "http://127.0.0.1:8000/mcp"
ALLOWED, DENIED, ERROR, PENDING = range(4)


def install(cluster: Cluster, node: Node, manifests: str) -> Object:
    """Gives the spec of its pods."""
    objects = cluster.admit(manifests)
    if config_map := objects.get("ConfigMap"):
        node.config_maps[config_map["metadata"]["name"]] = config_map["data"]
    pod: Object = objects["Deployment"]["spec"]["template"]["spec"]
    return pod


def check_as_agent(pod: Object, sidecar: Container, tool: str) -> Result:
    [agent] = pod["containers"]
    user = "{runAsUser}:{runAsGroup}".format(**agent["securityContext"])
    variables = {each["name"]: each["value"] for each in agent["env"]}
    return attempt(*sidecar.command([ASKFIRST, "check", tool, "--wait=0s", "--json"], user, variables))


def assert_healthy(container: Container) -> None:
    assert container.passes("livenessProbe")
    assert container.passes("readinessProbe")
    assert container.status(7412, "/metrics") == 200
    assert container.status(7410, "/") is None
    # The daemon refuses a flag that it does not know, but cannot see a misspelt variable.
    usage = container.execute(ASKFIRST, "serve", "--help").stdout
    known = {"ASKFIRST_REVIEW_TOKEN", *re.findall(r"env:\s+(\w+)", usage)}
    assert {name for name in container.variables if name.startswith("ASKFIRST_")} <= known


def assert_stops_in_time(pod: Object, container: Container, others_need: int) -> None:
    settings = [*container.spec["args"], *(f"{name}={value}" for name, value in container.variables.items())]
    [delay] = re.findall(r"(?i)shutdown.delay=(\d+)s", " ".join(settings))
    grace = pod["terminationGracePeriodSeconds"] - others_need
    assert grace >= int(delay) + 5
    assert container.process
    container.process.terminate()
    assert container.process.wait(grace) == 0


def test_the_image_answers_with_its_own_defaults(node: Node) -> None:
    container = node.start(
        {"containers": [{"name": "askfirst", "startupProbe": {"exec": {"command": [ASKFIRST, "health"]}}}]}
    )
    assert container.process
    assert "Uid:\t65532\t65532" in Path(f"/proc/{container.process.pid}/status").read_text()
    assert container.execute("askfirst", "check", "Bash", '{"command": "ls"}').stdout.startswith("allow")
    assert container.execute("askfirst", "check", "deploy", "--wait=0s").returncode == PENDING
    assert container.status(7410, "/") is None
    assert container.status(7411, "/") is None
    assert "Read-only file system" in container.execute("askfirst", "init", "/var/askfirst.toml").stderr
    assert "BEGIN CERTIFICATE" in (node.root / "etc/ssl/certs/ca-certificates.crt").read_text()


def test_the_image_opens_its_listener_only_to_agents_with_tokens(node: Node) -> None:
    spec = {
        "name": "askfirst",
        "args": ["serve", "--policy=/etc/askfirst/askfirst.toml", "--listen=0.0.0.0:7410"],
        "volumeMounts": [{"name": "policy", "mountPath": "/etc/askfirst", "readOnly": True}],
        "startupProbe": {"exec": {"command": [ASKFIRST, "health"]}},
    }
    volume = {"name": "policy", "configMap": {"name": "policy", "defaultMode": 0o644}}
    pod = {"containers": [spec], "volumes": [volume], "securityContext": {"fsGroup": 0}}
    node.config_maps["policy"] = {"askfirst.toml": 'allowed_tools = ["search"]'}
    with pytest.raises(AssertionError, match="--insecure-listen"):
        node.start(pod)

    token = secrets.token_hex()
    entry = f'\n[agents.writer]\ntoken_sha256 = "{sha256(token.encode()).hexdigest()}"'
    node.config_maps["policy"]["askfirst.toml"] += entry
    container = node.start(pod)
    check = ["askfirst", "check", "search", "--agent=writer", f"--addr={container.address}:7410"]
    assert container.execute(*check).returncode == ERROR
    container.variables["ASKFIRST_AGENT_TOKEN"] = token
    assert container.execute(*check).returncode == ALLOWED


def test_the_sidecar_asks_reloads_and_stops(cluster: Cluster, node: Node) -> None:
    pod = install(cluster, node, kustomize("example"))
    sidecar = node.start(pod)
    assert check_as_agent(pod, sidecar, "search").returncode == ALLOWED
    assert_healthy(sidecar)
    assert sidecar.status(7411, "/") is None

    assert check_as_agent(pod, sidecar, "deploy").returncode == PENDING
    assert sidecar.execute("askfirst", "approvals", "approve", "--all", "--yes").returncode == 0
    assert check_as_agent(pod, sidecar, "deploy").returncode == ALLOWED
    assert not (sidecar.folder / "askfirst-state/owner.token").exists()

    project(sidecar.folder / "askfirst-policy", {"askfirst.toml": 'blocked_tools = ["search"]'}, 0o644, 0)
    until(lambda: check_as_agent(pod, sidecar, "search").returncode == DENIED, sidecar.log)

    assert_stops_in_time(pod, sidecar, others_need=30)
    lines = [json.loads(line) for line in sidecar.log.read_text().splitlines()]
    assert any(line.get("call", {}).get("tool") == "deploy" for line in lines)


def start_with_proxy(node: Node, pod: Object) -> tuple[Container, Container, Path]:
    """Gives the daemon, the proxy, and the log of a server on the pod's loopback."""
    node.secrets["crm"] = {"token": secrets.token_hex()}
    sidecar, log = node.start(pod), node.folder / "crm.log"
    node.stack.enter_context(running(*sidecar.inside, *CRM, "serve", "8000", node.secrets["crm"]["token"], log=log))
    until(lambda: "ready" in log.read_text(), log)
    return sidecar, node.start(pod, "crm-proxy", beside=sidecar), log


def send_mcp(within: Container, url: str, tool: str | None, *headers: str) -> tuple[int, str]:
    """Calls the tool, or else lists them."""
    request = {"method": "tools/call", "params": {"name": tool}} if tool else {"method": "tools/list"}
    message = json.dumps({"jsonrpc": "2.0", "id": 1, **request})
    status, body = json.loads(run(*within.inside, *CRM, "send", url, message, *headers))
    return status, body


def test_the_agent_reaches_a_remote_server_only_through_the_proxy(cluster: Cluster, node: Node) -> None:
    pod = install(cluster, node, kustomize("example-mcp").replace("https://crm.example.com/mcp", CRM_URL))
    sidecar, proxy, log = start_with_proxy(node, pod)
    assert proxy.passes("livenessProbe")
    assert proxy.status(7413, "/mcp") is None
    [url] = [each["value"] for each in pod["containers"][0]["env"] if each["name"] == "CRM_MCP_URL"]

    assert send_mcp(proxy, CRM_URL, "refund")[0] == 401
    assert send_mcp(proxy, url, "search", "Askfirst-Agent=other")[0] == 403
    listed = json.loads(send_mcp(proxy, url, None)[1])["result"]["tools"]
    assert [tool["name"] for tool in listed] == ["search", "refund"]
    assert "denied" in send_mcp(proxy, url, "delete_customer")[1]
    assert "done" in send_mcp(proxy, url, "search")[1]
    with ThreadPoolExecutor() as pool:
        refund = pool.submit(send_mcp, proxy, url, "refund")
        until(lambda: '"support"' in sidecar.execute("askfirst", "approvals", "list", "--json").stdout, proxy.log)
        assert "ran refund" not in log.read_text()
        assert sidecar.execute("askfirst", "approvals", "approve", "--all", "--yes").returncode == 0
        assert "done" in refund.result()[1]
    assert re.findall(r"^ran (\w+)", log.read_text(), re.MULTILINE) == ["search", "refund"]

    assert proxy.process
    proxy.process.terminate()
    assert proxy.process.wait(20) == 0
    assert not proxy.passes("livenessProbe")
    assert_stops_in_time(pod, sidecar, others_need=30)
    assert node.secrets["crm"]["token"] not in sidecar.log.read_text() + proxy.log.read_text()


def test_a_proxy_beyond_loopback_takes_only_agents_with_tokens(cluster: Cluster, node: Node) -> None:
    manifests = kustomize("example-mcp").replace("https://crm.example.com/mcp", CRM_URL)
    pod = install(cluster, node, manifests.replace("--listen=127.0.0.1", "--listen=0.0.0.0"))
    pod["initContainers"][1]["args"].remove("--agent=support")
    token = secrets.token_hex()
    entry = f'\n[agents.support]\ntoken_sha256 = "{sha256(token.encode()).hexdigest()}"'
    node.config_maps["askfirst-policy"]["askfirst.toml"] += entry
    # The proxy's own token must not be lent to a client.
    pod["initContainers"][1]["env"].append({"name": "ASKFIRST_AGENT_TOKEN", "value": token})
    _, proxy, log = start_with_proxy(node, pod)

    url = "http://127.0.0.1:7413/mcp"
    for headers in [[], ["Authorization=Bearer any"], ["Askfirst-Agent=support"]]:
        assert send_mcp(proxy, url, "search", *headers)[0] == 401
    assert "POST" not in log.read_text()
    assert "done" in send_mcp(proxy, url, "search", "Askfirst-Agent=support", f"Authorization=Bearer {token}")[1]


def test_the_inbox_answers_for_the_fleet(cluster: Cluster, node: Node, database: Files) -> None:
    node.secrets["askfirst-database"] = database
    pod, inbox_pod = install(cluster, node, kustomize("example-fleet")), install(cluster, node, chart())
    first, second, inbox = node.start(pod), node.start(pod), node.start(inbox_pod)
    assert_healthy(first)
    assert_healthy(inbox)
    assert "ASKFIRST_REVIEW_TOKEN" not in first.variables
    assert "reviewers connect" not in first.log.read_text()

    asked = check_as_agent(pod, first, "deploy")
    assert asked.returncode == PENDING
    assert_stops_in_time(pod, first, others_need=30)

    path = f"/api/v1/approvals/{json.loads(asked.stdout)['approval_id']}"
    assert inbox.status(7411, path) == 401
    assert inbox.status(7411, path, {"Authorization": f"Bearer {node.secrets['askfirst']['review-token']}"}) == 200
    approved = inbox.execute("askfirst", "approvals", "approve", "--all", "--yes")
    assert approved.returncode == 0, approved.stderr
    assert check_as_agent(pod, second, "deploy").returncode == ALLOWED


@pytest.mark.parametrize("fs_group", [None, 2000])
def test_the_sidecar_works_in_the_users_own_pod(
    cluster: Cluster, node: Node, database: Files, tmp_path: Path, fs_group: int | None
) -> None:
    """Its policy is the ConfigMap that the chart makes, with files in folders."""
    node.secrets["askfirst-database"] = database
    objects = cluster.admit(chart(EVERYTHING))
    node.config_maps["askfirst-policy"] = objects["ConfigMap"]["data"]
    items = objects["Deployment"]["spec"]["template"]["spec"]["volumes"][0]["configMap"]["items"]
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsUser": 10001} | ({"fsGroup": fs_group} if fs_group else {}),
        "containers": [{"name": "agent", "image": "agent", "securityContext": RESTRICTED}],
    }
    metadata = {"name": "own", "labels": {"askfirst": "sidecar"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": spec}}}
    volume = {"name": "askfirst-policy", "configMap": {"items": items}}
    patch = job | {"spec": {"template": {"spec": {"volumes": [volume]}}}}
    pod = cluster.admit(overlay(tmp_path, [job], "example-fleet", patch))["Job"]["spec"]["template"]["spec"]
    sidecar = node.start(pod)
    assert sidecar.fs_group == fs_group
    assert_has_the_policys_folders(sidecar)

    # Whatever the grace period, the sidecar spends none of it waiting.
    assert sidecar.variables["ASKFIRST_SHUTDOWN_DELAY"] == "0s"
    assert sidecar.process
    sidecar.process.terminate()
    assert sidecar.process.wait(60) == 0
    assert '"tool":"deploy"' in sidecar.log.read_text()


def assert_has_the_policys_folders(container: Container) -> None:
    def check(*words: str) -> int:
        return container.execute(ASKFIRST, "check", "--wait=0s", *words).returncode

    assert check("deploy") == DENIED
    assert check("export", "--agent=support-1") == DENIED
    assert check("export", "--agent=other") == PENDING


def start_with_every_value(
    cluster: Cluster, node: Node, database: Files, certificates: Path
) -> tuple[Object, Container]:
    files = {file.name: file.read_text() for file in certificates.iterdir()}
    node.secrets = {
        "own-database": database,
        "own-token": {"review-token": secrets.token_hex()},
        "channels": {"TEAM_SECRET": f"whsec_{secrets.token_hex()}"},
        "inbox-tls": {name: files[name] for name in ["tls.crt", "tls.key"]},
        "reviewers-ca": {"ca.crt": files["ca.crt"]},
        "company-ca": {"ca.crt": files["ca.crt"]},
        "provider": {"client-secret": secrets.token_hex()},
    }
    pod = install(cluster, node, chart(EVERYTHING))
    return pod, node.start(pod)


def test_the_inbox_signs_people_in_through_a_provider_with_a_private_authority(
    cluster: Cluster, node: Node, database: Files, certificates: Path
) -> None:
    _, inbox = start_with_every_value(cluster, node, database, certificates)
    outcome = json.loads(run(*inbox.inside, *PROVIDER, certificates, node.secrets["provider"]["client-secret"]))
    assert outcome["redirect_uri"] == "https://askfirst.example.com/sign-in/callback"
    assert outcome["status"] == 303, outcome["page"]
    assert "reviewer@example.com" in outcome["page"]
    assert node.secrets["provider"]["client-secret"] not in inbox.log.read_text()


def test_the_inbox_runs_with_every_value(cluster: Cluster, node: Node, database: Files, certificates: Path) -> None:
    pod, inbox = start_with_every_value(cluster, node, database, certificates)
    assert_healthy(inbox)
    assert_has_the_policys_folders(inbox)
    assert inbox.execute(ASKFIRST, "init", "/scratch/askfirst.toml").returncode == 0

    files = {"askfirst.toml": 'include = ["teams/*.toml"]', "teams/support.toml": 'blocked_tools = ["search"]'}
    project(inbox.folder / "policy", files, 0o644, 0)
    until(lambda: inbox.execute(ASKFIRST, "check", "search", "--wait=0s").returncode == DENIED, inbox.log)

    def status_of_page(context: ssl.SSLContext) -> int:
        plain = socket.create_connection((inbox.address, 7411), timeout=10)
        with context.wrap_socket(plain, server_hostname="askfirst.example.com") as secured:
            connection = HTTPConnection(inbox.address, 7411)
            connection.sock = secured
            connection.request("GET", "/assets/inbox.css", headers={"Host": "askfirst.example.com"})
            return connection.getresponse().status

    context = ssl.create_default_context(cafile=certificates / "ca.crt")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        status_of_page(context)
    context.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
    assert status_of_page(context) == 200
    assert_stops_in_time(pod, inbox, others_need=0)
