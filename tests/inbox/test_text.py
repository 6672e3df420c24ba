"""Text reads as it was written, in any script and on any screen."""

import json

import pytest
from askfirst.v1 import gate_pb2
from playwright.sync_api import expect

import samples
from browser import PHONE, press, unfold
from geometry import box, overflow, text_boxes
from scenes import ordinary_day


@pytest.mark.parametrize("text", [samples.ARABIC, samples.HEBREW], ids=["Arabic", "Hebrew"])
def test_a_right_to_left_script_is_drawn_from_the_right(page, stage, text):
    approval = stage.call("send_email", {"body": text})
    for path, selector in (("/", ".gist"), (f"/requests/{approval}", ".members pre")):
        page.goto(path)
        first, second, third = text.split()[:3]
        for pieces in (first[:2], (first, second, third)):
            lefts = [text_boxes(page.locator(selector), piece)[0]["x"] for piece in pieces]
            assert lefts == sorted(lefts, reverse=True), path


def test_a_direction_override_is_still_an_escape(page, stage):
    page.goto(f"/requests/{stage.call('send_email', {'body': samples.HEBREW + chr(0x202E) + 'fdp.exe'})}")
    expect(page.locator(".members mark")).to_have_text([r"\u{202e}"])


def test_emoji_and_a_no_break_space_are_edited_as_text(page, stage):
    page.goto(f"/requests/{stage.call('send_email', {'subject': samples.EMOJI})}")
    page.get_by_text("Edit the arguments").click()
    assert page.get_by_label("subject").input_value() == samples.EMOJI
    page.get_by_label("subject").fill(f"Re: {samples.EMOJI}")
    press(page, "Approve with changes")
    answer = stage.check("send_email", {"subject": samples.EMOJI})
    assert json.loads(answer.arguments_json) == {"subject": f"Re: {samples.EMOJI}"}


def test_a_plan_reads_as_sentences(page, stage):
    steps = [gate_pb2.PlanStep(tool="Bash", arguments_json='{"command": "ls"}'), gate_pb2.PlanStep(tool="deploy")]
    page.goto(f"/requests/{stage.plan('Release', steps, 'release')}")
    expect(page.locator(".operations li").first).to_have_text("Step 1 runs ls")


def test_no_page_shows_the_backticks_of_a_reason(page, stage):
    for path in ordinary_day(stage).values():
        page.goto(path)
        unfold(page)
        assert [line for line in page.inner_text("main").splitlines() if "`" in line] == [], path


def test_a_commands_own_backticks_are_kept(page, stage):
    page.goto(f"/requests/{stage.call('Bash', {'command': 'touch `date +%s`'}, cwd='/srv/app')}")
    expect(page.locator(".members pre")).to_have_text("touch `date +%s`")
    expect(page.locator(".operations")).to_contain_text("`date +%s`")


def test_a_long_question_is_not_a_heading(page, stage):
    page.set_viewport_size(PHONE)
    page.goto(f"/requests/{stage.question(samples.LONG_QUESTION, [gate_pb2.Field(name='way')], 'migrator')}")
    assert box(page.get_by_role("heading", level=1))["height"] < PHONE["height"] / 8
    expect(page.get_by_text(samples.LONG_QUESTION)).to_be_visible()


def test_a_long_grant_leaves_revoke_in_view(page, stage):
    stage.command("grants", "create", "apply_patch", json.dumps({"command": samples.PATCH}))
    page.set_viewport_size(PHONE)
    page.goto("/grants")
    expect(page.get_by_role("button", name="Revoke")).to_be_in_viewport(ratio=1)


def test_large_text_keeps_the_navigation_on_the_screen(page, stage):
    paths = ordinary_day(stage).values()
    page.set_viewport_size(PHONE)
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 32, "fixed": 26}})
    for link in page.get_by_role("navigation").get_by_role("link").all():
        expect(link).to_have_css("font-size", "28px")
        expect(link).to_be_in_viewport(ratio=0.99)
    for path in paths:
        page.goto(path)
        assert overflow(page) == 0, path
