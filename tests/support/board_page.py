"""A served board, and what a visitor does on its page or through its endpoints."""

import json
import os
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from support.server import free_port

FORM = "multipart/form-data; boundary=edge"


class _Stay(HTTPRedirectHandler):
    def redirect_request(self, *args):
        return None


@contextmanager
def serving(board, port=None, **options):
    from avdialog.leaderboard.page.app import serve_board

    served = serve_board(board, port or free_port(), **options)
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


def connected(url, **options):
    """A `gradio_client` for a `with` block. It is given no token of this machine's."""
    from gradio_client import Client

    return closing(Client(url, token=False, verbose=False, analytics_enabled=False, **options))


def send(client, file):
    from gradio_client import handle_file

    return client.predict(handle_file(file), api_name="/submit")


def form(content, end=b"\r\n--edge--\r\n"):
    """The body of an upload of one file."""
    header = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    return header + content + end


def post_file(url, content, **headers):
    """The status and text of an upload."""
    return fetch(f"{url}gradio_api/upload", form(content), Content_Type=FORM, **headers)[:2]


def call(url, endpoint, *data):
    """The status and text of a call that is made as curl would."""
    body, route = json.dumps({"data": data}).encode(), f"{url}gradio_api/call/{endpoint}"
    status, text, _ = fetch(route, body, Content_Type="application/json")
    return fetch(f"{route}/{json.loads(text)['event_id']}")[:2] if status == 200 else (status, text)


def waiting_uploads():
    """The folders of the uploads that the latest served board holds."""
    return list(Path(os.environ["GRADIO_TEMP_DIR"], "uploads").iterdir())


def eventually(condition):
    for _ in range(600):
        if found := condition():
            return found
        time.sleep(0.1)
    raise AssertionError("it never happened")


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def control(page, label):
    return page.get_by_label(label, exact=True).locator("visible=true")


def choose(page, label, option):
    control(page, label).click()
    page.get_by_role("option", name=option).first.click()


def cells(page, table, column):
    """A column's cells that are drawn, which in a long table are those near its view."""
    grid = page.get_by_role("grid", name=table, exact=True)
    below_chance = ":not([data-row='0'])" if table in ("Ranking", "Overview") else ""
    return grid.locator(f".body-cell[data-col='{column}']{below_chance} > .cell-wrap > span")


def click_heading(page, text):
    """Click where the heading is, since the cell below it takes the click."""
    page.get_by_role("columnheader", name=text).locator("visible=true").first.click(force=True)


def shown(page, text):
    return page.get_by_text(text).locator("visible=true").first


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect(locator)
