"""Time the page of 5,864 replies: writing it beside `report` alone, and using it in Chromium.

The rows are the golden cases, repeated to the size of the official release. Their media are
small files in the data's own layout, which the page links to.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measuring import avdialog
from playwright.sync_api import sync_playwright
from scoring import write_full_size

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.levels import fill_media

#: Milliseconds from setting a filter to the layout of its items.
_FILTER = """([id, value]) => {
    const started = performance.now(), control = document.getElementById(id);
    control.value = value;
    control.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - started;
}"""
_READY = "performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["AVDIALOG_CACHE"] = f"{folder}/cache"
        write_full_size(folder)
        fill_media(folder / "levels", video=b"never played")
        given = ["--data", folder / "levels", "--predictions", folder / "model"]
        avdialog("score", "avi", *given, "--set", "embedding=none", "--out", folder / "run")
        page = folder / "page.html"
        plain, whole = (
            min(avdialog("report", folder / "run", *more).seconds for _ in range(3))
            for more in ([], ["--html", page])
        )
        print(f"report            {plain:.2f} s")
        print(f"report --html     {whole:.2f} s, {whole / plain:.1f} times as long")
        print(f"the page          {page.stat().st_size / 1e6:.1f} MB")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab, loads = browser.new_page(), []
            for _ in range(3):
                tab.goto(page.as_uri())
                loads.append(tab.evaluate(_READY))
                time.sleep(0.5)
            print(f"ready to use      {min(loads):.0f} ms, {tab.inner_text('output')}")
            for change in (["outcome", "wrong"], ["search", "dog"], ["order", "1"]):
                print(f"{change[0]:17} {tab.evaluate(_FILTER, change):.0f} ms")
            browser.close()


if __name__ == "__main__":
    main()
