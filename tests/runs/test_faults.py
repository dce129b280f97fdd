"""Nothing is lost and nothing is paid for twice, whatever stops a run."""

import asyncio
import os
import random
import resource
import subprocess
import threading
from collections import Counter

import pytest
from aiohttp import web

import avdialog
from support.commands import command, journal, model_file
from support.levels import questions, rows, write_levels
from support.server import number_of, text_of

pytestmark = pytest.mark.slow


def right_unless_third(body):
    return "yes" if number_of(body) % 3 else "no"


def scores(report):
    return report["signature"], report["complete"], report["tasks"]


@pytest.fixture
def unbroken(tmp_path, server):
    def call(count):
        server.answer = right_unless_third
        levels = questions(tmp_path / "levels", count)
        report = avdialog.run("avi", "openai:m", tmp_path / "unbroken", data=levels, concurrency=32)
        server.bodies.clear()
        return scores(report)

    return call


def launch(tmp_path, *more):
    places = ("--data", tmp_path / "levels", "--out", tmp_path / "run")
    return command("run", "avi", *places, "--model", "openai:m", *more)


def resume(tmp_path):
    return avdialog.run("avi", "openai:m", tmp_path / "run", data=tmp_path / "levels")


def test_fifty_kills_repeat_only_the_requests_in_flight(unbroken, server, tmp_path):
    expected, rng = unbroken(1500), random.Random(0)
    enough = threading.Event()

    async def answer(body):
        if len(server.bodies) >= target:
            enough.set()
        await asyncio.sleep(rng.uniform(0, 0.01))
        return right_unless_third(body)

    server.answer = answer
    for kill in range(50):
        stored = {int(line["key"][5:]) for line in journal(tmp_path / "run" / "replies")}
        server.bodies.clear()
        enough.clear()
        target = rng.randint(1, 25)
        with subprocess.Popen(
            launch(tmp_path, "--concurrency", 4), stderr=subprocess.DEVNULL
        ) as child:
            # Every third kill falls in the start-up, or in the writing of the manifest.
            assert enough.wait(60 if kill % 3 else rng.uniform(0, 1)) or kill % 3 == 0
            child.kill()
        asked = [number_of(body) for body in server.bodies]
        now = {int(line["key"][5:]) for line in journal(tmp_path / "run" / "replies")}
        assert stored <= now
        assert not stored & set(asked)
        assert len(set(asked) - now) <= 4
    assert scores(resume(tmp_path)) == expected


def test_a_full_disk_stops_the_run_and_costs_only_the_requests_in_flight(
    unbroken, server, tmp_path
):
    expected = unbroken(60)
    server.answer = lambda body: right_unless_third(body) + " " * 1200

    def fill_at_30_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = subprocess.run(
        launch(tmp_path, "--concurrency", 4),
        preexec_fn=fill_at_30_kb,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot write" in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    )
    assert 0 < len(server.bodies) < 60
    assert scores(resume(tmp_path)) == expected
    assert len(server.bodies) <= 60 + 4


def test_a_disk_with_no_room_for_the_manifest_sends_nothing(server, tmp_path, monkeypatch):
    questions(tmp_path / "levels", 3)

    def full(file):
        raise OSError(28, "No space left")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(avdialog.InputError, match="No space left"):
            resume(tmp_path)
    assert server.bodies == []
    assert resume(tmp_path)["complete"]


def test_a_fifth_of_requests_failing_loses_nothing(unbroken, server, tmp_path):
    expected, rng, faults = unbroken(300), random.Random(0), Counter()

    async def flaky(body):
        if rng.random() > 0.2:
            return right_unless_third(body)
        faults[fault := rng.choice([429, 500, "reset", "stall", "empty"])] += 1
        if fault == "reset":
            server.request.transport.abort()
        elif fault == "stall":
            await asyncio.sleep(30)
        return web.Response(status=fault) if isinstance(fault, int) else {"choices": []}

    server.answer = flaky
    model = model_file(tmp_path / "m.toml", timeout=1)
    report = avdialog.run("avi", model, tmp_path / "run", data=tmp_path / "levels", concurrency=32)
    assert (scores(report), len(faults)) == (expected, 5)
    assert len(journal(tmp_path / "run" / "replies")) == 300


def test_a_spent_quota_keeps_the_replies_in_flight_and_sends_no_more(server, tmp_path):
    async def answer(body):
        if len(server.bodies) == 8:
            return web.json_response({"error": {"type": "insufficient_quota"}}, status=429)
        await asyncio.sleep(0.3)
        return "yes"

    server.answer = answer
    questions(tmp_path / "levels", 50)
    with pytest.raises(avdialog.InputError, match="quota"):
        resume(tmp_path)
    assert (len(server.bodies), len(journal(tmp_path / "run" / "replies"))) == (8, 7)


@pytest.mark.parametrize("status", [400, 500])
def test_a_run_in_which_everything_fails_stops_early_with_the_first_cause(server, tmp_path, status):
    server.answer = lambda body: web.Response(status=status, text="the engine died")
    write_levels(tmp_path / "levels", **dict.fromkeys(("AVM", "AVH", "VAH"), rows(["yes"] * 200)))
    report = resume(tmp_path)
    assert not report["complete"]
    assert "Stopped early" in report["notes"][0]
    assert "the engine died" in report["notes"][0]
    assert sum(task["failed"] for task in report["tasks"].values()) < 80
    server.answer = "yes"
    assert resume(tmp_path)["complete"]


def test_one_task_that_always_fails_does_not_block_the_others(server, tmp_path):
    server.answer = lambda body: web.Response(status=400) if "Bad" in text_of(body) else "yes"
    write_levels(tmp_path / "levels", AVM=rows(["yes"] * 200, text="Bad"), AVH=rows(["yes"] * 50))
    tasks = resume(tmp_path)["tasks"]
    assert (tasks["AVH"]["scored"], tasks["AVM"]["pending"] > 150) == (50, True)


def test_quick_failures_beside_slow_replies_are_no_streak(server, tmp_path):
    async def answer(body):
        if number_of(body) % 2:
            return web.Response(status=400)
        await asyncio.sleep(0.3)
        return "yes"

    server.answer = answer
    levels = questions(tmp_path / "levels", 300)
    task = avdialog.run("avi", "openai:m", tmp_path / "run", data=levels, concurrency=100)["tasks"][
        "ASQA"
    ]
    assert (task["failed"], task["pending"]) == (150, 0)


def test_many_bad_files_do_not_stop_the_run(server, tmp_path):
    entries = rows(["yes"] * 100, audio_list=["./absent.wave"]) + rows(["yes"])
    write_levels(tmp_path / "levels", ASQA=entries)
    assert resume(tmp_path)["tasks"]["ASQA"]["scored"] == 1


@pytest.mark.parametrize("message", ["Request too large for m on tokens per min", "Slow down"])
def test_one_item_that_is_always_rate_limited_fails_alone(server, tmp_path, message):
    server.answer = lambda body: (
        "yes" if number_of(body) else web.Response(status=429, text=message)
    )
    questions(tmp_path / "levels", 10)
    for _ in range(2):
        assert resume(tmp_path)["tasks"]["ASQA"]["failed"] == 1


def test_items_that_always_fail_do_not_keep_another_from_its_retry(server, tmp_path):
    questions(tmp_path / "levels", 201)
    for last in (web.Response(status=400), "yes"):
        server.answer = lambda body, last=last: (
            last
            if number_of(body) == 200
            else "yes"
            if number_of(body) % 4
            else web.Response(status=400)
        )
        report = resume(tmp_path)
    assert report["tasks"]["ASQA"]["failed"] == 50
