"""The main flows in each browser, on a laptop's setup and on a team's: behind a TLS proxy, on PostgreSQL."""

import json
from contextlib import ExitStack

import pytest
from askfirst.v1 import gate_pb2

from proxy import HOST, reserved_port, tls_proxy
from stage import on_postgres, open_stage
from webdriver import Tab, start_browser

# One worker runs them all, so that each browser starts once.
pytestmark = pytest.mark.xdist_group("flows")


@pytest.fixture(scope="module", params=["firefox", "chromium"])
def driver(request):
    with start_browser(request.param) as driver:
        yield driver


@pytest.fixture(params=["laptop", "team"])
def site(request, binary, folder):
    """A stage, and the origin at which people reach it."""
    with ExitStack() as running:
        if request.param == "laptop":
            stage = running.enter_context(open_stage(binary, folder))
            yield stage, f"http://{stage.daemon.review_address}"
        else:
            port = running.enter_context(reserved_port())
            origin = f"https://{HOST}:{port}"
            stage = running.enter_context(open_stage(binary, folder, "--public-url", origin, *on_postgres()))
            running.enter_context(tls_proxy(folder / "nginx", port, stage.daemon.review_address))
            yield stage, origin


@pytest.fixture
def stage(site):
    return site[0]


@pytest.fixture
def tab(driver, site):
    stage, origin = site
    tab = Tab(driver, origin)
    tab.open("/")
    tab.fill("Token", stage.daemon.owner_token)
    tab.press("Sign in")
    tab.see("Nothing is waiting")
    yield tab
    driver.delete_all_cookies()
    driver.get("about:blank")


def test_requests_arrive_are_answered_and_show_in_activity(tab, stage):
    assert {cookie["secure"] for cookie in tab.driver.get_cookies()} == {tab.origin.startswith("https")}
    tab.driver.execute_script("window.wasNotReloaded = true")
    refund = stage.call("refund", {"amount": 250, "memo": "a\nb"})
    tab.see("refund")
    tab.until(lambda: tab.driver.title == "(1) Queue · askfirst", "the count in the title")
    assert tab.driver.execute_script("return window.wasNotReloaded")

    tab.follow(f"//a[contains(@href, '{refund}')]")
    tab.click("//summary[contains(., 'Edit the arguments')]")
    tab.fill("amount", "80")
    tab.press("Approve with changes")
    edited = stage.check("refund", {"amount": 250, "memo": "a\nb"})
    assert edited.verdict == gate_pb2.VERDICT_ALLOW_CHANGED
    assert json.loads(edited.arguments_json) == {"amount": 80, "memo": "a\nb"}

    tab.open(f"/requests/{stage.call('deploy', {'service': 'checkout'})}")
    tab.fill("Reason", "Not on a Friday.")
    tab.press("Refuse")
    refused = stage.check("deploy", {"service": "checkout"})
    assert refused.verdict == gate_pb2.VERDICT_DENY
    assert "Not on a Friday." in refused.reason

    tab.follow("//nav//a[@href = '/history']")
    assert tab.driver.current_url == f"{tab.origin}/history"
    tab.see("Approved with changes by owner")
    tab.see("Refused by owner")


def test_several_are_selected_and_answered(tab, stage):
    approvals = [stage.call("refund", {"amount": amount}) for amount in (1, 2, 3)]
    tab.open("/")
    for approval in approvals[::2]:
        tab.click(f"//input[@type = 'checkbox' and @value = '{approval}']")
    tab.follow(f"//a[contains(@href, '{approvals[1]}')]")
    approvals.append(stage.call("Bash", {"command": "git push --force"}))
    tab.driver.back()
    tab.press("Review selected (2)")
    tab.press("Approve all 2")
    tab.see("You approved 2 requests")
    assert [stage.state(approval) for approval in approvals] == ["approved", "pending", "approved", "pending"]


def test_an_agent_is_frozen_and_thawed(tab, stage):
    tab.open("/status")
    tab.fill("Agent", "crawler")
    tab.press("Freeze")
    assert stage.check("refund", {"amount": 1}, agent="crawler").cause == gate_pb2.CAUSE_OPERATOR
    assert stage.check("refund", {"amount": 1}, agent="support").verdict == gate_pb2.VERDICT_PENDING
    tab.press("Thaw")
    assert stage.check("refund", {"amount": 1}, agent="crawler").verdict == gate_pb2.VERDICT_PENDING
