import asyncio
import time
from itertools import pairwise

import pytest
from aiohttp import web

import avdialog
from avdialog.models.http.throttle import Throttle, shared_rates
from support.commands import model_file
from support.levels import questions
from support.server import chat_server, completion

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, server):
    def call(count, concurrency=8, **settings):
        model, levels = (
            model_file(tmp_path / "m.toml", **settings),
            questions(tmp_path / "l", count),
        )
        return avdialog.run("avi", model, tmp_path / "r", data=levels, concurrency=concurrency)

    return call


class Admitting:
    """Answers `limit` requests at once and refuses the rest. `levels` is how many it had."""

    def __init__(self, limit):
        self.limit, self.active, self.refused, self.levels = limit, 0, 0, []

    async def __call__(self, body):
        if self.active >= self.limit(len(self.levels)):
            self.refused += 1
            return web.Response(status=429)
        self.active += 1
        self.levels.append(self.active)
        await asyncio.sleep(0.05)
        self.active -= 1
        return "yes"


def test_it_settles_at_what_the_server_admits_and_no_item_pays_for_that(run, server):
    server.answer = gate = Admitting(lambda served: 16)
    assert run(400, concurrency=64, retries=0)["complete"]
    assert max(gate.levels[200:300]) == 16
    assert gate.refused < 200


def test_it_recovers_when_the_limit_is_lifted(run, server):
    server.answer = gate = Admitting(lambda served: 2 if served < 20 else 99)
    assert run(400, concurrency=24)["complete"]
    assert 16 < max(gate.levels) <= 24


def arrivals(server, answer):
    times = []

    def note(body):
        times.append(time.monotonic())
        return answer(len(times))

    server.answer = note
    return times


def test_a_server_that_refuses_all_is_left_alone_for_as_long_as_it_asks(run, server):
    refusal = {"status": 429, "headers": {"retry-after-ms": "300"}}
    times = arrivals(server, lambda n: web.Response(**refusal) if n == 1 else "yes")
    assert run(3, concurrency=1)["complete"]
    assert times[1] - times[0] >= 0.3


def test_endless_refusals_stop_the_run(run, server):
    server.answer = lambda body: web.Response(status=429)
    with pytest.raises(avdialog.InputError, match="refusing every request"):
        run(100)


@pytest.mark.parametrize("rate", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1200 * 502}])
def test_stated_rates_are_not_exceeded(run, server, rate):
    times = arrivals(server, lambda n: "yes")
    assert run(12, **rate)["complete"]
    assert times[-1] - times[0] >= 10 * 0.05


def test_rate_limit_headers_are_heeded_before_any_refusal(run, server):
    spent = {"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "200ms"}
    times = arrivals(server, lambda n: web.json_response(completion("yes"), headers=spent))
    run(3, concurrency=1)
    assert all(later - earlier >= 0.2 for earlier, later in pairwise(times))


def test_several_servers_share_the_load(run, server):
    with chat_server(Admitting(lambda served: 99)) as other:
        server.answer = Admitting(lambda served: 99)
        assert run(80, base_url=[server.url, other.url])["complete"]
    assert min(len(server.bodies), len(other.bodies)) >= 20


def test_a_server_that_fails_is_avoided(run, server, monkeypatch):
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.1)
    with chat_server(lambda body: web.Response(status=503)) as broken:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{broken.url},{server.url}")
        assert run(200)["complete"]
    assert len(broken.bodies) < 50


def test_preparation_waits_while_too_many_bytes_are_held(run, server, monkeypatch):
    monkeypatch.setattr("avdialog.models.http.model.MAX_HELD_BYTES", 1)
    monkeypatch.setattr("avdialog.models.http.model.available_cores", lambda: 1)
    server.answer = Admitting(lambda served: 99)
    assert run(30, concurrency=30)["complete"]
    assert server.peak <= 5


def test_the_processes_of_a_launch_share_every_stated_rate():
    async def gap():
        throttle = Throttle(1, requests_per_minute=60, tokens_per_minute=None)
        await throttle.enter(0)
        return round(throttle._next_request - time.monotonic())

    with shared_rates(4):
        assert asyncio.run(gap()) == 4
    assert asyncio.run(gap()) == 1
