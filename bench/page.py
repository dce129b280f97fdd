"""Time the page of 6,000 replies: writing it beside `report` alone, and using it in Chromium.

The rows are the golden cases, repeated to just over the size of the official release. Their media
are small files in the data's own layout, which the page links to.
"""

import json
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
#: Milliseconds from the start of loading to the first frame that has the items in it.
_READY = """addEventListener("DOMContentLoaded", () => requestAnimationFrame(() =>
    setTimeout(() => { window.readyAt = performance.now(); })))"""
_ITEMS = 6000


def top_up(folder: Path) -> None:
    """Repeat AVH's last question and its reply until there are `_ITEMS` in all."""
    count = sum(len(json.loads(path.read_text())) for path in folder.glob("levels/*/*/data.json"))
    for path in (folder / "levels/stage/AVH/data.json", folder / "model/AVH.json"):
        rows = json.loads(path.read_text())
        ids = ({"id": f"more-{n}"} if "id" in rows[-1] else {} for n in range(_ITEMS - count))
        path.write_text(json.dumps([*rows, *(rows[-1] | each for each in ids)]))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["AVDIALOG_CACHE"] = f"{folder}/cache"
        write_full_size(folder)
        top_up(folder)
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
            tab.add_init_script(_READY)
            for _ in range(3):
                tab.goto(page.as_uri())
                loads.append(tab.wait_for_function("() => window.readyAt").json_value())
                time.sleep(0.5)
            print(f"ready to use      {min(loads):.0f} ms, {tab.inner_text('output')}")
            for change in (["outcome", "not_right"], ["search", "dog"], ["order", "lowest"]):
                print(f"{change[0]:17} {tab.evaluate(_FILTER, change):.0f} ms")
            browser.close()


if __name__ == "__main__":
    main()
