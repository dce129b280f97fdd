import asyncio
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from aiohttp import web

import avdialog
from support.cases import ROOT
from support.commands import cli, command, journal
from support.levels import questions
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


def accelerate(count, *arguments, config="multi_gpu", more=()):
    program = Path(sys.executable).with_name("accelerate")
    options = ["--config_file", ROOT / "runners" / "accelerate" / f"{config}.yaml", *more]
    options += ["--num_processes", count]
    options += [] if more else ["--main_process_port", free_port()]
    return [
        str(each)
        for each in (program, "launch", *options, ROOT / "runners" / "launch.py", *arguments)
    ]


def rank(index, count, *arguments, program=None):
    place = {"RANK": str(index), "LOCAL_RANK": str(index), "WORLD_SIZE": str(count)}
    return subprocess.Popen(
        program or command(*arguments), env=os.environ | place, stdout=subprocess.PIPE, text=True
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


def test_two_nodes_through_accelerate(job, server):
    arguments, expected = job
    port = free_port()
    nodes = [
        accelerate(
            2,
            *arguments,
            config="multi_node",
            more=["--machine_rank", n, "--main_process_port", port],
        )
        for n in (0, 1)
    ]
    children = [subprocess.Popen(node, stdout=subprocess.PIPE, text=True) for node in nodes]
    assert [child.communicate(timeout=300)[0].strip() for child in children] == [str(expected), ""]
    assert len(server.bodies) == 37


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


def test_the_slurm_template_gives_each_node_its_rank(tmp_path):
    stand_ins = {
        "scontrol": "printf 'node1\\nnode2\\n'",
        "srun": '[ "$2" = --cpus-per-task=64 ] || exit 1; shift 2\n'
        'for n in 0 1; do SLURM_NODEID=$n "$@"; done',
        "accelerate": 'printf "%s|" "$@"; echo',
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
    for rank_, line in enumerate(
        subprocess.check_output(script, env=settings, text=True).splitlines()
    ):
        assert line.startswith(f"launch|--machine_rank|{rank_}|")
        assert "|--num_processes|16|--main_process_ip|node1|" in line
        assert line.endswith("|runners/launch.py|run|--out|my run|")
    assert rank_ == 1


def test_the_plain_program_ignores_the_ranks_of_a_job_that_calls_it(job, monkeypatch):
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "8"}.items():
        monkeypatch.setenv(name, value)
    assert cli(*job[0]).stdout.strip() == str(job[1])


def test_a_spent_quota_ends_every_process_in_good_order(job, server):
    spent = {"error": {"type": "insufficient_quota"}}
    server.answer = lambda body: web.json_response(spent, status=429)
    children = [rank(n, 2, *job[0]) for n in range(2)]
    assert [(child.communicate(timeout=120), child.returncode)[1] for child in children] == [2, 0]
