"""The states of pages that no address leads to."""

from collections.abc import Iterator

from playwright.sync_api import Page, expect

from browser import press
from samples import BROKEN_RULES
from stage import Stage, policy


def notices(page: Page, stage: Stage) -> Iterator[str]:
    """Brings the page into each state, and yields its name."""
    first, second = (stage.call("refund", {"amount": amount}, agent="support") for amount in (250, 40))
    page.goto("/")
    page.get_by_role("button", name="Select all").click()
    stage.answer(second)
    stage.call("deploy", {"service": "checkout"}, agent="release")
    expect(page.get_by_text("1 new request")).to_be_visible()
    yield "held"

    page.goto(f"/requests/{first}")
    page.get_by_text("Edit the arguments").click()
    page.get_by_label("amount").fill("1,000")
    press(page, "Approve with changes")
    yield "mistake"

    stage.answer(first, False)
    expect(page.get_by_text("This request was refused")).to_be_visible()
    yield "overtaken"

    stage.reload(policy(BROKEN_RULES))
    page.goto("/status")
    press(page, "Freeze")
    yield "confirm"
