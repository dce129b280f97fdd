"""What the served board gives to `gradio_client`, and what it refuses, whatever asks it."""

import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from gradio_client.exceptions import AppError

from avdialog.base.errors import InputError
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.page.plots import interval_plot
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES, MAX_JSON_BYTES
from avdialog.leaderboard.views import BoardViews
from support.board_page import (
    FORM,
    call,
    connected,
    eventually,
    fetch,
    form,
    post_file,
    send,
    serving,
    waiting_uploads,
)
from support.boards import edited, references, submission

pytestmark = pytest.mark.slow

SECRET = "quokka"
UPLOADS = "avdialog.leaderboard.page.uploads"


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
        with serving(board) as url, connected(url) as client:
            temp = Path(os.environ["GRADIO_TEMP_DIR"])
            yield SimpleNamespace(
                url=url, client=client, board=board, folder=folder, data=data, file=file, temp=temp
            )
        assert not temp.exists()


def named(site, name):
    return edited(site.file, lambda record: record.update(name=name))


def ask(site, endpoint, *args, **keywords):
    return site.client.predict(*args, api_name=f"/{endpoint}", **keywords)


def test_every_endpoint_is_named_and_described(site):
    listed = json.loads(fetch(f"{site.url}gradio_api/info")[1])
    names = ["overview", "benchmarks", "table", "csv", "plot", "search", "compare", "submit"]
    assert list(listed["named_endpoints"]) == [f"/{name}" for name in names]
    assert all(each["description"] for each in listed["named_endpoints"].values())
    assert not listed["unnamed_endpoints"]


def test_a_client_submits_and_reads_what_the_page_shows(site):
    one, other = (send(site.client, named(site, name))["row"] for name in ("=pair", "<b>pair"))
    assert (one["name"], one["user"], waiting_uploads()) == ("=pair", None, [])
    [benchmark] = ask(site, "benchmarks")
    assert (benchmark["name"], benchmark["tables"][0]["id"]) == ("avi", "main")
    table = ask(site, "table", "avi", by="AVH", search="pair", order="name")
    assert (table["by"], [row["name"] for row in table["rows"]]) == ("AVH", ["<b>pair", "=pair"])
    assert ask(site, "table", "avi", search="pair", show="partial")["rows"] == []
    assert "=pair" in [row["label"] for row in ask(site, "overview")["rows"]]
    assert {hit["row"]["id"] for hit in ask(site, "search", "PAIR")} == {one["id"], other["id"]}
    assert "'=pair" in [row["name"] for row in csv.DictReader(ask(site, "csv", "avi").split("\n"))]
    plotted = ask(site, "plot", "avi")["intervals"]["data"]["values"]
    assert "<b>pair" in [point["name"] for point in plotted]
    compared = ask(site, "compare", one["id"], other["id"])["scores"]
    assert {score["name"]: score["difference"] for score in compared}["AVH"] == 0


@pytest.mark.parametrize(
    "wrong", [{"benchmark": "dive"}, {"conditions": "x"}, {"by": "x"}, {"show": "x"}, {"order": 7}]
)
def test_a_client_gets_an_error_and_not_another_table(site, wrong):
    with pytest.raises(AppError, match=str(*wrong.values())):
        ask(site, "table", **{"benchmark": "avi"} | wrong)


def test_ten_uploads_at_once_lose_none(site):
    files = {f"racer {n}": named(site, f"racer {n}") for n in range(10)}
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda file: send(site.client, file), files.values()))
    assert [answer["row"]["name"] for answer in answers] == list(files)
    restarted = open_board(site.folder / "results", [site.data])
    assert {entry.name for entry in restarted.entries("avi")} >= files.keys()


def test_a_file_that_is_added_to_the_store_shows_without_a_restart(site):
    site.board.store.add("merged.json", named(site, "merged"))
    assert eventually(lambda: ask(site, "search", "merged"))[0]["row"]["name"] == "merged"


def test_nothing_reveals_a_reference_or_another_file(site):
    one, other = (send(site.client, named(site, name))["row"]["id"] for name in "ab")
    labels = next(site.data.rglob("data.json"))
    assert SECRET in labels.read_text()
    # A run that was scored on the owner's machine holds the labels too, and is not blocked by name.
    copy = site.folder / "copy.txt"
    copy.write_text(SECRET)
    [uploaded] = json.loads(post_file(site.url, SECRET.encode())[1])
    paths = [str(labels), str(labels.relative_to(site.folder)), str(copy), copy.name, uploaded]
    paths.append(f"{site.temp}/{os.path.relpath(copy, site.temp)}")
    prefixes = ["gradio_api/file=", "gradio_api/file/", "file=", "static/", "assets/", "svelte/"]
    routes = [prefix + quote(path, safe) for prefix in prefixes for path in paths for safe in "/:"]
    for route in routes:
        assert SECRET not in fetch(site.url + route)[1], route
    texts = [fetch(site.url + route)[1] for route in ("", "config", "gradio_api/info")]
    texts += [str(ask(site, name)) for name in ("overview", "benchmarks", "search")]
    texts += [str(ask(site, name, "avi")) for name in ("table", "csv", "plot")]
    texts.append(str(ask(site, "compare", one, other)))
    assert "AVH" in texts[-1]
    assert not [text for text in texts if SECRET in text or str(site.data) in text]
    for route in ("component_server", "process_recording", "upload/"):
        assert fetch(f"{site.url}gradio_api/{route}", b"{}")[0] == 403
    for path in (str(named(site, "unsent")), site.url):
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        assert [call(site.url, name, file)[0] for name in ("submit", "csv")] == [403, 403]
    assert "not valid JSON" in call(site.url, "submit", {"path": uploaded})[1]


def test_a_store_that_cannot_be_written_is_the_owners_to_mend(site, monkeypatch, capsys):
    def refuse(*args):
        raise InputError("cannot write to team/results.", "set HF_TOKEN.")

    monkeypatch.setattr(site.board.store, "add", refuse)
    with pytest.raises(AppError, match="could not store") as raised:
        send(site.client, named(site, "unstored"))
    assert "HF_TOKEN" not in str(raised.value)
    assert "HF_TOKEN" in capsys.readouterr().err


def test_a_range_of_chance_is_drawn_whole(site):
    send(site.client, named(site, "plotted"))
    table = BoardViews(site.board).table("avi")
    ranged = replace(table.columns[0], chance=21, chance_most=29, chance_figure="≈21 to 29")
    band = interval_plot(replace(table, columns=[ranged]), table.rows)["layer"][0]["encoding"]
    assert (band["x"]["datum"], band["x2"]["datum"]) == (21, 29)


def test_a_fault_is_logged_and_not_shown(site, monkeypatch, capsys):
    def fail(*args):
        raise KeyError(SECRET)

    def unreadable():
        raise InputError(f"row 3 has the label {SECRET}.")

    monkeypatch.setattr(site.board, "entry", fail)
    monkeypatch.setattr(site.board, "refresh", unreadable)
    with pytest.raises(AppError, match="Its log tells") as raised:
        ask(site, "compare", "a", "b")
    warning = eventually(lambda: ask(site, "overview")["warning"])
    assert "could not be read" in warning
    assert SECRET not in f"{raised.value} {warning}"
    assert SECRET in capsys.readouterr().err


@pytest.mark.parametrize(
    ("route", "size", "sent", "why"),
    [
        ("upload", 2 * MAX_FILE_BYTES, 0, "2,000 MiB for an upload"),
        ("upload", MAX_FILE_BYTES, MAX_JSON_BYTES + 100, "64 MiB for a submission's JSON"),
        ("queue/join", 10**6, 0, "64 KiB"),
    ],
)
def test_an_oversized_body_is_refused_before_it_is_all_sent(site, route, size, sent, why):
    with closing(HTTPConnection(urlsplit(site.url).netloc, timeout=60)) as connection:
        headers = {"Content-Length": str(size), "Content-Type": FORM}
        connection.request("POST", f"/gradio_api/{route}", form(b" " * sent, b""), headers)
        response = connection.getresponse()
        assert (response.status, why in response.read().decode()) == (413, True)
    assert waiting_uploads() == []


def test_an_upload_that_is_cut_short_or_never_submitted_is_removed(site, monkeypatch):
    with closing(HTTPConnection(urlsplit(site.url).netloc, timeout=60)) as connection:
        headers = {"Content-Length": "9999", "Content-Type": FORM}
        connection.request("POST", "/gradio_api/upload", form(b"PK", b""), headers)
        eventually(waiting_uploads)
    eventually(lambda: not waiting_uploads())
    monkeypatch.setattr(f"{UPLOADS}.KEPT_SECONDS", 0)
    assert post_file(site.url, b"{}")[0] == 200
    eventually(lambda: not waiting_uploads())


@pytest.mark.parametrize(
    ("body", "why"),
    [(b"", "not valid JSON"), (b"[" * 10**5, "nested"), (b"{}", "not a submission")],
    ids=["empty", "deep", "other"],
)
def test_a_refusal_says_why_and_names_no_path(site, tmp_path, body, why):
    (tmp_path / "bad.json").write_bytes(body)
    with pytest.raises(AppError, match=why) as raised:
        send(site.client, tmp_path / "bad.json")
    assert site.temp.name not in str(raised.value)
    assert waiting_uploads() == []


@pytest.mark.parametrize(
    "headers",
    [{"Sec_Fetch_Site": "cross-site"}, {"Origin": "http://localhost:1"}, {"Host": "other.invalid"}],
)
def test_another_site_cannot_upload(site, headers):
    assert post_file(site.url, b"{}", **headers)[0] >= 400
    assert waiting_uploads() == []
