"""Makes the picture of the report's first screen that the README shows.

python benchmarks/report_picture.py workspace/report.html docs/report.png
"""

import sys
from pathlib import Path

from browser import chromium

_BOTTOM = "return document.querySelector('#funnel .pair').getBoundingClientRect().bottom"


def main() -> None:
    report, picture = map(Path, sys.argv[1:])
    with chromium() as browser:
        browser.open(report)
        browser.open(report, size=(1280, int(browser.run(_BOTTOM)) + 12))
        picture.write_bytes(browser.driver.get_screenshot_as_png())
    print(f"{picture}: {picture.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
