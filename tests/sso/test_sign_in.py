"""Signing in to the inbox, in a real browser."""

import pytest
from playwright.sync_api import expect

from browser import press
from fleet import ALLOWED, CONTROLLER_TOKEN, PENDING, REPLICAS
from pages import approve, cookies, sign_in, signed_in_on, try_to_sign_in, unused_callback
from servers import FINANCE

TREASURY = "treasury@example.com"


def test_a_sign_in_spans_replicas_and_its_vote_lets_a_call_through(page, fleet, servers):
    call, replicas = fleet.ask("refund"), {}
    page.on("response", lambda it: replicas.update({it.url.split("?")[0]: it.headers.get("x-replica")}))
    sign_in(page, TREASURY, f"/requests/{call.id}")
    assert page.url == f"{servers.inbox}/requests/{call.id}"
    assert {replicas[f"{servers.inbox}/sign-in/{step}"] for step in ("oidc", "callback")} == set(fleet.replicas)

    assert call.check() == PENDING
    press(page, "Approve")
    assert fleet.votes(call) == [(f"oidc:{TREASURY}", ["finance"])]
    assert call.check() == ALLOWED


def test_a_sign_in_outlasts_the_provider_and_both_replicas(page, fleet, servers):
    sign_in(page, TREASURY)
    before, after = fleet.ask("refund"), fleet.ask("refund")
    with servers.provider_down():
        approve(page, before)
        fleet.stop(*REPLICAS)
        try:
            assert before.check() == ALLOWED
        finally:
            fleet.start_replicas()
        assert signed_in_on(fleet, cookies(page)) == [True, True]
        approve(page, after)
        assert after.check() == ALLOWED


def test_a_joiner_needs_no_change_of_policy(page, fleet, servers):
    call = fleet.ask("refund")
    servers.add_account("receivables@example.com", [FINANCE])
    sign_in(page, "receivables@example.com")
    approve(page, call)
    assert call.check() == ALLOWED


def test_signing_out_holds_on_both_replicas(page, fleet):
    sign_in(page, TREASURY)
    # The browser forgets its cookie, so only a copy can show that the replicas have too.
    copy = cookies(page)
    assert signed_in_on(fleet, copy) == [True, True]
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("button", name="Use single sign-on")).to_be_visible()
    assert signed_in_on(fleet, copy) == [False, False]


def test_a_code_works_once(page, fleet):
    callback = unused_callback(page, TREASURY)
    under_way = page.context.cookies()
    page.goto(callback)
    assert signed_in_on(fleet, cookies(page)) == [True, True]

    page.goto("about:blank")
    page.context.clear_cookies()
    assert page.goto(callback).status == 403
    expect(page.get_by_role("alert")).to_contain_text("another browser")
    page.context.add_cookies(under_way)
    assert page.goto(callback).status == 401
    expect(page.get_by_role("alert")).to_contain_text("invalid_grant")
    assert signed_in_on(fleet, cookies(page)) == [False, False]


def test_a_changed_state_is_refused(page, fleet):
    callback = unused_callback(page, TREASURY)
    assert page.goto(callback.replace("state=", "state=x")).status == 401
    expect(page.get_by_role("alert")).to_contain_text("another sign-in")
    assert signed_in_on(fleet, cookies(page)) == [False, False]


def test_someone_in_no_mapped_group_is_refused(page, fleet):
    assert try_to_sign_in(page, "sales@example.com").status == 403
    expect(page.get_by_role("alert")).to_contain_text("none of the groups")
    assert signed_in_on(fleet, cookies(page)) == [False, False]


@pytest.mark.parametrize("name", ["owner", "controller"])
def test_a_name_from_the_file_brings_none_of_its_rights(page, fleet, servers, name):
    servers.add_account(name, [])
    assert fleet.statuses(servers.issue(name)) == [403, 403]

    servers.add_account(name, [FINANCE])
    call = fleet.ask("close_books")
    sign_in(page, name, "/status")
    expect(page.get_by_role("button", name="Freeze")).to_have_count(0)
    page.goto(f"/requests/{call.id}")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert fleet.approve(servers.issue(name), call) == 403
    assert call.check() == PENDING
    assert fleet.approve(CONTROLLER_TOKEN, call) == 200
    assert call.check() == ALLOWED


def test_the_group_mapped_to_admin_may_freeze(page):
    sign_in(page, "platform@example.com", "/status")
    expect(page.get_by_role("button", name="Freeze")).to_be_visible()


@pytest.mark.parametrize("token_first", [True, False])
def test_one_person_with_a_token_and_a_sign_in_has_one_seat(page, fleet, servers, token_first):
    call = fleet.ask("transfer")
    # The form is opened first, because the inbox may offer none to someone who has voted.
    sign_in(page, "controller@example.com", f"/requests/{call.id}")
    votes = [lambda: fleet.approve(CONTROLLER_TOKEN, call), lambda: press(page, "Approve")]
    for vote in votes if token_first else reversed(votes):
        vote()
    assert fleet.votes(call)[0][0] == ("controller" if token_first else "oidc:controller@example.com")
    assert call.check() == PENDING
    assert fleet.approve(servers.issue("payables@example.com"), call) == 200
    assert call.check() == ALLOWED
