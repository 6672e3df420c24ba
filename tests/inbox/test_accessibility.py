"""axe-core finds nothing serious on any page."""

import os
from pathlib import Path

import pytest

from browser import DESKTOP, PHONE, unfold
from notices import notices
from scenes import ordinary_day

AXE = Path(os.environ["AXE"]).read_text()
FINDINGS = """async (rules) => {
    const { violations } = await axe.run({ resultTypes: ["violations"], ...(rules && { runOnly: rules }) });
    return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes }) => `${id} at ${nodes[0].target} (${nodes.length} in all): ${nodes[0].failureSummary}`);
}"""


def findings(page):
    """Only colours differ in the dark, so the rules about colour are the ones that run twice."""
    unfold(page)
    page.evaluate(AXE)
    found = []
    for scheme, rules in (("light", None), ("dark", ["color-contrast", "link-in-text-block"])):
        page.emulate_media(color_scheme=scheme)
        found += [f"{page.url}, {scheme}: {finding}" for finding in page.evaluate(FINDINGS, rules)]
    return found


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_no_page_has_a_serious_finding(page, stage, size):
    page.set_viewport_size(size)
    found = findings(page)
    for path in [*ordinary_day(stage).values(), "/requests/unknown"]:
        page.goto(path)
        found += findings(page)
    page.context.clear_cookies()
    page.goto("/sign-in")
    found += findings(page)
    assert not found, "\n".join(found)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_no_notice_has_a_serious_finding(page, stage, size):
    page.set_viewport_size(size)
    found = [finding for _ in notices(page, stage) for finding in findings(page)]
    assert not found, "\n".join(found)


def test_a_serious_fault_would_be_found(page):
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert any("button-name" in finding for finding in findings(page))
