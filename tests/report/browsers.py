"""One small way to drive Chromium and Firefox. Playwright cannot drive a stock Firefox, so Selenium does."""

import os
import time

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

# With no name resolved, nothing that is left on can reach out either.
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
}
_WATCH = """window.faults = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(kind, (event) => faults.push(`${kind} ${event.message ?? event.reason ?? ""}`));
    }"""
# The page's own listener comes first, and marks it as busy.
LEAVING = "window.isLeaving = true; addEventListener('hashchange', () => (window.isLeaving = false), { once: true })"
SETTLED = "!window.isLeaving && !!document.querySelector('main[aria-busy=false] > :first-child:not(noscript)')"
_PATIENCE = 60


class Tab:
    """Elements are named by CSS selectors. Each action waits for the page, and fails on any fault in it."""

    def open(self, file, address=""):
        self.go("about:blank")
        self.go(file.as_uri() + address)
        self.run(_WATCH)
        self.settle()

    def follow(self, selector):
        self.run(LEAVING)
        self.click(selector)
        self.settle()

    def step(self, key):
        self.run(LEAVING)
        self.press(key)
        self.settle()

    def unfold(self, selector):
        self.click(f"{selector} > summary")
        self.wait("return document.querySelector(argument).children.length > 1", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(argument)].map((node) => node.innerText ?? node.textContent)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def settle(self):
        self.wait(f"return {SETTLED}")
        assert self.run("return faults") == []
        assert self.texts(".chart:not(:has(svg, canvas))") == []
        assert self.run("return performance.getEntriesByType('resource').map(({ name }) => name)") == []

    def wait(self, script, argument=None):
        deadline = time.monotonic() + _PATIENCE
        while not self.run(script, argument):
            assert time.monotonic() < deadline, self.run("return faults")
            time.sleep(0.03)


class Chromium(Tab):
    def __init__(self, reader):
        self.reader, self.page = reader, reader.page

    def go(self, url):
        self.reader.opened.append(url.partition("#")[0])
        self.page.goto(url)

    def run(self, script, argument=None):
        return self.page.evaluate(f"(argument) => {{ {script} }}", argument)

    def click(self, selector):
        self.page.locator(selector).first.click()

    def press(self, key):
        self.page.keyboard.press(key)

    def type(self, selector, text):
        self.page.fill(selector, text)

    def choose(self, selector, value):
        self.page.select_option(selector, value)


class Firefox(Tab):
    def __init__(self, firefox, geckodriver):
        options = webdriver.FirefoxOptions()
        options.binary_location = firefox
        for argument in ("--headless", "--width=1280", "--height=900"):
            options.add_argument(argument)
        for name, value in _FIREFOX_OFFLINE.items():
            options.set_preference(name, value)
        # Given both programs, Selenium looks for neither. The variable makes Firefox refuse any but local connections.
        service = webdriver.FirefoxService(geckodriver, env=os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"})
        self.driver = webdriver.Firefox(options, service)

    def go(self, url):
        self.driver.get(url)

    def run(self, script, argument=None):
        return self.driver.execute_script(f"const [argument] = arguments; {script}", argument)

    def click(self, selector):
        self._find(selector).click()

    def press(self, key):
        webdriver.ActionChains(self.driver).send_keys(key).perform()

    def type(self, selector, text):
        self._find(selector).clear()
        self._find(selector).send_keys(text)

    def choose(self, selector, value):
        Select(self._find(selector)).select_by_value(value)

    def _find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)
