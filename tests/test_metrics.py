import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import avdialog
from avdialog.benchmarks.avi.data.rows import read_levels
from avdialog.benchmarks.avi.tasks import TASKS, folder_of
from avdialog.metrics import metric_names
from support.levels import GOLDEN

pytestmark = pytest.mark.slow

DATA = read_levels(GOLDEN / "levels", TASKS).tasks
MESSY = GOLDEN / "predictions" / "messy"
METRIC_OF = {"choice": "choice_accuracy", "counting": "instance_counting"}


def load(name, **options):
    import evaluate

    return evaluate.load(avdialog.metric_path(name), **options)


def columns(items):
    def reply(item):
        slots = json.loads((MESSY / "tasks" / f"{folder_of(item.key)}.json").read_text())
        position = int(item.key.partition("/")[2])
        return slots[position]["predict"] if position < len(slots) and slots[position] else None

    return {"predictions": [*map(reply, items)], "references": [i.reference() for i in items]}


@pytest.mark.parametrize("rules", ["strict", "official"])
def test_every_module_gives_the_command_lines_numbers(rules):
    expected = avdialog.score("avi", GOLDEN / "levels", MESSY, rules=rules)
    table = load("avi").compute(
        **columns([i for items in DATA.values() for i in items]), rules=rules
    )
    assert table["summary"] == expected["summary"]
    for task, items in DATA.items():
        scheme = TASKS[task].scheme
        alone = load(METRIC_OF.get(scheme, scheme)).compute(**columns(items), rules=rules)
        for name in ("score", "low", "high"):
            assert alone[name] == table["tasks"][task][name] == expected["tasks"][task][name]


def test_two_users_of_one_metric_share_no_file(tmp_path):
    first, second = (load("retrieval", cache_dir=str(tmp_path)) for _ in range(2))
    first.add(prediction=None, reference={"task": "VAR", "label": [1]})
    second.add(prediction="[1]", reference={"task": "VAR", "label": [1]})
    assert (first.cache_file_name, second.cache_file_name) == (None, None)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    assert (first.compute()["score"], second.compute()["score"]) == (0, 100)


def test_a_job_of_several_processes_must_name_itself(tmp_path):
    options = {"num_process": 2, "cache_dir": str(tmp_path)}
    with pytest.raises(avdialog.InputError, match="experiment_id"):
        load("retrieval", **options)

    def work(metric):
        reply = "[1]" if metric.experiment_id == "right" else "[0]"
        return metric.compute(predictions=[reply], references=[{"task": "VAR", "label": [1]}])

    metrics = [
        load("retrieval", experiment_id=job, process_id=rank, **options)
        for job in ("right", "wrong")
        for rank in range(2)
    ]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, metrics))
    assert [each and (each["score"], each["items"]) for each in results] == [
        (100, 2),
        None,
        (0, 2),
        None,
    ]


@pytest.mark.parametrize(
    ("references", "cause"),
    [
        (["yes"], "reference 0: it is not a JSON object"),
        ([{"task": "VAR", "label": "1"}], "a list of indexes"),
        ([{"task": "AVM", "label": "yes"}], "scores one of VAR, AVR"),
        ([], "1 predictions and 0 references"),
    ],
)
def test_bad_references_are_named(references, cause):
    with pytest.raises(avdialog.InputError, match=cause):
        load("retrieval").compute(predictions=["[1]"], references=references)


def test_modules_load_with_no_network(tmp_path):
    code = """
import socket, sys, avdialog, evaluate
def refuse(*args, **kwargs):
    sys.exit("it used the network")
socket.socket.connect = socket.getaddrinfo = refuse
for name in sys.argv[1:]:
    print(evaluate.load(avdialog.metric_path(name)).name)
"""
    environment = {**os.environ, "HF_HOME": str(tmp_path)}
    loaded = subprocess.check_output([sys.executable, "-c", code, *metric_names()], env=environment)
    assert loaded.decode().split() == metric_names()
    assert len(metric_names()) >= 14
