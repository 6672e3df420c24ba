"""Search finds what is on the screen, and nothing that is not."""

import re

import pytest
from playwright.sync_api import expect

from browser import press

ORDER = {"order_id": 1120, "expedite": True, "carrier": "Nordfrakt"}
REASON = "The parcel was scanned at the depot and never left it. " * 12 + "Ask the warehouse."


def search(page, path, words):
    page.goto(path)
    page.get_by_role("searchbox").fill(words)
    press(page, "Filter")
    return page.locator(".row")


@pytest.fixture(params=["/", "/history"], ids=["queue", "activity"])
def listing(request, stage):
    """A page that lists the order and one other request, and the order's id."""
    approvals = [stage.call("deploy", ORDER), stage.call("send_email", {"to": "customer@example.com"})]
    if request.param == "/history":
        stage.answer(approvals[0], False, reason=REASON)
        stage.answer(approvals[1], False)
    return request.param, approvals[0]


def test_names_numbers_and_booleans_are_found(page, listing):
    for words in ("order_id: 1120", "expedite", "expedite: true", "NORDFRAKT"):
        expect(search(page, listing[0], words), words).to_have_text([re.compile("deploy")])


def test_a_piece_of_a_hidden_id_finds_nothing(page, listing):
    path, approval = listing
    expect(search(page, path, approval[-8:])).to_have_count(0)
    expect(search(page, path, approval)).to_have_count(1)


def test_the_end_of_a_reason_is_found(page, stage):
    stage.answer(stage.call("deploy", {"log": "a long line of output " * 300}), False, reason=REASON)
    expect(search(page, "/history", "warehouse")).to_have_count(1)
