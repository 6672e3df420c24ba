"""A selection holds the requests that were ticked, and no others."""

import re

from playwright.sync_api import expect

from browser import follow, press
from geometry import box

REVIEW = re.compile("^Review selected")


def refunds(stage, count):
    return [stage.call("refund", {"amount": amount}) for amount in range(count)]


def urgent(stage, count):
    """These go to the top of the queue."""
    return [stage.call("Bash", {"command": f"git push --force origin topic-{number}"}) for number in range(count)]


def tick(page, approval):
    return page.locator(f"[name=pick][value='{approval}']")


def approve_selection(page, count):
    press(page, REVIEW)
    press(page, re.compile("^Approve all"))
    expect(page.get_by_text(f"You approved {count} request")).to_be_visible()


def approved(stage):
    return {approval["id"] for approval in stage.api("approvals?state=approved")["approvals"]}


def test_back_ticks_no_request_that_has_arrived_since(page, stage):
    chosen = refunds(stage, 20)
    page.goto("/")
    page.get_by_role("button", name="Select all").click()
    follow(page, "refund")
    arrived = urgent(stage, 2)
    page.go_back()
    # Whether Back shows the rows at once or holds them back, a reviewer can get to see them.
    expect(tick(page, arrived[-1]).or_(page.get_by_role("button", name="Show")).first).to_be_attached()
    ticked = page.locator("[name=pick]:checked").evaluate_all("(boxes) => boxes.map((box) => box.value)")
    assert set(ticked) == set(chosen)

    press(page, "Review selected (20)")
    press(page, "Approve all 20")
    assert approved(stage) == set(chosen)
    expect(page.get_by_role("button", name="Review selected (0)")).to_be_disabled()


def test_ticks_outlast_paging(page, stage):
    first, *_, last = refunds(stage, 52)
    page.goto("/")
    tick(page, first).check()
    follow(page, "Next page")
    tick(page, last).check()
    expect(page.get_by_role("button", name=REVIEW)).to_have_text("Review selected (2)")
    follow(page, "Back to the start")
    expect(tick(page, first)).to_be_checked()
    approve_selection(page, 2)
    assert approved(stage) == {first, last}


def test_a_tick_outlasts_its_row_being_pushed_off_the_page(page, stage):
    last = refunds(stage, 50)[-1]
    page.goto("/")
    tick(page, last).check()
    urgent(stage, 1)
    page.get_by_role("button", name="Show").click()
    expect(tick(page, last)).to_have_count(0)
    expect(page.get_by_text("1 not on this page")).to_be_visible()
    approve_selection(page, 1)
    assert approved(stage) == {last}


def test_no_row_moves_under_the_pointer(page, stage):
    gone, _, aimed_at = refunds(stage, 3)
    page.goto("/")
    tick(page, aimed_at).hover()
    place = box(tick(page, aimed_at))
    stage.command("admin", "freeze", "--agent", "crawler")
    stage.answer(gone)
    arrived = urgent(stage, 2)
    expect(page.get_by_text("2 new requests")).to_be_visible()
    expect(tick(page, gone)).to_be_disabled()
    assert box(tick(page, aimed_at)) == place

    page.mouse.move(0, 0)
    expect(tick(page, arrived[-1])).to_be_visible()
    expect(tick(page, gone)).to_have_count(0)


def test_the_count_follows_what_is_answered_elsewhere_or_left_out(page, stage):
    elsewhere, left_out, kept = refunds(stage, 3)
    page.goto("/")
    page.get_by_role("button", name="Select all").click()
    stage.answer(elsewhere, False)
    press(page, "Review selected (2)")
    page.locator(f"[name=pick][value^='{left_out}']").uncheck()
    press(page, "Approve all 1")
    assert approved(stage) == {kept}
