"""A server on another port of the inbox's host cannot answer as the reviewer."""

import re
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from browser import press, sign_in, visit
from daemon import serve
from terminal import in_terminal


class Neighbour(ThreadingHTTPServer):
    """Stands for a preview that an agent has started. It keeps the cookies that it is sent."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.cookies: list[str] = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        assert isinstance(self.server, Neighbour)
        self.server.cookies.append(self.headers.get("Cookie", ""))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"preview")


@pytest.fixture
def neighbour() -> Iterator[Neighbour]:
    with Neighbour() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("scripts", [True, False])
def test_the_links_cookie_goes_to_no_host_that_a_neighbour_knows(browser, binary, folder, neighbour, scripts):
    listeners = ["--listen", "127.0.0.1:0", "--review-listen", "127.0.0.1:0"]
    with (
        in_terminal(binary, "serve", "--state-dir", folder, *listeners) as terminal,
        browser.new_context(java_script_enabled=scripts) as context,
    ):
        [link] = re.findall(r"http://\S+code=\w+", terminal.read_until("Waiting for requests"))
        page = context.new_page()
        page.goto(link)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", name="Queue")).to_be_visible()
        for host in ["127.0.0.1", "askfirst.localhost"]:
            page.goto(f"http://{host}:{neighbour.server_port}/")
        page.goto("about:blank")
    assert set(neighbour.cookies) == {""}


def test_a_cookie_that_a_neighbour_gets_changes_nothing(browser, binary, folder, neighbour):
    with serve(binary, folder) as daemon, visit(browser, daemon) as (page, _):
        sign_in(page, daemon.owner_token)
        page.goto(f"http://127.0.0.1:{neighbour.server_port}/")
        stolen = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        stolen.addheaders = [("Cookie", neighbour.cookies[0])]
        status = f"http://{daemon.review_address}/status"
        csrf = re.findall(r'name="csrf" value="(\w+)"', stolen.open(status).read().decode())[0]
        with pytest.raises(urllib.error.HTTPError, match="403"):
            stolen.open(f"{status}/freeze", urllib.parse.urlencode({"csrf": csrf}).encode())

        page.goto("/status")
        press(page, "Freeze")
        press(page, "Freeze every agent")
        expect(page.locator("#alerts")).to_contain_text("Every agent is frozen")
