"""Saves a picture of each page of the inbox, wide and narrow, light and dark.

Usage: PYTHONPATH=tests/python:tests/python/generated python tests/inbox/screenshots.py BINARY FOLDER
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from browser import DESKTOP, PHONE, chromium, sign_in, unfold, visit
from notices import notices
from scenes import ordinary_day
from stage import open_stage, policy


def save(page: Page, stem: Path) -> None:
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{stem}-{size['width']}-{scheme}.png", full_page=True, caret="initial")


def main(binary: Path, output: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        open_stage(binary, Path(folder)) as stage,
        chromium() as browser,
        visit(browser, stage.daemon) as (page, _),
    ):
        page.goto("/sign-in")
        save(page, output / "sign-in")
        sign_in(page, stage.daemon.owner_token)
        save(page, output / "empty")
        for name in notices(page, stage):
            save(page, output / name)
        stage.reload(policy())
        for name, path in ordinary_day(stage).items():
            page.goto(path)
            save(page, output / name)
            if name in ("activity", "overview", "grants", "edit"):
                unfold(page)
                save(page, output / f"{name}-unfolded")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
