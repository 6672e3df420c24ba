"""Drives a stock Firefox or Chromium through WebDriver. Playwright needs a Firefox of its own making."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

from browser import DESKTOP, FLAGS, program
from daemon import DEADLINE_SECONDS
from proxy import HOST

T = TypeVar("T")

# Firefox looks up no name, and takes the proxy's for loopback.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.dns.localDomains": HOST,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def _firefox() -> webdriver.Firefox:
    options = webdriver.FirefoxOptions()
    options.binary_location, options.accept_insecure_certs = program("firefox-esr"), True
    options.add_argument("-headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def _chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = program("chromium"), True
    for flag in ["--headless", *FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag.replace("MAP *", f"MAP {HOST} 127.0.0.1, MAP *"))
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


class Tab:
    """Finds things by the words on the screen, and waits until they are there."""

    def __init__(self, driver: webdriver.Remote, origin: str) -> None:
        self.driver, self.origin = driver, origin

    def until(self, condition: Callable[[], T], what: str) -> T:
        # An element can go away with its page, or with a live update, between two commands.
        wait = WebDriverWait(self.driver, DEADLINE_SECONDS, 0.05, [WebDriverException])
        return wait.until(lambda _: condition(), f"waited in vain for {what}")

    def open(self, path: str) -> None:
        self.driver.get(self.origin + path)

    def text(self) -> str:
        return self.driver.find_element(By.TAG_NAME, "body").text

    def see(self, text: str) -> None:
        self.until(lambda: text in self.text(), repr(text))

    def click(self, path: str) -> None:
        self.until(lambda: self._shown(path).click() or True, path)

    def follow(self, path: str) -> None:
        """Clicks, and waits for the page that follows."""
        self.driver.execute_script("window.isOld = true")
        self.click(path)
        is_new = "return !window.isOld && document.readyState === 'complete'"
        self.until(lambda: self.driver.execute_script(is_new), f"the page after {path}")

    def press(self, button: str) -> None:
        self.follow(f"//button[normalize-space() = '{button}']")

    def fill(self, label: str, text: str) -> None:
        path = f"//*[@aria-label = '{label}' or @id = //label[normalize-space() = '{label}']/@for]"
        control = self.until(lambda: self._shown(path), path)
        control.clear()
        control.send_keys(text)

    def _shown(self, path: str) -> WebElement:
        for element in self.driver.find_elements(By.XPATH, path):
            if element.is_displayed() and element.is_enabled():
                return element
        raise WebDriverException(f"nothing shown is {path}")


@contextmanager
def start_browser(name: str) -> Iterator[webdriver.Remote]:
    with {"firefox": _firefox, "chromium": _chromium}[name]() as driver:
        driver.set_window_size(DESKTOP["width"], DESKTOP["height"])
        yield driver
