"""An edit, a list of edits and a patch show what they would change."""

from playwright.sync_api import expect

import samples
from browser import PHONE
from geometry import box, text_boxes

LINES = (
    """(lines) => lines.map((line) => line.querySelector(".sign").textContent + line.lastElementChild.textContent)"""
)


def open_call(page, stage, tool, arguments):
    page.goto(f"/requests/{stage.call(tool, arguments, cwd='/srv/app')}")


def changes(page):
    return page.locator(".line.removed, .line.added").evaluate_all(LINES)


def test_an_edit_shows_old_before_new_with_the_changed_words_marked(page, stage):
    open_call(page, stage, "Edit", samples.EDIT)
    assert changes(page) == [
        '−ssh "deploy@$host" "systemctl restart checkout"',
        '−curl --fail --max-time 5 "https://$host/healthz"',
        '+ssh "deploy@$host" "systemctl reload checkout"',
        '+curl --fail --max-time 30 "https://$host/healthz"',
    ]
    expect(page.locator(".diff del")).to_have_text(["restart", "5"])
    expect(page.locator(".diff ins")).to_have_text(["reload", "30"])
    expect(page.locator("article")).to_contain_text(samples.EDIT["file_path"])


def test_a_wrapped_line_never_reaches_the_column_of_signs(page, stage):
    page.set_viewport_size(PHONE)
    open_call(page, stage, "Edit", samples.EDIT)
    unchanged = page.locator(".line", has_text="rsync")
    expect(unchanged.locator(".sign")).to_be_empty()
    sign = box(page.locator(".line.removed .sign").first)
    pieces = text_boxes(unchanged, samples.RSYNC)
    assert len({piece["y"] for piece in pieces}) > 2
    assert min(piece["x"] for piece in pieces) >= sign["x"] + sign["width"]


def test_a_list_of_edits_shows_each_in_order(page, stage):
    open_call(page, stage, "MultiEdit", samples.EDITS)
    assert changes(page) == [
        "−LIFETIME = timedelta(days=30)",
        "+LIFETIME = timedelta(hours=12)",
        "−    row = db.get(token)",
        "+    row = db.get(digest(token))",
        "+    if row is None or row.expired:",
        "+        raise SignedOut",
        "−log.info(token)",
        "+log.info(session.id)",
    ]
    # One of them changes every occurrence, which its lines do not show.
    expect(page.locator("article")).to_contain_text("every occurrence")


def test_a_patch_folds_by_file(page, stage):
    open_call(page, stage, "apply_patch", {"command": samples.PATCH})
    files = page.locator(".diff summary")
    expect(files).to_contain_text(["invoice.py", "rates.py", "README.md", "flat_rate.py"])
    expect(files.nth(1)).to_contain_text("122 added")
    expect(files.nth(3)).to_contain_text("deleted")
    expect(page.locator(".line", has_text="rate_for")).to_be_visible()
    expect(page.locator(".line", has_text="zone-119")).to_be_hidden()
    files.nth(1).click()
    expect(page.locator(".line", has_text="zone-119")).to_be_visible()


def test_a_dash_that_starts_an_unchanged_line_is_no_removal(page, stage):
    open_call(page, stage, "apply_patch", {"command": samples.PATCH})
    line = page.locator(".line", has_text="Orders above")
    expect(line.locator("code")).to_have_text("- Orders above 80 euros ship free.")
    expect(line.locator(".sign")).to_be_empty()
