"""Live updates, keys and forms work, and what an agent sends stays text."""

import json

import pytest
from askfirst.v1 import gate_pb2
from playwright.sync_api import expect

from browser import PHONE, press, sign_in, unfold, visit
from daemon import DEADLINE_SECONDS
from geometry import overflow
from scenes import ordinary_day, text_everywhere

# Leaves an attribute in either kind of quotes, and each element that holds raw text.
MARKUP = "\"' data-x=1></textarea></title><img data-x src=x onerror=alert(1)><script data-x>alert(2)</script>&lt;"


def test_an_answer_given_elsewhere_shows_without_a_reload(page, stage):
    first, second = (stage.call("refund", {"amount": amount}) for amount in (1, 2))
    expect(page.get_by_role("link", name="refund")).to_have_count(2)
    stage.command("approvals", "approve", first)
    expect(page.get_by_role("link", name="refund")).to_have_count(1)
    page.goto(f"/requests/{second}")
    stage.command("approvals", "deny", second)
    expect(page.get_by_text("This request was refused")).to_be_visible()


def test_the_keyboard_is_enough_and_enter_in_a_field_answers_nothing(page, stage):
    request = gate_pb2.CheckToolCallRequest(tool="refund", arguments_json='{"amount": 250}')
    waiting = stage.gate.CheckToolCall.future(request)
    expect(page.get_by_role("link", name="refund")).to_be_visible()
    page.keyboard.press("j")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.keyboard.press("e")
    expect(page.get_by_label("amount")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_label("amount").blur()
    page.keyboard.type("rToo much.")
    with page.expect_navigation():
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    answer = waiting.result(DEADLINE_SECONDS)
    assert answer.verdict == gate_pb2.VERDICT_DENY
    assert "Too much." in answer.reason


def test_several_requests_are_answered_at_once(page, stage):
    requests = [gate_pb2.CheckToolCallRequest(tool=tool) for tool in ("refund", "deploy")]
    waiting = [stage.gate.CheckToolCall.future(request) for request in requests]
    expect(page.get_by_role("checkbox")).to_have_count(2)
    page.get_by_role("button", name="Select all").click()
    press(page, "Review selected (2)")
    press(page, "Approve all 2")
    assert [call.result(DEADLINE_SECONDS).verdict for call in waiting] == [gate_pb2.VERDICT_ALLOW] * 2


def test_a_question_is_answered_with_scripts_off(browser, stage):
    field = gate_pb2.Field(name="seat", choices=[gate_pb2.Choice(label="aisle"), gate_pb2.Choice(label="window")])
    approval = stage.question("Where?", [field], "")
    with visit(browser, stage.daemon, scripts=False) as (page, _):
        sign_in(page, stage.daemon.owner_token)
        page.goto(f"/requests/{approval}")
        page.get_by_label("window").check()
        press(page, "Send answer")
    answer = stage.gate.AskHuman(gate_pb2.AskHumanRequest(prompt="Where?", fields=[field]), timeout=DEADLINE_SECONDS)
    assert json.loads(answer.answers_json) == {"seat": "window"}


def test_markup_in_every_field_stays_text(page, stage):
    paths = text_everywhere(stage, MARKUP)
    # The queue has been redrawn by its script, and is then drawn by the daemon.
    expect(page.get_by_role("checkbox")).to_have_count(5)
    expect(page.locator("[data-x]")).to_have_count(0)
    for path in paths.values():
        page.goto(path)
        assert page.locator("[data-x]").count() == 0, path
        assert MARKUP in page.locator("main").inner_text(), path

    page.goto("/history")
    unfold(page)
    for label in ("Search", "Agent"):
        page.get_by_label(label, exact=True).fill(MARKUP)
    press(page, "Filter")
    expect(page.get_by_label("Search")).to_have_value(MARKUP)
    assert page.locator("[data-x]").count() == 0

    # A form that is turned down comes back with what was typed.
    page.goto(paths["call"])
    page.get_by_text("Edit the arguments").click()
    for label in ("Add arguments", "Reason"):
        page.get_by_label(label).fill(MARKUP)
    press(page, "Approve with changes")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value(MARKUP)
    assert page.locator("[data-x]").count() == 0


def test_hidden_characters_are_shown(page, stage):
    hidden = "\u202e\u200b\U000e0041"
    for path in text_everywhere(stage, f"a{hidden}b").values():
        page.goto(path)
        assert not set(hidden) & set(page.locator("main").text_content() or hidden), path


@pytest.mark.parametrize("text", ["", "W" * 200], ids=["ordinary", "long words"])
def test_no_page_scrolls_sideways_on_a_phone(page, stage, text):
    page.set_viewport_size(PHONE)
    paths = text_everywhere(stage, text) if text else ordinary_day(stage)
    for path in [*paths.values(), "/sign-in"]:
        page.goto(path)
        unfold(page)
        assert overflow(page) == 0, path


def test_a_breach_of_the_content_security_policy_is_stopped_and_noticed(browser, stage):
    with visit(browser, stage.daemon) as (page, faults):
        page.goto("/sign-in")
        page.evaluate("""new Promise((done) => {
            addEventListener('securitypolicyviolation', () => setTimeout(done));
            document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}));
        })""")
        assert not page.evaluate("window.ran")
        assert faults == ["CSP: script-src-elem"]
