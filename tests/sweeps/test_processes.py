import os
import shutil
import subprocess
import weakref
from collections import Counter
from pathlib import Path

import pytest

import avdialog
from support.commands import accelerate, cli, command, model_file, process
from support.held import Held
from support.server import number_of
from support.sweeps import SERVED, checkpoints, plan
from support.tiny_models import tiny_text_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("desk")]


def asked(server):
    return Counter((body["model"], number_of(body)) for body in server.bodies)


def test_three_checkpoints_on_two_benchmarks_load_three_models():
    first = tiny_text_model(Path("out/checkpoint-1"))
    for step in (2, 3):
        shutil.copytree(first, f"out/checkpoint-{step}")
    checkpoints(4)  # as if it were still being written
    plan('limit = 2\n[[models]]\nmodel = "hf:out/checkpoint-*"\nmax_tokens = 2\n')

    def sweep():
        done = cli("sweep", "plan.toml", "--out", "sweep")
        lines = done.stderr.splitlines()
        return done, [line.split()[1][-1] for line in lines if line.startswith("Loading")]

    done, loaded = sweep()
    assert (done.exit_code, loaded, done.stdout.count("failed")) == (1, ["1", "2", "3"], 3)
    shutil.copytree(first, "out/checkpoint-4", dirs_exist_ok=True)
    done, loaded = sweep()
    assert (done.exit_code, loaded) == (0, ["4"])

    weights = bytearray((first / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (first / "model.safetensors").write_bytes(weights)
    done, loaded = sweep()
    assert (done.exit_code, loaded, "revision was" in done.stdout) == (1, [], True)
    shutil.rmtree(first)
    assert "last held other weights" in sweep()[0].stdout


def test_a_judge_stays_loaded_and_each_model_is_freed_before_the_next(monkeypatch):
    from avdialog.models.hf.checkpoint import Checkpoint

    load, alive, loads = Checkpoint.load_weights, weakref.WeakSet(), []

    def counted(checkpoint, *arguments, **options):
        loads.append((checkpoint.name[-1], len(alive)))
        alive.add(model := load(checkpoint, *arguments, **options))
        return model

    monkeypatch.setattr(Checkpoint, "load_weights", counted)
    shutil.copytree(tiny_text_model(Path("out/checkpoint-1")), "out/checkpoint-2")
    # The judge is also one of the models, with which it must not share its layers.
    model_file(Path("judge.toml"), "hf:out/checkpoint-1", max_tokens=2, structured=False)
    Path("open.csv").write_text("question,answer\nWhy?,Because\n")
    tables = [f'{{ benchmark = "qa", name = "{name}", data = "open.csv" }}' for name in "ab"]
    top = f'judge = "judge.toml"\nbenchmarks = [{", ".join(tables)}]\n'
    result = avdialog.sweep(plan(top + '[[models]]\nmodel = "hf:out/*"\nmax_tokens = 2', ""), "s")
    assert [run["error"] for run in result["runs"]] == 4 * [None]
    assert (loads, len(alive)) == ([("1", 0), ("1", 1), ("2", 1)], 0)


def test_a_killed_sweep_asks_again_only_what_was_in_flight(server):
    checkpoints(2, 4, 6)
    expected = str(avdialog.sweep(plan("concurrency = 2\n" + SERVED), "alone"))
    server.bodies.clear()
    held = Held(server, after=17)
    child = subprocess.Popen(command("sweep", "plan.toml", "--out", "sweep"))
    held.wait_for(2)
    child.kill()
    child.wait()
    held.release()
    assert str(avdialog.sweep("plan.toml", "sweep")) == expected.replace("alone/", "sweep/")
    assert Counter(asked(server).values()) == {1: 40, 2: 2}


def test_sigterm_keeps_what_is_in_flight_and_begins_no_other_run(server):
    checkpoints(2, 4)
    held = Held(server, after=3)
    arguments = command("sweep", plan("concurrency = 2\n" + SERVED), "--out", "sweep")
    child = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    held.wait_for(2)
    child.terminate()
    next(line for line in child.stderr if line.startswith("Stopping"))
    held.release()
    table = child.communicate(timeout=60)[0].partition("\n\n")[0]
    assert (child.returncode, len(server.bodies), table.count("not run")) == (1, 5, 3)
    avdialog.sweep("plan.toml", "sweep")
    assert Counter(asked(server).values()) == {1: 28}


def test_a_faulty_plan_ends_a_process_that_starts_late():
    plan()

    def start(rank):
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"}
        arguments = command("sweep", "plan.toml", "--out", "sweep")
        return subprocess.Popen(
            arguments, env=os.environ | place, stderr=subprocess.PIPE, text=True
        )

    first = start("0")
    assert "matches no checkpoint" in first.stderr.readline()
    assert (start("1").wait(60), first.wait(60)) == (0, 2)


def test_two_processes_give_the_one_process_table_though_a_run_fails(server):
    Path("broken.py").write_text("def load():\n    raise MemoryError\n")
    checkpoints(2, 4, 6)
    plan('[[models]]\nmodel = "python:broken:load"\n' + SERVED)
    expected = process("sweep", "plan.toml", "--out", "sweep")
    Path("sweep").rename("alone")
    server.bodies.clear()
    arguments = accelerate(2, "sweep", "plan.toml", "--out", "sweep")
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=300)
    assert (done.stdout, "MemoryError" in done.stdout) == (expected.stdout, True), done.stderr
    assert Counter(asked(server).values()) == {1: 42}
    assert {len([*each.iterdir()]) for each in Path("sweep").glob("sft*/*/replies")} == {2}
