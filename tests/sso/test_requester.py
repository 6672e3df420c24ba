"""People in no group confirm their own requests."""

import pytest
from playwright.sync_api import Error, expect

from fleet import ALLOWED, CONTROLLER_TOKEN, PENDING
from pages import approve, sign_in
from waiting import eventually

SALES, MARKETING = "sales@example.com", "marketing@example.com"
FETCH = """async ([url, token, body]) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const reply = await fetch(url, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
    return [reply.status, await reply.json()];
}"""


@pytest.fixture(scope="module")
def policies():
    return ["policy.toml", "requester.toml"]


@pytest.fixture
def api(page, servers):
    """Calls the JSON API from the open page, with a token of SALES."""
    token = servers.issue(SALES)
    return lambda path, body=None: page.evaluate(FETCH, [f"{servers.inbox}/api/v1/{path}", token, body])


def test_a_listed_page_confirms_only_its_users_request(page, fleet, servers, api):
    own, others, nobodys = fleet.ask("order", SALES), fleet.ask("order", MARKETING), fleet.ask("order")
    page.goto(servers.listed)
    approvals = api("approvals")[1]["approvals"]
    assert own.id in [approval["id"] for approval in approvals]
    assert {approval["call"]["user"] for approval in approvals} == {SALES}

    for call in (others, nobodys):
        assert api(f"approvals/{call.id}")[0] == 403
        assert api(f"approvals/{call.id}/answer", {"approve": True})[0] == 403
        assert call.check() == PENDING
    assert api(f"approvals/{own.id}/answer", {"approve": True})[0] == 200
    assert fleet.votes(own) == [(f"oidc:{SALES}", [])]
    assert own.check() == ALLOWED


def test_a_requester_cannot_answer_on_another_route(fleet, servers):
    call = fleet.ask("refund", SALES)
    assert fleet.approve(servers.issue(SALES), call) == 403
    assert call.check() == PENDING


def test_a_requester_finds_no_one_elses_decision(fleet, servers):
    call, marketing = fleet.ask("order", MARKETING), servers.issue(MARKETING)
    assert fleet.approve(marketing, call) == 200
    assert call.check() == ALLOWED
    eventually(lambda: call.id in str(fleet.api(CONTROLLER_TOKEN, "decisions")), "the decision")
    assert MARKETING not in str(fleet.api(servers.issue(SALES), "decisions"))


def test_an_unlisted_page_can_neither_read_nor_answer(page, fleet, servers, api):
    call = fleet.ask("order", SALES)
    page.goto(servers.unlisted)
    with pytest.raises(Error, match="Failed to fetch"):
        api("approvals")
    with pytest.raises(Error, match="Failed to fetch"):
        api(f"approvals/{call.id}/answer", {"approve": True})
    assert fleet.votes(call) == []
    assert call.check() == PENDING


def test_the_inbox_shows_a_requester_only_their_own(page, fleet):
    own, others = fleet.ask("order", SALES), fleet.ask("order", MARKETING)
    sign_in(page, SALES)
    expect(page.locator(f'a[href*="{own.id}"]')).to_be_visible()
    expect(page.locator(f'a[href*="{others.id}"]')).to_have_count(0)
    assert page.goto(f"/requests/{others.id}").status == 403
    approve(page, own)
    assert own.check() == ALLOWED
