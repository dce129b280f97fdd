import re
import shutil

import pytest
from aiohttp import web

import avdialog
from support.commands import cli
from support.levels import questions
from support.server import number_of


@pytest.fixture
def run(tmp_path, monkeypatch, server):
    """Run model `m-N`, which gets the first N of 8 questions right."""
    monkeypatch.chdir(tmp_path)
    questions(tmp_path / "levels", 8)
    for name in ("one", "two"):
        rows = "".join(f"Question {n} of {name},yes,no,A\n" for n in range(4))
        (tmp_path / f"{name}.csv").write_text(f"question,a,b,answer\n{rows}")
    server.answer = lambda body: "yes" if number_of(body) < int(body["model"][-1]) else "no"

    def make(out, right, data="levels", **options):
        if data != "levels":
            options["settings"] = {"choices": "a,b"}
        benchmark = "avi" if data == "levels" else "qa"
        avdialog.run(benchmark, f"openai:m-{right}", out, data=data, **options)
        return out

    return make


def table_of(*runs):
    """The printed table's cells, without their intervals, and the text below it."""
    table, _, rest = cli("report", *runs).stdout.partition("\n\n")
    lines = re.sub(r" \([\d.]+ to [\d.]+\)", "", table).splitlines()
    return [re.split(" {2,}", line.strip()) for line in lines], rest


def test_models_on_several_benchmarks_and_datasets_give_one_table(run):
    runs = [run("a", 2), run("b", 4), run("c", 2, "one.csv"), run("d", 4, "two.csv")]
    (benchmarks, _, *rows), rest = table_of(*runs)
    assert benchmarks == ["avi", "qa (one.csv)", "qa (two.csv)"]
    assert rows == [
        ["openai:m-2", "25.00", "50.00", "not run"],
        ["openai:m-4", "50.00", "not run", "100.00"],
        ["Chance", "≈50", "50.0", "50.0"],
        ["Items", "8", "4", "4"],
    ]
    assert ("Used by model: 12,000 input" in rest, rest.count("Signature:")) == (True, 3)


def test_incomplete_runs_and_other_conditions_are_marked_and_explained(run, server):
    runs = [run("a", 2), run("b", 4), run("deaf", 4, drop="audio")]
    answer = server.answer
    server.answer = lambda body: web.Response(status=400) if number_of(body) > 3 else answer(body)
    table, rest = table_of(*runs, run("c", 3))
    assert table == [
        [
            "avi",
            "openai:m-2",
            "openai:m-4 (b)",
            "openai:m-4 (deaf)",
            "openai:m-3",
            "Chance",
            "Items",
        ],
        ["ASQA", "25.00", "50.00", "50.00^", "75.00*", "≈50", "4 to 8"],
    ]
    assert 'with openai:m-2 on avi: "Withheld from the model" is sound here' in rest
    assert "ASQA: Audio Sensation QA. Give an option or a count for a sound." in rest
    assert "openai:m-3: Incomplete: 4 failed" in rest


def test_one_name_with_other_weights_is_another_row(run, tmp_path):
    for out, revision, benchmark in (("a", "1", "avi"), ("b", "2", "qa")):
        source = f"class M:\n    revision = '{revision}'\n    def __call__(self, m): return 'yes'\n"
        (tmp_path / f"{out}.py").write_text(source)
        (tmp_path / "m.toml").write_text(f'model = "python:{out}.py:M"\nname = "mine"')
        data = (
            {"data": "levels"}
            if out == "a"
            else {"data": "one.csv", "settings": {"choices": "a,b"}}
        )
        avdialog.run(benchmark, "m.toml", out, **data)
    assert [row[0] for row in table_of("a", "b")[0][2:4]] == ["mine (a)", "mine (b)"]


def test_a_narrow_terminal_loses_no_score(run, monkeypatch):
    runs = [run("a", 2), run("c", 2, "one.csv"), run("d", 2, "two.csv")]
    wide = cli("report", *runs).stdout.partition("\n- ")[0]
    monkeypatch.setenv("COLUMNS", "45")
    narrow = cli("report", *runs).stdout.partition("\n- ")[0]
    assert max(map(len, narrow.splitlines())) <= 45 < max(map(len, wide.splitlines()))
    assert sorted(re.findall(r"\d+\.\d+", narrow)) == sorted(re.findall(r"\d+\.\d+", wide))


def test_stored_scores_of_a_benchmark_file_stand_in_the_table(run, tmp_path):
    (tmp_path / "own.py").write_text(
        "import avdialog\n"
        "class Own(avdialog.Benchmark):\n"
        "    name, tasks = 'own', ('ask',)\n"
        "    def question(self, row): return avdialog.Question(row['question'], 'yes')\n"
        "    def score(self, task, answer, reply): return float(reply == answer)\n"
    )
    avdialog.run("own.py", "openai:m-2", "own", data="one.csv")
    avdialog.benchmarks.base.DEFINED.pop("own")
    shutil.move("own.py", "gone.py")
    table, rest = table_of(run("a", 2), "own")
    assert (table[2], "last stored" in rest) == (["openai:m-2", "25.00", "50.00"], True)
