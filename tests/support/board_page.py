"""A served board, and what a visitor does on its page."""

import json
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from avdialog.leaderboard.page.app import serve_board
from support.server import free_port


class _Stay(HTTPRedirectHandler):
    def redirect_request(self, *args):
        return None


@contextmanager
def serving(board, **options):
    served = serve_board(board, free_port(), **options)
    try:
        yield served.url
    finally:
        served.close()


def fetch(url, body=None, **headers):
    """The status, text and headers of the response. No redirect is followed."""
    request = Request(url, body, {name.replace("_", "-"): each for name, each in headers.items()})
    try:
        response = build_opener(ProxyHandler({}), _Stay).open(request)
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode(errors="replace"), response.headers


def ask(url, route, body=None, **headers):
    return json.loads(fetch(f"{url}board/{route}", body, **headers)[1])


def part(page, name):
    return page.locator(f"[data-part={name}]:visible")


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect(locator)
