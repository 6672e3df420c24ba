"""Saves a picture of each page of the inbox, wide and narrow, light and dark.

Usage: PYTHONPATH=tests/python:tests/python/generated python tests/inbox/screenshots.py BINARY FOLDER
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from browser import DESKTOP, PHONE, chromium, sign_in, visit
from scenes import ordinary_day
from stage import open_stage


def save(page: Page, path: str, stem: Path) -> None:
    page.goto(path)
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
        save(page, "/sign-in", output / "sign-in")
        sign_in(page, stage.daemon.owner_token)
        save(page, "/", output / "empty")
        for name, path in ordinary_day(stage).items():
            save(page, path, output / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
