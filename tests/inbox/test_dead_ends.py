"""No page hangs, offers what cannot be done, or leaves a reviewer with no way on."""

import itertools

import pytest
from playwright.sync_api import expect

from browser import DESKTOP, PHONE, follow, press
from waiting import eventually

COVERED = """(controls) => controls.filter((control) => {
    const { x, y, width, height } = control.getBoundingClientRect();
    return !control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}).map((control) => control.textContent)"""


def test_more_tabs_than_connections_all_open_and_stay_live(page, stage):
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs:
        tab.goto("/")
    stage.call("refund", {"amount": 1})
    for tab in tabs:
        expect(tab).to_have_title("(1) Queue · askfirst")

    for tab in tabs[1:]:
        tab.close()
    stage.call("refund", {"amount": 2})
    expect(page).to_have_title("(2) Queue · askfirst")


@pytest.mark.parametrize("path", ["/nowhere", "/requests/a/b"])
def test_an_unknown_path_is_a_page_that_leads_on(page, path):
    reply = page.goto(path)
    assert (reply.status, reply.headers["content-type"].split(";")[0]) == (404, "text/html")
    follow(page, "Go to the queue")
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_notice_does_not_cover_the_navigation(page, stage, size):
    page.set_viewport_size(size)
    stage.call("refund", {"amount": 1})
    page.get_by_role("checkbox").check()
    stage.call("refund", {"amount": 2})
    expect(page.get_by_text("1 new request")).to_be_visible()
    assert page.locator("header a, header button").evaluate_all(COVERED) == []


def test_a_page_says_when_the_daemon_is_away_and_goes_on_when_it_is_back(page, stage):
    stage.stop()
    expect(page.get_by_text("The daemon cannot be reached")).to_be_visible()
    stage.start()
    stage.call("refund", {"amount": 1})
    expect(page.get_by_role("link", name="refund")).to_be_visible()
    expect(page.get_by_text("The daemon cannot be reached")).to_be_hidden()


def test_a_stale_revoke_ends_on_the_grants(page, stage):
    [grant] = stage.records("grants", "create", "refund", "--any-arguments")
    page.goto("/grants")
    stage.command("grants", "revoke", grant["id"])
    press(page, "Revoke")
    expect(page.get_by_role("alert")).to_contain_text("already")
    expect(page.get_by_role("heading", name="Grants", exact=True)).to_be_visible()
    expect(page.get_by_role("navigation")).to_be_visible()


def test_a_stale_thaw_ends_on_the_status(page, stage):
    stage.command("admin", "freeze", "--agent", "crawler")
    page.goto("/status")
    stage.command("admin", "thaw", "--agent", "crawler")
    press(page, "Thaw")
    expect(page.get_by_role("alert")).to_contain_text("already")
    expect(page.get_by_text("Nothing is frozen")).to_be_visible()
    expect(page.get_by_role("navigation")).to_be_visible()


def test_a_request_that_expires_while_open_loses_its_buttons(page, stage):
    approve = page.get_by_role("button", name="Approve")
    quotes = itertools.count()

    # On a busy machine a request can expire before its page is drawn.
    def opens_in_time():
        return 'id="approve"' in page.goto(f"/requests/{stage.call('accept_quote', {'quote': next(quotes)})}").text()

    eventually(opens_in_time, "a page with a pending request")
    expect(approve).to_be_hidden()
    expect(page.get_by_role("button", name="Refuse")).to_be_hidden()
    expect(page.get_by_text("This request has expired")).to_be_visible()
