"""Activity lists each stored decision with its true end."""

import csv
import json
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from browser import follow, press


def denials(stage, count, agent):
    for customer in range(count):
        stage.call("delete_account", {"customer": customer}, agent=agent)


def decision_time(stage):
    return datetime.fromisoformat(stage.api("decisions")["decisions"][0]["time"])


def test_each_decision_shows_its_true_end(page, stage):
    stage.call("Bash", {"command": "git status"}, agent="plain")
    stage.call("delete_account", {}, agent="by-rule")
    stage.command("admin", "freeze", "--agent", "by-freeze")
    stage.call("deploy", {}, agent="by-freeze")
    stage.answer(stage.call("deploy", {}, agent="by-grant"), reviewer="payables", remember={})
    stage.check("deploy", {}, agent="by-grant")
    stage.check("deploy", {}, agent="by-grant")
    for agent, result in (("it-ran", "SUCCEEDED"), ("it-failed", "FAILED"), ("it-skipped", "NOT_RUN")):
        stage.answer(stage.call("deploy", {}, agent=agent), reviewer="treasury")
        stage.report(stage.check("deploy", {}, agent=agent), result, agent)
    stage.answer(stage.call("deploy", {}, agent="uncollected"))
    stage.answer(stage.call("deploy", {}, agent="told-no"), False, "controller", reason="Not on a Friday.")
    stage.answer(stage.call("deploy", {}, agent="too-late"))
    stage.command("admin", "freeze", "--agent", "too-late")
    stage.await_decisions(10)

    page.goto("/history")
    ends = {
        "by-rule": "Denied by rule keep-accounts.*Did not run",
        "by-freeze": "Denied by a freeze.*Did not run",
        "by-grant": "Passed under a grant from payables.*No report",
        "it-ran": r"Approved by treasury\s+Ran\s*$",
        "it-failed": "Approved by treasury.*Ran, and failed",
        "it-skipped": "Approved by treasury.*Did not run",
        "uncollected": "Approved by owner.*has not collected",
        "told-no": "Refused by controller.*Not on a Friday",
        "too-late": "Approved by owner, then stopped.*Did not run",
    }
    for agent, end in ends.items():
        expect(page.locator(".row", has_text=agent).first).to_contain_text(re.compile(end, re.DOTALL))
    expect(page.locator(".row")).to_have_count(10)
    expect(page.get_by_text("Plain allows are in the audit log")).to_be_visible()

    page.get_by_label("Outcome").select_option(label="Denied by a freeze")
    press(page, "Filter")
    expect(page.locator(".row")).to_have_text([re.compile("by-freeze")])


def test_times_and_days_are_those_of_the_readers_zone(page, stage):
    denials(stage, 1, "support")
    stage.await_decisions(1)
    cdp = page.context.new_cdp_session(page)
    # At any hour, the date in one of these differs from that of UTC.
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        cdp.send("Emulation.setTimezoneOverride", {"timezoneId": zone})
        time = decision_time(stage).astimezone(ZoneInfo(zone))
        page.goto("/history")
        expect(page.locator(".row time")).to_contain_text(time.strftime("%Y-%m-%d %H:%M:%S"))
        for shift, count in ((-1, 0), (0, 1), (1, 0)):
            for label in ("First day", "Last day"):
                page.get_by_label(label).fill(str(time.date() + timedelta(shift)))
            press(page, "Filter")
            expect(page.locator(".row"), f"{zone} {shift}").to_have_count(count)


def test_filters_outlast_paging_and_signing_in(page, stage):
    denials(stage, 5, "other")
    denials(stage, 53, "support")
    stage.await_decisions(58)
    page.context.clear_cookies()
    page.goto("/history?agent=support&state=denied&since=2020-01-01&q=customer")
    page.get_by_label("Token").fill(stage.daemon.owner_token)
    press(page, "Sign in")
    for link, count in ((None, 50), ("Next page", 3), ("Back to the start", 50)):
        if link:
            follow(page, link)
        expect(page.locator(".row")).to_have_count(count)
        filters = {"Agent": "support", "Outcome": "denied", "First day": "2020-01-01", "Search": "customer"}
        for label, value in filters.items():
            expect(page.get_by_label(re.compile(f"^{label}"))).to_have_value(value)


def test_an_export_holds_every_page_of_what_is_filtered(page, stage):
    denials(stage, 5, "other")
    denials(stage, 53, "support")
    stage.await_decisions(58)
    page.goto("/history?agent=support")
    for link, read in (("CSV", csv.DictReader), ("JSON Lines", lambda lines: map(json.loads, lines))):
        with page.expect_download() as download:
            page.get_by_role("link", name=link).click()
        decisions = read(download.value.path().read_text().splitlines())
        assert [decision["agent"] for decision in decisions] == ["support"] * 53
