"""A real browser: the one that `CHROME` names, or one from the PATH or the Mac's applications."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_browser():
    if chosen := os.environ.get("CHROME"):
        return shutil.which(chosen) or pytest.fail(f"CHROME is {chosen}, which is not a program")
    applications = [
        f"{folder}/{name}.app/Contents/MacOS/{name}"
        for folder in ("/Applications", Path.home() / "Applications")
        for name in ("Google Chrome", "Chromium", "Microsoft Edge")
    ]
    # Chrome first, since Ubuntu's chromium is a confined snap.
    names = ("google-chrome", "chromium", "chromium-browser", *applications)
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def open_page(url):
    program = find_browser()
    if program is None:
        pytest.skip("there is no Chrome or Chromium; set CHROME to the path of one")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            page = browser.new_page()
            page.goto(url)
            yield page
        finally:
            browser.close()
