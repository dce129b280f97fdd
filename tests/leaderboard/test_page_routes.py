"""What the served board gives and refuses, whatever asks it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest

from avdialog.base.errors import InputError
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES, MAX_JSON_BYTES
from support.board_page import ask, fetch, serving
from support.boards import edited, references, submission

pytestmark = pytest.mark.slow

SECRET = "quokka"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its private data lies in the working directory, the temporary one and Gradio's own."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("GRADIO_TEMP_DIR", "GRADIO_ALLOWED_PATHS", "AVDIALOG_CACHE"):
            patch.setenv(name, str(folder))
        data = references(folder / "data", label=SECRET)
        board = open_board(folder / "results", [data])
        file = submission(data, folder, "first", 10)
        with serving(board) as url:
            yield SimpleNamespace(url=url, board=board, folder=folder, data=data, file=file)


def named(site, name):
    return edited(site.file, lambda record: record.update(name=name))


def table_when(site, condition):
    """The board rests between two looks at its store."""
    for _ in range(600):
        if condition(table := ask(site.url, "ranking?benchmark=avi")):
            break
        time.sleep(0.1)
    return table


def test_ten_uploads_at_once_lose_none(site):
    bodies = {f"racer {n}": named(site, f"racer {n}").read_bytes() for n in range(10)}
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda body: ask(site.url, "submit", body), bodies.values()))
    assert [answer["name"] for answer in answers] == list(bodies)
    restarted = open_board(site.folder / "results", [site.data])
    assert {entry.name for entry in restarted.entries("avi")} >= bodies.keys()


def test_a_file_that_is_added_to_the_store_shows_without_a_restart(site):
    site.board.store.add("merged.json", named(site, "merged"))
    assert "merged" in str(table_when(site, lambda table: "merged" in str(table))["rows"])


def test_no_route_reveals_a_reference(site):
    one, other = (ask(site.url, "submit", named(site, n).read_bytes())["id"] for n in "ab")
    labels = next(site.data.rglob("data.json"))
    assert SECRET in labels.read_text()
    # A run that was scored on the owner's machine holds the labels too, and is not blocked by name.
    copy = site.folder / "copy.txt"
    copy.write_text(SECRET)
    paths = [str(labels), str(labels.relative_to(site.folder)), str(copy), copy.name]
    prefixes = ["gradio_api/file=", "gradio_api/file/", "file=", "static/", "assets/", "svelte/"]
    routes = [prefix + quote(path, safe) for prefix in prefixes for path in paths for safe in "/:"]
    routes += ["", "config", "gradio_api/info", "openapi.json", "board/terms"]
    routes += [f"board/{each}?benchmark=avi" for each in ("ranking", "ranking.csv", "about")]
    routes.append(f"board/compare?first={one}&second={other}")
    assert "AVH" in fetch(site.url + routes[-1])[1]
    for route in routes:
        text = fetch(site.url + route)[1]
        assert SECRET not in text, route
        assert any(path in route for path in paths) or str(site.data) not in text, route
    for route in ("upload", "component_server", "process_recording"):
        assert fetch(f"{site.url}gradio_api/{route}", b"{}")[0] == 403


def test_a_fault_is_logged_and_not_shown(site, monkeypatch, capsys):
    def fail(*args):
        raise KeyError(SECRET)

    def unreadable():
        raise InputError(f"row 3 has the label {SECRET}.")

    monkeypatch.setattr(site.board, "compare", fail)
    monkeypatch.setattr(site.board, "refresh", unreadable)
    status, text, _ = fetch(f"{site.url}board/compare")
    table = table_when(site, lambda table: table["warning"])
    assert status == 500
    assert "could not be read" in table["warning"]
    assert SECRET not in text + json.dumps(table)
    assert SECRET in capsys.readouterr().err


@pytest.mark.parametrize(
    ("route", "size", "start", "why"),
    [
        ("submit", MAX_FILE_BYTES + 1, b"", "2,000 MiB for a file"),
        ("submit", MAX_JSON_BYTES + 1, b"{", "64 MiB for a submission's JSON"),
        ("mark", 10**6, b"", "64 KiB"),
    ],
)
def test_an_oversized_body_is_refused_before_it_is_sent(site, route, size, start, why):
    connection = HTTPConnection(urlsplit(site.url).netloc, timeout=60)
    connection.request("POST", f"/board/{route}", start, {"Content-Length": str(size)})
    assert why in json.load(connection.getresponse())["error"]
    connection.close()


@pytest.mark.parametrize(
    ("body", "why"),
    [(b"", "not valid JSON"), (b"[" * 10**5, "nested"), (b"{}", "not a submission")],
    ids=["empty", "deep", "other"],
)
def test_a_refusal_says_why_and_names_no_path(site, body, why):
    error = ask(site.url, "submit", body)["error"]
    assert why in error
    assert "avdialog-upload" not in error


@pytest.mark.parametrize(
    "headers",
    [{"Sec_Fetch_Site": "cross-site"}, {"Origin": "http://localhost:1"}, {"Host": "other.invalid"}],
)
def test_another_site_cannot_submit(site, headers):
    assert fetch(f"{site.url}board/submit", named(site, "forged").read_bytes(), **headers)[0] >= 400
    assert "forged" not in [entry.name for entry in site.board.entries("avi")]
