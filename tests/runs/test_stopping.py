"""SIGTERM and Ctrl-C, sent to real processes while a server holds their requests."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from aiohttp import web

import avdialog
from support.commands import command, journal
from support.dialogues import Cast, dialogue, write_items
from support.held import Held, until
from support.levels import questions
from support.server import number_of

pytestmark = pytest.mark.slow

LOOP = """
import sys, avdialog
for out in ("a", "b"):
    avdialog.run("avi", "openai:m", f"{sys.argv[1]}/{out}", data=f"{sys.argv[1]}/levels")
"""


@contextmanager
def started(program):
    def heed_ctrl_c():  # which a shell turns off for what it runs in the background
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(program, preexec_fn=heed_ctrl_c, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def signalled(child, number):
    """Send a signal, and wait until the process has taken it in."""
    child.send_signal(number)
    assert any("Stopping once the replies" in line for line in iter(child.stderr.readline, ""))
    time.sleep(0.1)


@pytest.fixture
def arguments(tmp_path):
    levels = questions(tmp_path / "levels", 30)
    return "run", "avi", "--data", levels, "--model", "openai:m", "--out", tmp_path / "run"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("judged", [False, True])
def test_the_replies_in_flight_are_kept_and_none_is_paid_for_twice(
    server, tmp_path, arguments, number, judged
):
    held = Held(server, after=5 + 30 * judged)
    with started(command(*arguments, "--judge", "openai:j")) as child:
        held.wait_for(8)
        signalled(child, number)
        child.send_signal(signal.SIGTERM)  # as a launcher does after a scheduler
        held.release()
        out, said = child.communicate(timeout=60)
    assert (child.returncode, len(server.bodies)) == (1, 13 + 30 * judged)
    assert "Stopped early" in out
    assert "Traceback" not in said
    report = avdialog.run("avi", "openai:m", tmp_path / "run", data=arguments[3], judge="openai:j")
    assert (report["complete"], len(server.bodies)) == (True, 60)


def test_a_second_ctrl_c_does_not_wait(server, tmp_path, arguments):
    held = Held(server, after=5)
    with started(command(*arguments)) as child:
        held.wait_for(8)
        signalled(child, signal.SIGINT)
        child.send_signal(signal.SIGINT)
        said = child.communicate(timeout=60)[1]
    assert (child.returncode, "Finished work is kept" in said) == (1, True)
    assert "Traceback" not in said
    assert len(journal(tmp_path / "run" / "replies")) == 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_program_keeps_the_replies_and_then_ends_as_it_would(server, tmp_path, arguments, number):
    held = Held(server, after=5)
    with started([sys.executable, "-c", LOOP, tmp_path]) as child:
        held.wait_for(8)
        signalled(child, number)
        held.release()
        child.communicate(timeout=60)
    assert (child.returncode, len(journal(tmp_path / "a" / "replies"))) == (-number, 13)
    assert not (tmp_path / "b").exists()


def test_a_stop_does_not_wait_out_a_rate_limit(server, tmp_path, arguments):
    later = {"status": 429, "headers": {"retry-after": "100"}}
    server.answer = lambda body: "yes" if len(server.bodies) <= 5 else web.Response(**later)
    with started(command(*arguments)) as child:
        until(lambda: len(server.bodies) > 5)
        signalled(child, signal.SIGTERM)
        child.communicate(timeout=30)
    assert [line["status"] for line in journal(tmp_path / "run" / "replies")] == ["ok"] * 5


@pytest.mark.parametrize("after", [2, 4, 7])
def test_dialogues_keep_every_step_that_was_paid_for(server, tmp_path, after):
    cast = Cast(server, tmp_path)
    cast.user = lambda body: json.dumps(
        {"text": f"Line {len(server.bodies)}.", "state": "continue"}
    )
    held = Held(server, after)
    data = write_items(tmp_path / "data", [dialogue(n) for n in range(3)])
    pairs = [f"--set={key}={value}" for key, value in {**cast.settings, "turns": 3}.items()]
    run = "run", "multi", "--data", data, "--model", cast.speaker, "--user", "openai:user", *pairs
    with started(command(*run, "--out", tmp_path / "run")) as child:
        held.wait_for(3)
        signalled(child, signal.SIGTERM)
        held.release()
        child.communicate(timeout=60)
    assert len(server.bodies) == after + 3
    subprocess.run(command(*run, "--out", tmp_path / "run"), capture_output=True)
    assert [len(cast.asked(part)) for part in ("user", "emotion", "tts", "model")] == [6, 6, 7, 9]


def test_the_handlers_of_a_program_are_its_own_again(server, tmp_path, arguments):
    got = []

    async def answer(body):
        if number_of(body) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        await asyncio.sleep(0.05)
        return "yes"

    server.answer, before = answer, signal.signal(signal.SIGTERM, lambda *_: got.append(1))
    try:
        first = avdialog.run("avi", "openai:m", tmp_path / "run", data=arguments[3])
        second = avdialog.run("avi", "openai:m", tmp_path / "run", data=arguments[3])
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (first["complete"], second["complete"], got) == (False, True, [1])
    assert set(Counter(map(number_of, server.bodies)).values()) == {1}


FORKING = """
import multiprocessing, time
def make():
    def model(messages):
        worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
        worker.start()
        time.sleep(0.3)
        worker.terminate()
        worker.join()
        return "yes" if worker.exitcode == -15 else "no"
    return model
"""


def test_a_models_own_workers_still_end_on_sigterm(tmp_path, arguments):
    (tmp_path / "forking.py").write_text(FORKING)
    model = f"python:{tmp_path / 'forking.py'}:make"
    subprocess.run(command(*arguments, "--model", model, "--limit", 1), capture_output=True)
    assert journal(tmp_path / "run" / "replies")[0]["output"]["text"] == "yes"
