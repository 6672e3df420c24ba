"""Drives the system's Chromium against a daemon's inbox."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, Response, ViewportSize, expect, sync_playwright

from daemon import DEADLINE_SECONDS, Daemon

DESKTOP: ViewportSize = {"width": 1280, "height": 800}
PHONE: ViewportSize = {"width": 390, "height": 844}
# The browser reaches nothing but loopback, whatever a page or Chromium itself would like.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost",
]
REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (it) => reportFault(`CSP: ${it.violatedDirective}`))"


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"`{name}` is not on the PATH: .ci/suites/inbox installs it"
    return path


@contextmanager
def chromium() -> Iterator[Browser]:
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS) as browser,
    ):
        yield browser


@contextmanager
def visit(browser: Browser, daemon: Daemon, scripts: bool = True) -> Iterator[tuple[Page, list[str]]]:
    """A fresh tab, and its faults so far: script errors, dialogs, CSP violations and requests to other sites."""
    origin = f"http://{daemon.review_address}"
    faults: list[str] = []
    with browser.new_context(base_url=origin, viewport=DESKTOP, java_script_enabled=scripts) as context:
        context.set_default_timeout(DEADLINE_SECONDS * 1000)
        context.expose_function("reportFault", lambda fault: faults.append(fault))
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("request", lambda it: None if it.url.startswith(f"{origin}/") else faults.append(it.url))
        context.on("weberror", lambda it: faults.append(str(it.error)))
        context.on("dialog", lambda it: faults.append(f"dialog: {it.message}"))
        page = context.new_page()
        try:
            yield page, faults
        finally:
            # Closing a context in the middle of a navigation can hang.
            page.goto("about:blank")


def sign_in(page: Page, token: str) -> None:
    page.goto("/")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()
    # Rows under the pointer hold still, so it must not be left where they will appear.
    page.mouse.move(0, 0)


def press(page: Page, button: str | re.Pattern[str]) -> Response:
    """Presses a button that sends a form, and waits for the page that follows."""
    with page.expect_navigation() as navigation:
        page.get_by_role("button", name=button, exact=True).click()
    return navigation.value


def unfold(page: Page) -> None:
    page.evaluate("document.querySelectorAll('details').forEach((it) => { it.open = true })")


def follow(page: Page, link: str) -> None:
    """Waits for the next page's scripts too, which a click alone does not."""
    with page.expect_navigation():
        page.get_by_role("link", name=link).first.click()
