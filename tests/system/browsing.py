"""Drives the viewer's page in headless Chromium."""

import contextlib
import http.client
import json
import urllib.parse

import pytest

from harness import MEMTRACK, TIMEOUT_SECONDS, Process, run, tool, wait_until

# The browser may reach nothing but the viewer. Its sandbox does not start as root, nor in most containers.
CHROMIUM_FLAGS = [
    "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1400,1100",
    "--no-proxy-server", "--disable-background-networking", "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TRAINING = {"from": "loaded", "to": "trained"}  # the marks of epochs.c


@contextlib.contextmanager
def viewing(path, *options):
    """Runs `memtrack view`. Its address is the process's `url`."""
    with Process(MEMTRACK, "view", path, *options) as server:
        wait_until(lambda: "\n" in server.text() or server.child.poll() is not None)
        assert server.text(), server.text("stderr")
        setattr(server, "url", server.text().strip())
        yield server


class Page:
    """What is read is read in one step inside the browser, since the page may be drawn again at any time."""

    def __init__(self):
        self.webdriver = pytest.importorskip("selenium.webdriver", reason="apt-get install python3-selenium")
        options = self.webdriver.ChromeOptions()
        options.binary_location = tool("chromium", "chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        service = self.webdriver.chrome.service.Service(tool("chromedriver", "chromium-driver"))
        self.driver = self.webdriver.Chrome(service=service, options=options)
        self.driver.set_script_timeout(TIMEOUT_SECONDS)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def settle(self):
        """Waits until all is answered and drawn. The flame graph's names come a moment after its boxes."""
        wait_until(lambda: self.script("""return document.body.getAttribute('aria-busy') === 'false'
            && [...document.querySelectorAll('.d3-flame-graph-label')].every((label) => label.textContent)"""))

    def open(self, url, **state):
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Page.resetNavigationHistory", {})  # a full one loses steps
        self.driver.get(f"{url}#{urllib.parse.urlencode(state)}")
        self.settle()

    def back(self):
        before = self.script("return navigation.currentEntry.key")
        self.driver.back()
        wait_until(lambda: self.script("return navigation.currentEntry?.key") != before)
        self.settle()

    def steps(self):
        """How often Back can be pressed before it leaves the page."""
        return self.script("return navigation.currentEntry.index")

    def focus(self):
        """The key of the element that has the keyboard, or else its id."""
        return self.script("return document.activeElement.dataset.key ?? document.activeElement.id")

    def is_in_view(self, selector):
        """Whether the middle of an element is on the screen, and not covered."""
        return self.script("""const it = document.querySelector(arguments[0]), box = it.getBoundingClientRect();
            return it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))""", selector)

    @contextlib.contextmanager
    def width(self, pixels):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": pixels, "height": 700, "deviceScaleFactor": 1, "mobile": False})
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def state(self):
        return dict(urllib.parse.parse_qsl(self.script("return location.hash.slice(1)")))

    def each(self, selector, expression):
        return self.script(f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def element(self, selector):
        return self.driver.find_element("css selector", selector)

    def actions(self, selector):
        """With the mouse in the middle of an element."""
        element = self.element(selector)
        self.script("arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element)
        return self.webdriver.ActionChains(self.driver, duration=0).move_to_element(element)

    def click(self, selector):
        self.actions(selector).click().perform()
        self.settle()

    def drag(self, selector, start, end):
        """Between two shares of an element's width."""
        width = self.element(selector).size["width"]
        actions = self.actions(selector).move_by_offset(round((start - 0.5) * width), 0).click_and_hold()
        actions.move_by_offset(round((end - start) * width), 0).release().perform()
        self.settle()

    def press(self, selector, *keys):
        """Types into an element. A key in capitals is the one with that name."""
        self.element(selector).send_keys(*(getattr(self.webdriver.Keys, key, key) for key in keys))
        self.settle()

    def choose(self, selector, text):
        """Picks the option that has this text in it."""
        options = self.element(selector).find_elements("css selector", "option")
        (option,) = (option for option in options if text in option.get_attribute("textContent"))
        option.click()
        self.settle()

    def frames(self, kind=""):
        """The flame graph's names, each with its depth."""
        return dict(self.each(f".graph .frame{kind}", "[it.__data__.data.name, it.__data__.depth]"))

    @staticmethod
    def frame(name):
        return f".graph .frame[name={json.dumps(name)}] rect"

    def complaints(self):
        """Uncaught exceptions, failed requests and breaches of the page's policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


def size(count):
    unit = max((count.bit_length() - 1) // 10, 0)
    return f"{count / 1024 ** unit:.{min(unit, 1)}f} {['B', 'KiB', 'MiB'][unit]}"


def has_rows(path, table):
    return run(MEMTRACK, "sql", path, "--csv", f"SELECT count(*) > 0 AS found FROM {table}").stdout.split()[1:] == ["1"]


def request(url, method="GET", headers=None):
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, f"{parts.path}?{parts.query}", headers=headers or {})
    response = connection.getresponse()
    result = response.status, response.read().decode()
    connection.close()
    return result


def ask(url, part, **parameters):
    query = urllib.parse.urlencode({"parts": part, "process": 1, **parameters})
    return json.loads(request(url.replace("/?", f"/data?{query}&"))[1])[part]
