"""A real browser, found on the PATH."""

import shutil
from contextlib import contextmanager

import pytest

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def open_page(url):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("neither chromium nor google-chrome is on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            page = browser.new_page()
            page.goto(url)
            yield page
        finally:
            browser.close()
