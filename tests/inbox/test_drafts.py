"""What a reviewer has typed is not lost."""

import pytest
from playwright.sync_api import expect

from browser import follow, press

ARGUMENTS = {"amount": 250, "ledger": "one line of the ledger\n" * 400}
REASON = "Only the late item."


@pytest.fixture(autouse=True)
def approval(page, stage):
    """Its page is open, with an edit and a reason typed in."""
    approval = stage.call("refund", ARGUMENTS)
    page.goto("/")
    follow(page, "refund")
    page.get_by_text("Edit the arguments").click()
    page.get_by_label("amount").fill("80")
    page.get_by_label("Reason").fill(REASON)
    return approval


def expect_draft(page):
    expect(page.get_by_label("Reason")).to_have_value(REASON)
    expect(page.get_by_label("amount")).to_have_value("80")
    expect(page.get_by_label("amount")).to_be_visible()
    expect(page.get_by_role("button", name="Approve with changes")).to_be_visible()


def test_show_all_keeps_it(page):
    follow(page, "Show all")
    assert "whole" in page.url
    expect_draft(page)


def test_a_stray_q_keeps_it(page):
    page.get_by_label("Reason").blur()
    page.evaluate("navigation.addEventListener('navigate', () => { window.isLeaving = true })")
    page.keyboard.press("q")
    assert not page.evaluate("window.isLeaving")
    expect_draft(page)


def test_back_keeps_it(page):
    follow(page, "Grants")
    page.go_back()
    expect_draft(page)
    page.go_back()
    follow(page, "refund")
    expect_draft(page)


def test_a_restart_keeps_it(page, stage, approval):
    stage.stop()
    expect(page.get_by_text("The daemon cannot be reached")).to_be_visible()
    with page.expect_event("framenavigated"):
        page.get_by_role("button", name="Approve with changes").click()
    stage.start()
    page.goto(f"/requests/{approval}")
    expect_draft(page)
    press(page, "Approve with changes")
    assert stage.api(f"approvals/{approval}")["votes"][0]["reason"] == REASON


def test_an_edit_that_needs_a_second_answer_keeps_the_reason(page, stage, approval):
    page.get_by_label("amount").fill("200000")
    press(page, "Approve with changes")
    expect(page.get_by_text("answer again")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value(REASON)
    press(page, "Approve")
    assert stage.api(f"approvals/{approval}")["votes"][0]["reason"] == REASON


def test_it_stays_with_its_own_request(page, stage):
    page.goto(f"/requests/{stage.call('refund', {'amount': 7})}")
    expect(page.get_by_label("Reason")).to_have_value("")
    expect(page.get_by_label("amount")).to_have_value("7")
