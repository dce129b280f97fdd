"""A model and a benchmark from another package."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import avdialog
from avdialog.leaderboard.board import open_board
from avdialog.reports.export import write_page
from support.boards import submitted
from support.cases import ROOT
from support.commands import cli, process
from support.dialogues import words_in, write_items
from support.levels import jpeg

PLUGIN = ROOT / "examples" / "plugin"
PAGE = (ROOT / "docs" / "extending.md").read_text()


@pytest.mark.parametrize(
    ("name", "page", "most"), [("model", "extending.md", 20), ("benchmark", "benchmarks.md", 60)]
)
def test_the_pages_show_the_examples_whole(name, page, most):
    code = (PLUGIN / "tones" / f"{name}.py").read_text()
    shown = (ROOT / "docs" / page).read_text()
    assert (f"```python\n{code}```" in shown, code.count("\n") <= most) == (True, True)


@pytest.mark.slow
def test_the_example_installs_and_runs_as_the_page_says(tmp_path):
    install, make, *commands = PAGE.split("```console\n")[1].split("\n```")[0].splitlines()
    pip = [sys.executable, "-m", *shlex.split(install), "--quiet", "--target", tmp_path / "site"]
    subprocess.run(pip, cwd=ROOT, check=True)
    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    subprocess.run([sys.executable, *shlex.split(make)[1:]], check=True, **there)
    done = [process(*shlex.split(line)[1:], "--json", **there) for line in commands]
    assert [each.returncode for each in done] == [0, 0, 0], [each.stderr for each in done]
    tuner, guess, compared = (json.loads(each.stdout) for each in done)
    assert (tuner["summary"]["overall"], 25 < guess["summary"]["overall"] < 75) == (100, True)
    assert compared["summary"]["overall"]["better"] == "second"
    assert process("data", "check", "tone-data", **there).returncode == 0


@pytest.fixture
def count():
    class Count(avdialog.Benchmark):
        name, tasks = "count", ("dots",)

        def question(self, row):
            return avdialog.Question(
                f"Say {row['n']}.", row["n"], image="a.jpg", guesses=["1", "2"]
            )

        def score(self, task, answer, reply):
            return int(reply) == answer if reply.isdecimal() else None

    return Count


@pytest.fixture
def data(tmp_path):
    rows = [{"id": n, "task": "dots", "n": 1 + n % 2} for n in range(4)]
    (write_items(tmp_path / "data", rows) / "a.jpg").write_bytes(jpeg())
    return tmp_path / "data"


def test_a_benchmark_from_a_notebook_runs_and_gets_a_page(count, data, server, tmp_path):
    replies = {"Say 1.": ["<think>2?</think>1", "no idea"], "Say 2.": ["1", "2"]}
    server.answer = lambda body: replies[words_in(body).strip()].pop()
    report = avdialog.run("count", "openai:m", tmp_path / "run", data=data, concurrency=1)
    assert [part["type"] for part in server.bodies[0]["messages"][0]["content"]] == [
        "image_url",
        "text",
    ]
    assert (report["tasks"]["dots"]["unanswered"], report["summary"]["overall"]) == (1, 50)
    assert count(None).chance_levels(report.result.inputs)["dots"].value == pytest.approx(50, abs=6)
    assert (
        "no idea"
        in write_page({str(tmp_path / "run"): report.result}, tmp_path / "p.html").read_text()
    )


def test_saved_replies_are_scored_and_a_missing_one_is_wrong(count, data, tmp_path):
    (tmp_path / "said.jsonl").write_text('{"id": 0, "reply": "1"}\n{"id": "1", "reply": 2}\n')
    task = avdialog.score("count", data, tmp_path / "said.jsonl")["tasks"]["dots"]
    assert (task["score"], task["missing"]) == (50, 2)


@pytest.mark.slow
def test_its_rows_are_built_withheld_and_ranked(count, data, server, tmp_path):
    assert avdialog.build("count", tmp_path / "built", source=data) == {"dots": 4}
    assert cli("data", "withhold", tmp_path / "built", "--out", tmp_path / "open").exit_code == 0
    server.answer = lambda body: "2"
    avdialog.run("count", "openai:m", tmp_path / "run", data=tmp_path / "open")
    submitted(tmp_path / "run", tmp_path / "results")
    (entry,) = open_board(tmp_path / "results", [data]).entries("count")
    assert (entry.complete, entry.scores["overall"].value) == (True, 50)


def test_a_fault_in_score_loses_no_reply(count, data, server, tmp_path, monkeypatch):
    server.answer = lambda body: "01"
    for fault, cause in [
        (lambda *given: 1 / (given[-1] != "01"), r"raised Zero.*extending.py, line \d+.*'01'"),
        (lambda *given: 100 * (given[-1] == "01"), "gave 100"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(count, "score", fault)
            with pytest.raises(avdialog.InputError, match=rf"dots/0: score\(\) {cause}"):
                avdialog.run("count", "openai:m", tmp_path / "run", data=data)
    assert (avdialog.report(tmp_path / "run")["summary"]["overall"], len(server.bodies)) == (50, 4)


def test_mistakes_are_named(count, data, tmp_path):
    write_items(data, [{"id": "a", "task": "dots"}])
    with pytest.raises(
        avdialog.InputError, match=r"items.jsonl, row 1 \(id \"a\"\): .* KeyError: 'n' .*py, line"
    ):
        avdialog.run("count", "baseline:random", tmp_path / "run", data=data)
    with pytest.raises(avdialog.InputError, match="no open suite"):
        avdialog.run("count", "baseline:random", tmp_path / "run")


def test_a_label_that_cannot_be_scored_is_found_before_any_request(count, data, server, tmp_path):
    count.score = lambda self, task, answer, reply: int(reply) >= answer
    write_items(data, [{"id": n, "task": "dots", "n": label} for n, label in enumerate([1, "2"])])
    checked = cli("data", "check", data)
    assert (checked.exit_code, "row 2" in checked.output) == (2, True)
    with pytest.raises(avdialog.InputError, match=r"row 2 .* raised TypeError.* the answer '2'"):
        avdialog.run("count", "openai:m", tmp_path / "run", data=data)
    assert server.bodies == []


def test_media_may_be_a_path_object(count, data, tmp_path):
    count.question = lambda self, row: avdialog.Question("Say.", 1, image=Path("a.jpg"))
    assert cli("data", "check", data).exit_code == 0


def test_a_model_that_raises_is_named_with_its_line(count, data, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import json\ndef reply():\n    return lambda _: json.loads('')"
    )
    report = avdialog.run("count", f"python:{tmp_path}/mine.py:reply", tmp_path / "r", data=data)
    assert "(mine.py, line 3)" in " ".join(str(report).split())


_CLASS = "import avdialog\nclass {}(avdialog.Benchmark):\n    tasks = ('a',)\n    {}\n"
_METHODS = "question = score = print"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent", "cannot be loaded: ModuleNotFoundError"),
        (_CLASS.format("Broke", f"name = 'broken'; {_METHODS}"), "loaded: AttributeError"),
        (_CLASS.format("Broken", _METHODS), 'whose `name` is "broken"'),
        (_CLASS.format("Broken", "name = 'broken'; question = print"), "no `score` method"),
    ],
    ids=["import", "class", "name", "method"],
)
def test_a_broken_plug_in_is_named_and_stops_nothing_else(tmp_path, monkeypatch, code, cause):
    (tmp_path / f"{tmp_path.name}.py").write_text(code)
    about = tmp_path / "broken-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[avdialog.benchmarks]\nbroken={tmp_path.name}:Broken")
    monkeypatch.syspath_prepend(tmp_path)
    listed = cli("list")
    assert (listed.exit_code, "dive" in listed.stdout) == (0, True)
    assert cause in " ".join(listed.stderr.split())
    with pytest.raises(avdialog.InputError, match=cause):
        avdialog.run("broken", "baseline:random", tmp_path / "run")
