"""A server that has answered, goes away and perhaps comes back."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from aiohttp import web

import avdialog
from avdialog.models import settings
from support.commands import journal, model_file
from support.held import Held, until
from support.levels import questions
from support.server import chat_server, free_port, number_of

DEFAULT_WAIT = settings.OUTAGE_WAIT


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr("avdialog.models.http.outage.QUIET_SECONDS", 0)
    monkeypatch.setattr(settings, "OUTAGE_WAIT", DEFAULT_WAIT)
    levels = questions(tmp_path / "levels", 60)

    def call(url, concurrency=8, judge=None, **more):
        model = model_file(tmp_path / "m.toml", base_url=url, retries=2, **more)
        options = {"data": levels, "concurrency": concurrency, "judge": judge}
        return avdialog.run("avi", model, tmp_path / "run", **options)

    return call


@contextmanager
def printed(capsys, words):
    """Wait until these words are printed, and well past the time that retries take."""
    said = []
    until(lambda: said.append(capsys.readouterr().err) or words in "".join(said), 30)
    time.sleep(0.3)
    yield


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_closed_port_is_waited_for_with_a_line(run, tmp_path, capsys, concurrency):
    port = free_port()
    with ThreadPoolExecutor(1) as pool:
        with chat_server(port=port) as server:
            held = Held(server, after=10)
            running = pool.submit(run, server.url, concurrency)
            held.wait_for(1)
        with printed(capsys, "Waiting up to 10 minutes"), chat_server(port=port):
            assert running.result(60)["complete"]
    assert "answers again" in capsys.readouterr().err
    assert {line["status"] for line in journal(tmp_path / "run" / "replies")} == {"ok"}


@pytest.mark.parametrize(
    ("status", "text"),
    [(502, "Bad Gateway"), (503, ""), (500, "litellm.InternalServerError: Connection error.")],
)
@pytest.mark.parametrize("start", [10, 59])
def test_a_gateway_whose_server_is_gone_is_waited_for(run, server, status, text, start):
    def answer(body):
        gone = start < len(server.bodies) <= start + (40 if start == 10 else 7)
        return web.Response(status=status, text=text) if gone else "yes"

    server.answer = answer
    assert run(server.url, 8 if start == 10 else 1)["complete"]


def test_a_judge_that_went_away_before_its_first_request_is_waited_for(
    run, server, tmp_path, capsys
):
    port, held = free_port(), Held(server)
    with ThreadPoolExecutor(1) as pool:
        with chat_server(port=port) as judge:
            file = model_file(tmp_path / "j.toml", "openai:j", base_url=judge.url, retries=0)
            running = pool.submit(run, server.url, judge=file)
            held.wait_for(1)
        held.release()
        with printed(capsys, "has stopped answering"), chat_server(port=port):
            assert running.result(60)["complete"]


def test_after_the_wait_the_run_ends_and_says_how_long_it_was(run, server):
    server.answer = lambda body: "yes" if len(server.bodies) <= 5 else web.Response(status=503)
    report = run(server.url, outage_wait=0.3)
    assert "over 0.3 s" in str(report)
    assert report["tasks"]["ASQA"]["pending"] > 0


@pytest.mark.parametrize("status", [500, 502, 503])
def test_an_item_that_always_fails_beside_others_is_no_outage(run, server, status):
    server.answer = lambda body: web.Response(status=status) if number_of(body) == 3 else "yes"
    assert run(server.url, outage_wait=20)["tasks"]["ASQA"]["failed"] == 1
    assert sum(number_of(body) == 3 for body in server.bodies) <= 4


def test_a_server_that_never_answered_is_not_waited_for(run, server):
    server.answer = lambda body: web.Response(status=503)
    assert "in a row failed" in str(run(server.url))


def test_one_dead_replica_is_no_outage(run, server, capsys):
    assert run([server.url, f"http://127.0.0.1:{free_port()}/v1"])["complete"]
    assert "stopped answering" not in capsys.readouterr().err
