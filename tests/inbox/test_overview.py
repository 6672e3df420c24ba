"""The overview counts truly, and what it offers works."""

import pytest
from askfirst.v1 import gate_pb2
from playwright.sync_api import expect

from browser import follow, unfold
from geometry import box
from stage import policy

CODER = {"agent": "coder", "cwd": "/srv/app"}


def answer_each(stage, tool, calls, approve=True):
    for arguments in calls:
        stage.answer(stage.call(tool, arguments, **CODER), approve)
        stage.check(tool, arguments, **CODER)


def ranked(page, kind, name):
    return page.locator("section", has_text=f"{kind} that ask most").locator("li", has_text=name)


def test_the_charts_and_rankings_agree_with_what_happened(page, stage):
    answer_each(stage, "send_email", [{"to": number} for number in range(3)])
    answer_each(stage, "send_email", [{"to": "everyone"}], approve=False)
    answer_each(stage, "deploy", [{}])
    for customer in range(2):
        stage.call("delete_account", {"customer": customer})
    stage.await_decisions(7)

    follow(page, "Overview")
    for span in ("24 hours", "7 days", "30 days"):
        follow(page, span)
        expect(page.locator(".figures dd")).to_contain_text(["5", "80%", "2"])
        chart = page.get_by_role("img", name="5 asks and 2 denials")
        asks, denied = (sum(box(bar)["height"] for bar in chart.locator(kind).all()) for kind in (".asks", ".denials"))
        assert asks / denied == pytest.approx(5 / 2, rel=0.1)
    assert sum(map(int, page.locator(".bars dd").all_inner_texts())) == 5
    for kind, name in (("Rules", "outgoing-mail"), ("Tools", "send_email")):
        expect(ranked(page, kind, name)).to_contain_text("4 asks")
        expect(ranked(page, kind, name)).to_contain_text("75% approved")
    expect(page.locator(".offer")).to_have_count(0)

    follow(page, "outgoing-mail")
    expect(page.locator(".row")).to_have_count(4)


@pytest.mark.parametrize(
    ("tool", "approved", "others"),
    [
        ("Bash", [{"command": f"cargo test {name}"} for name in "abc"], [{"command": "cargo publish"}]),
        ("deploy", [{"to": "staging", "replicas": count} for count in (1, 2, 4)], [{"to": "live", "replicas": 2}]),
    ],
    ids=["commands", "arguments"],
)
def test_an_offered_rule_ends_the_asking_and_no_more(page, stage, tool, approved, others):
    answer_each(stage, tool, approved)
    page.goto("/overview")
    page.get_by_text("Always approved").click()
    stage.reload(policy(ranked(page, "Tools", tool).locator("pre").inner_text()))
    for arguments in approved:
        assert stage.check(tool, arguments, **CODER).verdict == gate_pb2.VERDICT_ALLOW
    for arguments in others:
        assert stage.check(tool, arguments, **CODER).verdict == gate_pb2.VERDICT_PENDING
    assert stage.check(tool, approved[0], agent="other", cwd="/srv/app").verdict == gate_pb2.VERDICT_PENDING


def test_an_offered_exception_ends_a_rules_asking(page, stage):
    answer_each(stage, "send_email", [{"to": "team@example.com"}] * 3)
    page.goto("/overview")
    unfold(page)
    offer, rule = ranked(page, "Rules", "outgoing-mail").locator("pre").inner_text(), 'needs a second look."\n'
    stage.reload(policy().replace(rule, f"{rule}{offer}\n"))
    assert stage.check("send_email", {"to": "team@example.com"}, **CODER).verdict == gate_pb2.VERDICT_ALLOW
    assert stage.check("send_email", {"to": "all@example.com"}, **CODER).verdict == gate_pb2.VERDICT_PENDING
