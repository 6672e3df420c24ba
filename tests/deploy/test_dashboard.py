"""The dashboard's queries, put to a real Prometheus that scrapes a real daemon."""

import json
import math
import re
import signal
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest

from cluster import Object
from programs import ROOT, attempt, run, running, until

DASHBOARD = json.loads((ROOT / "deploy/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
VARIABLES = {"$job": "askfirst", "$instance": ".*", "$__rate_interval": "5m"}
POLICY = """
allowed_tools = ["search"]
blocked_tools = ["wipe"]
guard = [{ id = "secrets", on = ["output"], detect = ["secret"] }]
"""


def request(port: int, path: str, body: Object | None = None) -> str:
    """Gives nothing if nothing listens."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=50)) as connection:
        try:
            method, text = ("POST", json.dumps(body)) if body else ("GET", None)
            connection.request(method, path, text, {"Content-Type": "application/json"})
        except ConnectionRefusedError:
            return ""
        return connection.getresponse().read().decode()


def query(expression: str, time: float | str = "") -> list[tuple[Object, float]]:
    for name, value in VARIABLES.items():
        expression = expression.replace(name, value)
    answer = json.loads(request(9090, f"/api/v1/query?{urlencode({'query': expression, 'time': time})}"))
    assert answer["status"] == "success", (expression, answer)
    return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]


def wait_for(expression: str) -> float:
    """Gives its first value."""
    found: list[tuple[Object, float]] = []

    def is_found() -> bool:
        found.extend(query(expression))
        return bool(found)

    until(is_found)
    return found[0][1]


@pytest.fixture(scope="module")
def scraped(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Iterator[float]:
    """Gives the time of a scrape by which each counter has risen, a reload has failed and a call waits."""
    folder = tmp_path_factory.mktemp("dashboard")
    askfirst: Path = pytestconfig.getoption("image") / "root/usr/local/bin/askfirst"
    policy, state, log = folder / "askfirst.toml", f"--state-dir={folder}/state", folder / "daemon.log"
    policy.write_text(POLICY)
    job = {"job_name": "askfirst", "static_configs": [{"targets": ["127.0.0.1:7412"]}]}
    (folder / "scrape.json").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    prometheus = ["prometheus", f"--config.file={folder}/scrape.json", f"--storage.tsdb.path={folder}/data"]
    with (
        running(*prometheus, "--web.listen-address=127.0.0.1:9090", log=folder / "prometheus.log"),
        running(askfirst, "serve", f"--policy={policy}", state, "--ops-listen=127.0.0.1:7412", log=log) as daemon,
    ):
        until(lambda: attempt(askfirst, "health").returncode == 0, log)
        until(lambda: "is Ready" in request(9090, "/-/ready"), folder / "prometheus.log")
        # A rate needs a scrape before a rise and one after it, and a series begins only with its first event.
        for count in [1, 2]:
            for tool in ["search", "wipe", "deploy"]:
                request(7410, "/api/v1/check", {"tool": tool, "arguments": {"round": count}})
            request(7410, "/api/v1/content", {"stage": "output", "text": "hello"})
            run(askfirst, "approvals", "refuse", "--all", "--yes", state)
            wait_for(f"askfirst_approval_duration_seconds_count == {count}")
        (folder / "next.toml").write_text("not a policy")
        (folder / "next.toml").rename(policy)
        daemon.send_signal(signal.SIGHUP)
        with running(askfirst, "check", "deploy", log=folder / "check.log"):
            gauges = "askfirst_policy_stale == 1 and askfirst_calls_waiting == 1 and askfirst_approvals_pending == 1"
            yield wait_for(f"timestamp(askfirst_policy_stale) and {gauges}")


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_each_query_has_data(scraped: float, panel: Object) -> None:
    assert panel["datasource"]["uid"] == "${datasource}"
    assert panel["targets"]
    for target in panel["targets"]:
        series = query(target["expr"], scraped)
        assert series, target["expr"]
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(math.isfinite(value) and legend <= labels.keys() for labels, value in series), series
        is_quiet = panel["title"] in {"Failing channels", "Errors"}
        assert any(value > 0 for _, value in series) != is_quiet, series


def test_the_variables_list_the_daemon(scraped: float) -> None:
    found = {}
    for variable in DASHBOARD["templating"]["list"]:
        if match := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
            found[variable["name"]] = [labels[match[2]] for labels, _ in query(match[1], scraped)]
    assert found == {"job": ["askfirst"], "instance": ["127.0.0.1:7412"]}


@pytest.mark.usefixtures("scraped")
def test_each_metric_is_on_a_panel() -> None:
    served = set(re.findall(r"^# TYPE (\w+)", request(7412, "/metrics"), re.MULTILINE))
    shown = set(re.findall(r"(askfirst_\w+?)(?:_total|_bucket|_count)?\{", json.dumps(PANELS)))
    assert shown == served
