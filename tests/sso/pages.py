"""What a person does in the browser."""

from urllib.parse import urljoin

from playwright.sync_api import Page, Response, expect

from browser import press
from fleet import Call, Fleet, fetch


def go_to_provider(page: Page, path: str = "/") -> None:
    page.goto(path)
    page.get_by_role("button", name="Use single sign-on").click()
    expect(page.get_by_label("Account")).to_be_visible()


def try_to_sign_in(page: Page, email: str, path: str = "/") -> Response:
    go_to_provider(page, path)
    page.get_by_label("Account").fill(email)
    return press(page, "Continue")


def sign_in(page: Page, email: str, path: str = "/") -> None:
    assert try_to_sign_in(page, email, path).status == 200, page.inner_text("body")
    expect(page.get_by_role("banner")).to_contain_text(f"oidc:{email}")


def unused_callback(page: Page, email: str) -> str:
    """Signs in at the provider, and stops short of going back to the inbox."""
    go_to_provider(page)
    resume = page.request.post(page.url, form={"account": email}, max_redirects=0).headers["location"]
    return page.request.get(urljoin(page.url, resume), max_redirects=0).headers["location"]


def approve(page: Page, call: Call) -> None:
    page.goto(f"/requests/{call.id}")
    assert press(page, "Approve").status == 200, page.inner_text("body")


def cookies(page: Page) -> dict[str, str]:
    return {"cookie": "; ".join(f"{it['name']}={it['value']}" for it in page.context.cookies())}


def signed_in_on(fleet: Fleet, headers: dict[str, str]) -> list[bool]:
    """Asks each replica, past the load balancer."""
    return [{200: True, 303: False}[fetch(replica, "/", headers)[0]] for replica in fleet.replicas]
