"""An answer does what its form said, and the page then says what happened."""

import json
import re
import time

import pytest
from askfirst.v1 import gate_pb2
from playwright.sync_api import expect

from browser import follow, press, sign_in, visit
from geometry import box
from stage import policy, token_of
from waiting import eventually

APPROVE = re.compile("^Approve")
# A page that is being left cannot be asked anything, so it says by itself when a form would have been sent.
REPORT_SECOND_CLICK = """() => {
    let clicks = 0;
    addEventListener("click", () => ++clicks === 2 && fetch("/assets/icon.svg?").finally(() => console.log("settled")));
}"""


@pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no scripts"])
def test_a_double_click_on_a_slow_link_counts_and_says_so(browser, stage, scripts):
    approval, held, methods = stage.call("refund", {"amount": 250}), [], []
    with visit(browser, stage.daemon, scripts) as (page, _):
        sign_in(page, stage.daemon.owner_token)
        # However slow the machine, the page sees no time pass between the clicks.
        page.clock.set_fixed_time(time.time())
        # News of the first click would take the button away, and the link is too slow for that too.
        page.route("**/events*", lambda _: None)
        page.goto(f"/requests/{approval}")
        page.on("request", lambda request: methods.append(request.method))
        button = page.get_by_role("button", name="Approve")
        button.scroll_into_view_if_needed()
        spot = box(button)["x"] + 5, box(button)["y"] + 5
        page.evaluate(REPORT_SECOND_CLICK)
        page.route(f"**/requests/{approval}", lambda route: held.append(route), times=1)
        with page.expect_request(f"**/requests/{approval}"):
            page.mouse.click(*spot)
        # Playwright runs a route's handler only during one of its own calls.
        eventually(lambda: page.context.cookies() and held, "the first click's form")
        reply = held[0].fetch(max_redirects=0)
        assert stage.state(approval) == "approved"

        if scripts:
            with page.expect_console_message(lambda message: message.text == "settled"):
                page.mouse.click(*spot)
            held[0].fulfill(response=reply)
        else:
            # With no script to stop it, the second click's page takes the place of the first's.
            page.mouse.click(*spot)
        expect(page.locator("main")).to_contain_text("This request was approved")
        expect(page.locator("main")).not_to_contain_text("did not count")
        assert methods.count("POST") == (1 if scripts else 2)


def test_an_answer_says_what_happened_and_keeps_the_filter(page, stage):
    for amount in (1, 2):
        stage.call("refund", {"amount": amount}, agent="support")
    stage.call("deploy", {}, agent="release")
    page.goto("/?agent=support")
    follow(page, "refund")
    press(page, "Refuse")
    expect(page.get_by_text("You refused it")).to_be_visible()
    follow(page, "Back to the queue")
    expect(page.get_by_label("Agent")).to_have_value("support")

    page.get_by_role("button", name="Select all").click()
    press(page, "Review selected (1)")
    press(page, "Approve all 1")
    expect(page.get_by_text("You approved 1 request")).to_be_visible()
    expect(page.get_by_label("Agent")).to_have_value("support")


def test_a_number_stays_a_number_and_the_error_says_what_to_type(page, stage):
    approval = stage.call("refund", {"amount": 250})
    page.goto(f"/requests/{approval}")
    page.get_by_text("Edit the arguments").click()
    for wrong in ('"5000"', "true", "1,000", "80,50", "$80"):
        page.get_by_label("amount").fill(wrong)
        press(page, APPROVE)
        assert stage.state(approval) == "pending", wrong
        expect(page.get_by_role("alert")).to_contain_text(re.compile(r"amount takes a number.*such as"))
        expect(page.get_by_role("alert")).not_to_contain_text("column")
        expect(page.get_by_label("amount")).to_have_value(wrong)
    page.get_by_label("amount").fill("80.50")
    press(page, APPROVE)
    assert json.loads(stage.check("refund", {"amount": 250}).arguments_json) == {"amount": 80.5}


@pytest.mark.parametrize(("name", "bags", "blamed"), [("   ", "", "name"), ("A Passenger", "1.5", "whole number")])
def test_a_field_takes_only_what_it_asks_for(page, stage, name, bags, blamed):
    approval = stage.call("add_passenger", {})
    page.goto(f"/requests/{approval}")
    page.get_by_label("name").fill(name)
    page.get_by_label("bags").fill(bags)
    press(page, APPROVE)
    assert stage.state(approval) == "pending"
    expect(page.get_by_role("alert")).to_contain_text(blamed)


def test_a_lifetime_and_a_count_are_enough_to_remember(page, stage):
    page.goto(f"/requests/{stage.call('refund', {'amount': 250})}")
    page.get_by_text("Remember this approval").click()
    page.get_by_label("For how long").fill("20m")
    page.get_by_label("How many times").fill("2")
    press(page, APPROVE)
    causes = [stage.check("refund", {"amount": 250}).cause for _ in range(4)]
    assert causes[:3] == [gate_pb2.CAUSE_APPROVED, gate_pb2.CAUSE_GRANT, gate_pb2.CAUSE_GRANT]
    assert causes[3] != gate_pb2.CAUSE_GRANT


def test_a_quorum_is_told_that_one_wish_to_remember_is_not_enough(browser, stage):
    approval = stage.call("transfer", {"amount": 900})
    with visit(browser, stage.daemon) as (page, _):
        sign_in(page, token_of("treasury"))
        page.goto(f"/requests/{approval}")
        page.get_by_text("Remember this approval").click()
        page.get_by_label("This exact call").check()
        press(page, APPROVE)
        expect(page.get_by_text("It is remembered only if they choose that too")).to_be_visible()
    with visit(browser, stage.daemon) as (page, _):
        sign_in(page, token_of("controller"))
        page.goto(f"/requests/{approval}")
        expect(page.get_by_text("treasury chose this exact call")).to_be_visible()
        press(page, "Approve")
        expect(page.get_by_text("Nothing was remembered")).to_be_visible()
    assert stage.records("grants", "list") == []


def test_grants_for_two_folders_differ(page, stage):
    for folder in ("/srv/shop", "/srv/blog"):
        stage.command("approvals", "approve", stage.call("Bash", {"command": "make"}, cwd=folder), "--remember", "call")
    page.goto("/grants")
    for folder in ("/srv/shop", "/srv/blog"):
        expect(page.locator(".row", has_text=folder)).to_have_count(1)


def test_a_removed_reviewers_vote_and_grant_do_not_show_as_counting(page, stage):
    approval = stage.call("transfer", {"amount": 900})
    stage.answer(approval, reviewer="treasury")
    stage.answer(stage.call("deploy", {}), reviewer="treasury", remember={})
    stage.reload(policy(reviewers=("controller", "payables")))
    stage.answer(approval, reviewer="controller")
    assert stage.state(approval) == "pending"

    page.goto("/grants")
    expect(page.locator(".row")).to_contain_text("no longer counts")
    press(page, "Sign out")
    sign_in(page, token_of("payables"))
    for path in ("/", f"/requests/{approval}"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("1 of 2 votes")
    expect(page.locator("li", has_text="treasury")).to_contain_text("does not count")
    expect(page.locator("li", has_text="controller")).not_to_contain_text("does not count")


def test_every_editor_is_shown(page, stage):
    approval = stage.call("transfer", {"amount": 900})
    stage.answer(approval, reviewer="treasury", values={"amount": 800})
    stage.answer(approval, reviewer="controller", values={"amount": 700}, revision=1)
    page.goto(f"/requests/{approval}")
    expect(page.get_by_text("treasury made revision 1")).to_be_visible()
    expect(page.get_by_text("controller made revision 2")).to_be_visible()
