"""Headless Chromium with no network, for the report's tests, benchmark and picture."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = (
    *("--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"),
    # No name or address resolves, and Chromium's own services are off.
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--remote-debugging-pipe"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-extensions", "--disable-domain-reliability", "--no-pings", "--no-first-run"),
    "--disable-features=MediaRouter,NetworkTimeServiceQuerying,OptimizationHints",
)
_OFFLINE = {"offline": True, "latency": 0, "downloadThroughput": 0, "uploadThroughput": 0}
_IS_SHOWN = "return document.getElementById('view').dataset.shows === location.hash"


def problem() -> str | None:
    lacking = [name for name in ("chromium", "chromedriver") if not shutil.which(name)]
    return f"{lacking[0]} is missing. Install chromium and chromium-driver." if lacking else None


class Browser:
    def __init__(self, driver: webdriver.Chrome) -> None:
        self.driver = driver
        self.tell("Network.enable")
        self.tell("Network.emulateNetworkConditions", **_OFFLINE)

    def tell(self, command: str, **given: Any) -> Any:
        return self.driver.execute_cdp_cmd(command, given)

    def open(
        self, path: Path, place: str = "", *, scripts: bool = True, size: tuple = (1280, 800)
    ) -> None:
        self.driver.get("about:blank")
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.tell("Emulation.setDeviceMetricsOverride", **screen)
        self.tell("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.driver.get(path.resolve().as_uri() + place)
        if scripts:
            self.settle()

    def settle(self) -> None:
        """Until the page shows what its address names."""
        WebDriverWait(self.driver, 60, 0.01).until(lambda _: self.run(_IS_SHOWN))

    def run(self, script: str, *given: Any) -> Any:
        return self.driver.execute_script(script, *given)

    def one(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector: str = "main") -> str:
        """What a reader sees of it."""
        return self.one(selector).get_property("innerText")

    def click(self, selector: str, text: str = "") -> None:
        """On the first such link or button that shows this text."""
        find = """return [...document.querySelectorAll(arguments[0])]
            .find((each) => each.checkVisibility() && each.innerText.includes(arguments[1]))"""
        target = self.run(find, selector, text)
        assert target, f"No {selector} shows {text!r}."
        self.run("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()
        self.settle()

    def back(self) -> None:
        self.driver.back()
        self.settle()

    def complaints(self) -> list[str]:
        """What the console has said since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self) -> set[str]:
        """The addresses that were asked for since the last call."""
        events = (json.loads(e["message"])["message"] for e in self.driver.get_log("performance"))
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        return {event["params"]["request"]["url"] for event in sent}


@contextmanager
def chromium() -> Iterator[Browser]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    # Chromium refuses to start its sandbox as root, as in a CI container.
    for flag in (*_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # With the driver named, Selenium does not go looking for one to download.
    driver_path = shutil.which("chromedriver")
    assert driver_path, problem()
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield Browser(driver)
