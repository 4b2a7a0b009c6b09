"""The report of a large pool: its cost to write, its size, and its speed in Chromium.

    python benchmarks/report.py [TASKS] [--keep FOLDER]

The workspace is made up, with 100,000 tasks unless told otherwise. The writer's lock is held, so
that `taskmill report` takes the stored validation and the quality gate is not in the figures.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from browser import Browser, chromium
from made_up_pool import fill, task_id

from taskmill.warehouse.layout import Layout
from taskmill.warehouse.store import Store

# Each ends when the browser has laid out the result.
_VISIT = """const [place, done] = arguments, began = performance.now();
const view = document.getElementById("view");
new MutationObserver((_, watch) => {
  watch.disconnect(), view.offsetHeight, done(performance.now() - began);
}).observe(view, {attributeFilter: ["data-shows"]});
location.hash = place;"""
_FILTER = """const [name, value] = arguments, began = performance.now();
const box = Object.assign(document.querySelector(`[name=${name}]`), {value});
box.dispatchEvent(new Event(name === "q" ? "input" : "change")), box.offsetHeight;
return performance.now() - began;"""
_LOADED = "return performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"


def write(root: Path) -> None:
    command = [Path(sys.executable).with_name("taskmill"), "report", "-w", root]
    began = time.monotonic()
    with Store(Layout(root)).writing():
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"Writing: {time.monotonic() - began:.1f} s, {usage.ru_maxrss // 1024} MB of memory")
    print(f"Size: {Layout(root).report.stat().st_size / 1e6:.1f} MB")


def browse(browser: Browser, path: Path) -> None:
    def visit(what: str, place: str) -> None:
        print(f"{what}: {browser.driver.execute_async_script(_VISIT, place):.0f} ms")

    browser.open(path)
    print(browser.text("footer").partition(".")[0])
    print(f"Loading: {browser.run(_LOADED):.0f} ms")
    visit("Opening a task from a failed check", f"#/task/{task_id(1)}")
    visit("Opening the list of tasks", "#/tasks")
    for name, value in (("q", "s"), ("q", "sock"), ("q", ""), ("kind", "history")):
        taken = browser.run(_FILTER, name, value)
        print(f"Filtering by {name}={value!r}: {taken:.0f} ms, {browser.text('.tally')}")
    visit("Sorting by title", "#/tasks?sort=title")
    visit("Opening a task with a finding", f"#/task/{task_id(0)}")
    visit("Opening its transcript", browser.one("#view .item a").get_dom_attribute("href"))
    assert browser.all(".transcript") and not browser.complaints()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", type=int, nargs="?", default=100_000)
    parser.add_argument("--keep", type=Path, help="Make the workspace here, or use the one there.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        layout = Layout(given.keep or Path(scratch, "workspace"))
        if not layout.exists():
            # In a child, since a process starts with its parent's peak as its own.
            if not (child := os.fork()):
                fill(Store(layout), given.tasks)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        write(layout.root)
        with chromium() as browser:
            browse(browser, layout.report)


if __name__ == "__main__":
    main()
