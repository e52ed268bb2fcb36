"""How soon the viewer draws the ResNet recording in Chromium, and how large its saved page is."""

from __future__ import annotations

import importlib
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from statistics import median
from typing import Any

from measure import MEGABYTE, RESNET, TIMEOUT_S, Bench, print_table, timed

FLAGS = ["--headless", "--no-sandbox", "--window-size=1400,1100", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

# Acts, waits until every panel but doctor's has its answer and the flame graph its names, and lets that be painted.
UNTIL_DRAWN = """
    const [action, done] = arguments;
    const start = performance.now();
    const isDrawn = () => document.querySelectorAll('section[aria-busy=false]:not(#doctor)').length === 7
        && [...document.querySelectorAll('.d3-flame-graph-label')].every((label) => label.textContent);
    const check = () => (isDrawn() ? setTimeout(() => done((performance.now() - start) / 1000))
                                   : requestAnimationFrame(check));
    const over = document.querySelector('.u-over');
    const mouse = (type, share) => {
        const { left, top, width } = over.getBoundingClientRect();
        over.dispatchEvent(new MouseEvent(type, { bubbles: true, clientX: left + share * width, clientY: top + 50,
                                                  movementX: 1 }));
    };
    const address = location.href;
    if (Array.isArray(action))
        ['mousedown', 'mousemove', 'mouseup'].forEach((type, index) => mouse(type, action[Math.min(index, 1)]));
    else if (action)
        document.querySelector(action).dispatchEvent(new MouseEvent('click', { bubbles: true }));
    if (action && location.href === address)
        throw new Error(`nothing came of ${action}`);
    requestAnimationFrame(check);
"""
UNTIL_IDLE = "const check = () => (document.body.ariaBusy === 'false' ? arguments[0]() : setTimeout(check, 9)); check()"

# A pair is a drag between two shares of the timeline, and a text names what is clicked.
STEPS: list[tuple[str, str | list[float]]] = [
    ("Zoom to most of the run, imports included", [0.05, 0.95]),
    ("Zoom again, to the last third", [0.66, 0.99]),
    ("Zoom into a frame", ".graph .frame:nth-of-type(8) rect"),
    ("Switch to allocated bytes", "#measure [data-key=allocated]"),
    ("Invert", "#inverted"),
    ("Switch to leaks", "#measure [data-key=leaked]"),
]


def open_browser() -> Any:
    if not shutil.which("chromedriver"):
        sys.exit("this part needs a browser. On Debian: apt-get install chromium-driver python3-selenium")
    webdriver = importlib.import_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.arguments.extend(FLAGS)
    driver = webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options)
    driver.set_script_timeout(TIMEOUT_S)
    return driver


def visit(bench: Bench, driver: Any, seconds: dict[str, list[float]]) -> None:
    """The browser is open already, but the server starts with nothing in memory."""
    driver.get("about:blank")
    start = time.perf_counter()
    with subprocess.Popen(bench.memtrack("view", str(bench.recording)), stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            driver.get(server.stdout.readline().strip() + "#measure=peak")
            driver.execute_async_script(UNTIL_DRAWN, None)
            seconds["First view, from the command's start"].append(time.perf_counter() - start)
            for name, action in STEPS:
                driver.execute_async_script(UNTIL_IDLE)
                seconds[name].append(driver.execute_async_script(UNTIL_DRAWN, action))
        finally:
            server.terminate()


def run(bench: Bench) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    saved = bench.scratch / "saved.html"

    timed(bench.traced(bench.workloads()[RESNET]))
    with open_browser() as driver:
        for _ in range(bench.runs):
            visit(bench, driver, seconds)
    export_seconds, _ = timed(bench.memtrack("export", str(bench.recording), "--format", "html", "-o", str(saved)))
    print_table([f"The viewer on {RESNET}", "Median", "Slowest"],
                [[name, f"{median(all_runs) * 1000:,.0f} ms", f"{max(all_runs) * 1000:,.0f} ms"]
                 for name, all_runs in seconds.items()])
    print(f"The saved page takes {saved.stat().st_size / MEGABYTE:.1f} MB, and was written in {export_seconds:.1f} s.")
