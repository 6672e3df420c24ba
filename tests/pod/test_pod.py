"""The shipped manifests, run by a real kubelet."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

from cluster import Namespace, Object, json_lines
from programs import PATIENCE, ROOT, attempt, until

EXAMPLE = f"--kustomize={ROOT}/deploy/kustomize/example"
ALLOWED, DENIED, PENDING = 0, 1, 3
MIB = 1 << 20


def start_example(namespace: Namespace) -> None:
    namespace.run("apply", EXAMPLE)
    namespace.await_agent()
    namespace.run("rollout", "status", "deployment/agent")


def check(namespace: Namespace, tool: str, wait: str = "0s") -> int:
    result = namespace.execute("agent", "askfirst", "check", tool, f"--wait={wait}")
    # kubectl's own failures exit 1, as a denial does.
    assert result.stdout, result.stderr
    return result.returncode


def assert_no_restart(namespace: Namespace) -> None:
    assert [namespace.status(name)["restartCount"] for name in ["askfirst", "agent"]] == [0, 0]


def cgroup(namespace: Namespace, file: str) -> int:
    return int(namespace.execute("askfirst", "cat", f"/sys/fs/cgroup/{file}").stdout)


def memory_limit(namespace: Namespace) -> int:
    limit = namespace.pod()["spec"]["initContainers"][0]["resources"]["limits"]["memory"]
    return int(limit[:-2]) * {"Mi": MIB, "Gi": 1024 * MIB}[limit[-2:]]


def test_the_agent_starts_only_after_the_gate(namespace: Namespace) -> None:
    # A gate that merely starts quickly would prove nothing, so at first its policy does not load.
    namespace.run("create", "configmap", "askfirst-policy", "--from-literal=askfirst.toml=misspelt = true")
    namespace.run("apply", EXAMPLE, "--selector=askfirst=sidecar")
    assert namespace.await_state("askfirst", "terminated", key="lastState")["exitCode"] != 0
    until("the log names the fault", lambda: "misspelt" in namespace.log("askfirst"))
    agent = namespace.status("agent")
    assert (agent["state"], agent["lastState"]) == ({"waiting": {"reason": "PodInitializing"}}, {})

    namespace.run("apply", EXAMPLE)
    namespace.await_agent()
    assert namespace.status("agent")["restartCount"] == 0


def test_the_gate_stops_only_after_the_agent(namespace: Namespace) -> None:
    start_example(namespace)
    # The finalizer keeps the pod's last status for us to read.
    namespace.run("patch", namespace.pod_name(), "--patch", json.dumps({"metadata": {"finalizers": ["test/keep"]}}))
    with namespace.reviewer() as reviewer:
        namespace.run("scale", "deployment/agent", "--replicas=0")
        # The agent asks only once it has had SIGTERM.
        reviewer.approve(*reviewer.await_requests(1))
    agent, gate = (namespace.await_state(name, "terminated") for name in ["agent", "askfirst"])
    assert (agent["exitCode"], gate["exitCode"]) == (ALLOWED, 0)
    assert agent["finishedAt"] <= gate["finishedAt"]
    assert_no_restart(namespace)


def test_a_job_completes(namespace: Namespace) -> None:
    namespace.run("apply", f"--kustomize={ROOT}/tests/pod/job")
    namespace.await_state("agent", "running")
    with namespace.reviewer() as reviewer:
        reviewer.approve(*reviewer.await_requests(1))
    namespace.run("wait", "job/agent", "--for=condition=Complete", "--timeout=240s")
    assert namespace.await_state("askfirst", "terminated")["exitCode"] == 0
    # The audit log outlives the container, with the agent's last decision in it.
    [decision] = [line for line in json_lines(namespace.log("askfirst")) if line.get("event") == "decision"]
    assert (decision["call"]["tool"], decision["verdict"], decision["reviewers"]) == ("deploy", "allow", ["owner"])


def test_an_edit_of_the_config_map_takes_effect(namespace: Namespace) -> None:
    start_example(namespace)
    name = namespace.pod_name()
    assert check(namespace, "search") == ALLOWED
    namespace.set_policy('blocked_tools = ["search"]')
    until("the new policy denies", lambda: check(namespace, "search") == DENIED)
    # The kubelet swaps a link to a folder, so a watch that works once may have lost its file.
    namespace.set_policy('allowed_tools = ["search"]')
    until("the next policy allows", lambda: check(namespace, "search") == ALLOWED)
    assert namespace.pod_name() == name
    assert_no_restart(namespace)


def test_an_approval_arrives_from_outside(namespace: Namespace) -> None:
    start_example(namespace)
    inside = namespace.execute("agent", "askfirst", "approvals", "list", "--addr=127.0.0.1:7411")
    assert "set ASKFIRST_REVIEW_TOKEN" in inside.stderr
    with ThreadPoolExecutor() as pool, namespace.reviewer() as reviewer:
        call = pool.submit(check, namespace, "deploy", wait="4m")
        [request] = reviewer.await_requests(1)
        assert attempt(*replace(reviewer, token="wrong").command("approve", request)).returncode != 0
        assert reviewer.pending() == [request]
        assert not call.done()
        reviewer.approve(request)
        assert call.result() == ALLOWED
    assert check(namespace, "deploy") == PENDING


def deploy(address: str, session: str, arguments: Object) -> Object:
    body = json.dumps({"tool": "deploy", "arguments": arguments, "session": session, "wait": "20m"})
    with closing(HTTPConnection(address, timeout=4 * PATIENCE)) as connection:
        connection.request("POST", "/api/v1/check", body, {"Content-Type": "application/json", "Host": "localhost"})
        return Object(json.load(connection.getresponse()))


def test_the_memory_limit_holds_under_load(namespace: Namespace) -> None:
    start_example(namespace)
    too_many, most = {"rows": [{"a": "b" * 29}] * 100_000}, {"rows": [{"a": 1}] * 22_000}
    text = {"notes": "One more sentence of the release notes. " * 250_000}
    with ThreadPoolExecutor(12) as pool, namespace.forwarded(7410) as gate, namespace.reviewer() as reviewer:
        refused = [deploy(gate, f"refused-{number}", too_many) for number in range(2)]
        large = [pool.submit(deploy, gate, f"large-{number}", it) for number, it in enumerate([most] * 8 + [text] * 3)]
        requests = reviewer.await_requests(len(large))
        small = namespace.execute("agent", "load")
        reviewer.approve(*requests)
        assert [call.result().get("verdict") for call in large] == ["allow"] * len(large)
    assert all("--max-parsed-size" in answer["error"] for answer in refused), refused
    assert [answer["verdict"] for answer in json_lines(small.stdout)] == ["allow"] * 200, small.stderr
    assert_no_restart(namespace)
    # This is the daemon's own peak. The cgroup's also counts the files that the kernel caches.
    name, peak_line = namespace.execute("askfirst", "grep", "-E", "^(Name|VmHWM)", "/proc/1/status").stdout.splitlines()
    assert "askfirst" in name
    peak, limit = int(peak_line.split()[1]) << 10, memory_limit(namespace)
    print(f"The sidecar's memory peaked at {peak // MIB} MiB of {limit // MIB} MiB.")
    assert peak < limit


def test_the_memory_limit_is_enforced(namespace: Namespace) -> None:
    start_example(namespace)
    limit = memory_limit(namespace)
    assert cgroup(namespace, "memory.max") == limit
    assert check(namespace, "deploy") == PENDING

    def fill(size: int) -> int:
        return namespace.execute("askfirst", "dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", "count=1").returncode

    assert fill(limit // 2) == 0
    assert fill(limit + 16 * MIB) != 0
    assert namespace.await_state("askfirst", "terminated", key="lastState")["reason"] == "OOMKilled"

    # The sidecar comes back alone, and still has the request.
    until("the gate is back", lambda: namespace.status("askfirst")["started"])
    with namespace.reviewer() as reviewer:
        reviewer.approve(*reviewer.await_requests(1))
    assert check(namespace, "deploy") == ALLOWED
    assert namespace.status("agent")["restartCount"] == 0
