"""Freezes, the fleet, and the alerts that every page carries."""

import base64

from askfirst.v1 import gate_pb2
from playwright.sync_api import expect

from browser import press, sign_in, visit
from proxy import reserved_port
from samples import BROKEN_RULES
from scenes import pages
from stage import on_postgres, open_stage, policy
from waiting import eventually


def is_frozen(stage, agent):
    return stage.check("refund", {"amount": 1}, agent=agent).cause == gate_pb2.CAUSE_OPERATOR


def test_a_freeze_ignores_spaces_around_the_name(page, stage):
    page.goto("/status")
    page.get_by_label("Agent").fill("rogue ")
    press(page, "Freeze")
    assert is_frozen(stage, "rogue")


def test_freezing_everything_takes_a_second_press(page, stage):
    page.goto("/status")
    press(page, "Freeze")
    assert not is_frozen(stage, "support")
    press(page, "Freeze every agent")
    assert is_frozen(stage, "support")


def test_a_short_freeze_does_not_replace_an_open_ended_one(page, stage):
    stage.command("admin", "freeze", "--agent", "rogue")
    page.goto("/status")
    page.get_by_label("Agent", exact=True).fill("rogue")
    page.get_by_label("For how long").fill("10m")
    press(page, "Freeze")
    assert [entry.get("expire_time") for entry in stage.records("admin", "overrides")] == [None]
    expect(page.get_by_role("alert")).to_contain_text("frozen already")


def test_policy_errors_are_listed_one_by_one(page, stage):
    stage.reload(policy(BROKEN_RULES))
    page.goto("/status")
    expect(page.locator(".errors li:visible")).to_contain_text(["nowhere", "elsewhere"])


def test_alerts_arrive_live_show_on_every_page_and_leave(browser, binary, folder, monkeypatch):
    monkeypatch.setenv("PAGER_SECRET", "whsec_" + base64.b64encode(bytes(32)).decode())
    with reserved_port() as closed:
        paged = f"""
            [channels.pager]
            kind = "webhook"
            url = "http://127.0.0.1:{closed}/"
            secret_env = "PAGER_SECRET"

            [routes.paged]
            risk = ["high"]
            channels = ["pager"]
        """
        with open_stage(binary, folder, more_policy=paged) as stage, visit(browser, stage.daemon) as (page, faults):
            sign_in(page, stage.daemon.owner_token)
            alerts = page.locator("#alerts")
            expect(alerts).to_be_hidden()
            plan = stage.plan("Tidy up", [gate_pb2.PlanStep(description="Sweep.")], "")
            paths = pages({"call": stage.call("deploy", {}), "plan": plan})
            stage.command("admin", "freeze", "--agent", "crawler")
            stage.reload(policy(paged + BROKEN_RULES))

            for path in [None, *paths.values(), "/requests/unknown", "/nowhere"]:
                if path:
                    assert "reload failed" in page.goto(path).text(), path
                for words in ("reload failed", "crawler is frozen", "pager is failing"):
                    expect(alerts, path).to_contain_text(words)
                expect(alerts).to_be_visible()

            page.goto("/grants")
            stage.command("admin", "thaw", "--agent", "crawler")
            stage.reload(policy())
            expect(alerts).to_be_hidden()
            assert faults == []


def test_the_status_page_shows_each_daemon_and_its_policy(browser, binary, folder):
    fleet = on_postgres()
    with (
        open_stage(binary, folder / "first", *fleet) as first,
        open_stage(binary, folder / "second", *fleet, more_policy="[plans]\nmax_steps = 7\n") as second,
        visit(browser, first.daemon) as (page, _),
    ):
        sign_in(page, first.daemon.owner_token)
        daemons = page.locator(".daemons > li")
        eventually(lambda: page.goto("/status") and daemons.count() == 2, "both daemons")
        own, other = (stage.records("admin", "status")[0]["policy_version"] for stage in (first, second))
        expect(daemons.filter(has_text=own)).not_to_contain_text("differs")
        expect(daemons.filter(has_text=other)).to_contain_text("differs")

        second.reload(policy(BROKEN_RULES))
        expect(page.locator("#alerts")).to_contain_text("reload failed in 1 other daemon")
        page.reload()
        expect(daemons.filter(has_text=other)).to_contain_text("Its last reload failed")
