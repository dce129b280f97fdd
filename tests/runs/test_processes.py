import asyncio
import os
import subprocess
import sys
import threading
import time
from unittest.mock import patch

import pytest
from aiohttp import web

import avdialog
from support.cases import ROOT
from support.commands import accelerate, cli, command, journal, model_file
from support.dialogues import Cast, dialogue, write_items
from support.held import Held, until
from support.levels import questions
from support.loopback import served
from support.server import free_port, number_of

pytestmark = pytest.mark.slow


@pytest.fixture
def job(tmp_path, server):
    """The arguments of a run of 37 items, and the report that one process gives of it."""
    server.answer = lambda body: "yes" if number_of(body) % 3 else "no"
    levels = questions(tmp_path / "levels", 37)
    expected = avdialog.run("avi", "openai:m", tmp_path / "alone", data=levels)
    server.bodies.clear()
    return [
        "run",
        "avi",
        "--data",
        levels,
        "--model",
        "openai:m",
        "--out",
        tmp_path / "run",
    ], expected


def rank(index, count, *arguments, program=None):
    place = {"RANK": str(index), "LOCAL_RANK": str(index), "WORLD_SIZE": str(count)}
    return subprocess.Popen(
        program or command(*arguments),
        env=os.environ | place,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_two_processes_through_accelerate_give_the_one_process_scores(job, server, tmp_path):
    arguments, expected = job
    done = subprocess.run(accelerate(2, *arguments), capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.strip()) == (0, str(expected)), done.stderr
    assert sorted(map(number_of, server.bodies)) == list(range(37))
    sizes = [
        len(path.read_text().splitlines()) for path in (tmp_path / "run" / "replies").iterdir()
    ]
    assert sorted(sizes) == [18, 19]


def two_nodes(*arguments):
    port = free_port()
    places = (["--machine_rank", n, "--main_process_port", port] for n in (0, 1))
    nodes = (accelerate(2, *arguments, config="multi_node", more=more) for more in places)
    return [subprocess.Popen(node, stdout=subprocess.PIPE, text=True) for node in nodes]


def sizes_of(folder):
    return sorted(len(path.read_text().splitlines()) for path in folder.glob("*.jsonl"))


def test_two_nodes_share_the_judging_and_give_the_one_process_table(job, server, tmp_path):
    answer = server.answer
    server.answer = lambda body: "no" if body["model"] == "j" else answer(body)
    options = {"data": tmp_path / "levels", "judge": "openai:j"}
    with patch.dict(os.environ, AVDIALOG_CACHE=str(tmp_path / "another cache")):
        expected = avdialog.run("avi", "openai:m", tmp_path / "alone", **options)
    server.bodies.clear()
    children = two_nodes(*job[0], "--judge", "openai:j")
    assert [child.communicate(timeout=300)[0].strip() for child in children] == [str(expected), ""]
    (verdicts,) = (tmp_path / "run" / "verdicts").iterdir()
    assert (len(server.bodies), sizes_of(verdicts)) == (74, [18, 19])


def test_sigterm_to_one_launcher_stops_both_and_keeps_what_is_in_flight(job, server, tmp_path):
    held = Held(server, after=6)
    first, second = two_nodes(*job[0], "--concurrency", 4)
    held.wait_for(8)
    first.terminate()
    until(lambda: any((tmp_path / "run" / ".processes").glob("*.stop")))
    time.sleep(1)
    held.release()
    assert "Stopped early: SIGTERM" in first.communicate(timeout=120)[0]
    second.terminate(), second.communicate(timeout=120)
    assert len(server.bodies) == len(journal(tmp_path / "run" / "replies")) == 14


def test_processes_share_a_later_judge_and_the_transcribing(server, tmp_path):
    cast, heard = Cast(server, tmp_path), []

    async def transcribe(request):
        heard.append(await request.read())
        return web.json_response({"text": "Hello."})

    app = web.Application()
    app.router.add_post("/v1/audio/transcriptions", transcribe)
    data = write_items(tmp_path / "data", [dialogue(n, turns=1) for n in range(4)])
    with served(app) as port:
        ears = model_file(tmp_path / "e.toml", "openai:e", base_url=f"http://127.0.0.1:{port}/v1")
        pairs = [
            f"--set={key}={value}" for key, value in {**cast.settings, "recogniser": ears}.items()
        ]
        run = "run", "multi", "--data", data, "--model", cast.speaker, *pairs, "--out"
        for arguments in ((*run, tmp_path / "r"), ("judge", tmp_path / "r", "--judge", "openai:j")):
            children = [rank(n, 2, *arguments) for n in range(2)]
            said = [child.communicate(timeout=120)[0] for child in children]
    assert said[0].strip() == str(avdialog.report(tmp_path / "r"))
    folders = {f.name.split("-")[0]: sizes_of(f) for f in (tmp_path / "r" / "verdicts").iterdir()}
    assert [len(folders[role]) for role in ("transcript", "text", "acoustic")] == [2, 2, 2]
    assert sum(len(body) > 1000 for body in heard) == 4


@pytest.mark.parametrize("max_tokens", ["max_tokens = 2", ""])
def test_processes_keep_one_cost_limit_together(job, server, tmp_path, max_tokens):
    """Each reply costs 0.5."""
    model = tmp_path / "m.toml"
    model.write_text(f'model = "openai:m"\n{max_tokens}\nprices = {{ input = 1000, output = 0 }}')
    arguments = *job[0], "--model", model, "--judge", model, "--max-cost", 30
    for child in [rank(n, 3, *arguments) for n in range(3)]:
        child.communicate(timeout=120)
    assert 55 <= len(server.bodies) <= 60


def stall_after(server, count):
    """Let `count` requests through, and hold the rest until `release` is set."""
    answer, stalled, release = server.answer, threading.Event(), threading.Event()

    async def reply(body):
        if len(server.bodies) > count:
            stalled.set()
            while not release.is_set():
                await asyncio.sleep(0.02)
        return answer(body)

    server.answer = reply
    return stalled, release


@pytest.mark.parametrize("count", [1, 3])
def test_a_run_begun_with_two_resumes_with_another_number(job, server, tmp_path, count):
    arguments, expected = job
    stalled, release = stall_after(server, 25)
    children = [rank(n, 2, *arguments, "--concurrency", 1) for n in range(2)]
    assert stalled.wait(120)
    for child in children:
        child.kill(), child.communicate()
    release.set()
    stored = len(journal(tmp_path / "run" / "replies"))
    server.bodies.clear()
    children = [rank(n, count, *arguments) for n in range(count)]
    assert [child.communicate(timeout=120)[0].strip() for child in children] == [
        str(expected),
        *[""] * (count - 1),
    ]
    assert (stored >= 24, len(server.bodies)) == (True, 37 - stored)


def held_second_process(job, server):
    """Two processes, of which the second hangs on its first request."""
    arguments, _ = job
    answer, stalled = server.answer, threading.Event()

    async def reply(body):
        if number_of(body) % 2 and not stalled.is_set():
            stalled.set()
            await asyncio.sleep(120)
        return answer(body)

    server.answer = reply
    children = [rank(n, 2, *arguments, "--concurrency", 1) for n in range(2)]
    assert stalled.wait(120)
    return children


def test_the_other_processes_stay_until_the_first_has_judged(job, server):
    inner, judging, release = server.answer, threading.Event(), threading.Event()

    async def answer(body):
        if body["model"] != "judge":
            return inner(body)
        judging.set()
        while not release.is_set():
            await asyncio.sleep(0.05)
        return "yes"

    server.answer = answer
    first, second = (rank(index, 2, *job[0], "--judge", "openai:judge") for index in range(2))
    try:
        assert judging.wait(120)
        with pytest.raises(subprocess.TimeoutExpired):
            second.wait(3)
    finally:
        release.set()
        first.communicate(timeout=120), second.communicate(timeout=120)
    assert (first.returncode, second.returncode) == (0, 0)


def test_the_first_process_waits_for_a_slow_one_and_takes_over_from_a_dead_one(job, server):
    first, second = held_second_process(job, server)
    with pytest.raises(subprocess.TimeoutExpired):
        first.wait(2)
    second.kill(), second.communicate()
    assert first.communicate(timeout=120)[0].strip() == str(job[1])
    assert len(server.bodies) == 38


# From the moment that a file appears, the processes' clocks are a day further on.
LEAPING = """
import os, sys, time, types
from avdialog.cli import main
from avdialog.runs import shards
leap = sys.argv.pop(1)
now = lambda: time.monotonic() + 86_400 * os.path.exists(leap)
shards.time = types.SimpleNamespace(monotonic=now, sleep=time.sleep)
try:
    main(distributed=True)
finally:
    print("collectives:", "torch.distributed" in sys.modules)
"""


def test_a_process_that_lags_by_a_day_loses_nobodys_work(job, server, tmp_path):
    arguments, expected = job
    answer, stalled, release = server.answer, threading.Event(), threading.Event()

    async def reply(body):
        while number_of(body) % 2 and not release.is_set():
            stalled.set()
            await asyncio.sleep(0.02)
        return answer(body)

    server.answer = reply
    program = [sys.executable, "-c", LEAPING, tmp_path / "leap", *arguments]
    first, second = (rank(n, 2, program=program) for n in range(2))
    try:
        assert stalled.wait(120)
        while len(journal(tmp_path / "run" / "replies")) < 19:
            assert first.poll() is None
            time.sleep(0.05)
        (tmp_path / "leap").touch()
        with pytest.raises(subprocess.TimeoutExpired):
            first.wait(0.5)
    finally:
        release.set()
        said = [child.communicate(timeout=120)[0] for child in (first, second)]
    assert said == [f"{expected}\ncollectives: False\n", "collectives: False\n"]
    assert sorted(map(number_of, server.bodies)) == list(range(37))


SLOW_JUDGE = """
import pathlib, time
def make():
    here = pathlib.Path(__file__).parent
    (here / "loading").touch()
    while not (here / "loaded").exists():
        time.sleep(0.05)
    return lambda messages: "yes"
"""


def test_the_others_wait_for_a_judge_that_takes_a_day_to_load(job, server, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_JUDGE)
    judge = f"python:{tmp_path / 'slow.py'}:make"
    program = [sys.executable, "-c", LEAPING, tmp_path / "leap", *job[0], "--judge", judge]
    first, second = (rank(n, 2, program=program) for n in range(2))
    try:
        until(lambda: (tmp_path / "loading").exists() and any(tmp_path.glob("run/.*/*.go")))
        (tmp_path / "leap").touch()
        with pytest.raises(subprocess.TimeoutExpired):
            second.wait(2)
    finally:
        (tmp_path / "loaded").touch()
        first.communicate(timeout=120), second.communicate(timeout=120)
    assert (first.returncode, second.returncode) == (0, 0)
    assert sizes_of(next((tmp_path / "run" / "verdicts").iterdir())) == [18, 19]


def test_a_run_is_in_use_while_any_of_its_processes_lives(job, server, tmp_path):
    first, second = held_second_process(job, server)
    try:
        for message in ("another command", "an earlier command"):
            with pytest.raises(avdialog.InputError, match=message):
                avdialog.run("avi", "openai:m", tmp_path / "run", data=tmp_path / "levels")
            first.kill(), first.wait()
    finally:
        second.kill(), second.communicate(), first.communicate()


def test_processes_end_at_once_on_a_finished_run(job, server, tmp_path):
    (tmp_path / "alone").rename(tmp_path / "run")
    children = [rank(n, 2, *job[0]) for n in range(2)]
    assert [(child.communicate(timeout=120), child.returncode)[1] for child in children] == [0, 0]
    assert (server.bodies, (tmp_path / "run" / ".processes").exists()) == ([], False)


def slurm(tmp_path, **programs):
    """Run the template on two nodes, with these stand-ins. Return the process."""
    stand_ins = {
        "scontrol": """[ "$1" = show ] && printf 'node1\\nnode2\\n' || echo "scontrol $*" """,
        "srun": '[ "$2" = --cpus-per-task=64 ] || exit 1; shift 2\n'
        'for n in 0 1; do SLURM_NODEID=$n "$@"; done',
        **programs,
    }
    for name, text in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    job = {"JOB_NODELIST": "node[1-2]", "NNODES": "2", "GPUS_PER_NODE": "h100:8", "JOB_ID": "7"}
    job["CPUS_PER_TASK"] = "64"
    settings = {f"SLURM_{k}": v for k, v in job.items()} | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}"
    }
    script = ["bash", ROOT / "runners" / "slurm.sbatch", "run", "--out", "my run"]
    return subprocess.run(script, env=settings, text=True, capture_output=True, timeout=60)


@pytest.mark.parametrize("status", [0, 1])
def test_the_slurm_template_gives_each_node_its_rank(tmp_path, status):
    done = slurm(tmp_path, accelerate=f'printf "%s|" "$@"; echo; exit {status}')
    for rank_, line in enumerate(done.stdout.splitlines()):
        assert line.startswith(f"launch|--machine_rank|{rank_}|")
        assert "|--num_processes|16|--main_process_ip|node1|" in line
        assert line.endswith("|runners/launch.py|run|--out|my run|")
    assert (rank_, done.returncode) == (1, status)


def test_the_slurm_template_passes_the_signal_on_waits_and_requeues(tmp_path):
    launcher = """trap 'sleep 0.2; echo kept; exit 1' TERM
    sleep 0.2; kill -TERM $PPID; for n in 1 2 3 4 5 6 7 8 9; do sleep 0.3; done"""
    assert slurm(tmp_path, accelerate=launcher).stdout == "kept\nkept\nscontrol requeue 7\n"
    assert "#SBATCH --signal=TERM@" in (ROOT / "runners" / "slurm.sbatch").read_text()


def test_the_plain_program_ignores_the_ranks_of_a_job_that_calls_it(job, monkeypatch):
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "8"}.items():
        monkeypatch.setenv(name, value)
    assert cli(*job[0]).stdout.strip() == str(job[1])


def test_a_spent_quota_ends_every_process_in_good_order(job, server):
    spent = {"error": {"type": "insufficient_quota"}}
    server.answer = lambda body: web.json_response(spent, status=429)
    children = [rank(n, 2, *job[0]) for n in range(2)]
    assert [(child.communicate(timeout=120), child.returncode)[1] for child in children] == [2, 0]
