"""A TOML file as a named benchmark: run, compared, built, submitted and ranked."""

import re
import shutil

import pytest

import avdialog
from avdialog.benchmarks.base import DEFINED
from avdialog.leaderboard.board import open_board
from support.card_loop import run_card
from support.cases import ROOT
from support.commands import cli
from support.dialogues import counted
from support.levels import questions
from support.tables import animal_rows, scored, sound, write_files, write_rows

FILE = """name = "animals"
source = "data/q.jsonl"
license = "cc-by-4.0"
terms = "Ask <first>."
audio = "clips/{clip}.wav"
choices = "choices"
by = "kind"
"""


@pytest.fixture
def file(tmp_path):
    write_rows(tmp_path / "shared/data/q.jsonl", animal_rows(clip=int, kind=lambda n: "xy"[n % 2]))
    write_files(tmp_path / "shared/data/clips", {f"{n}.wav": sound(n) for n in range(6)})
    (tmp_path / "shared/animals.toml").write_text(FILE)
    return tmp_path / "shared/animals.toml"


def test_its_runs_are_compared_and_submitted_without_the_file_and_ranked_with_it(
    tmp_path, file, server
):
    runs = tmp_path / "first", tmp_path / "second"
    for run, reply in zip(runs, ("A", "No idea."), strict=True):
        server.answer = counted(reply)
        report = avdialog.run(file, "openai:m", run)
    DEFINED.clear()
    assert avdialog.report(runs[1])["signature"] == report["signature"]
    assert avdialog.compare(*runs)["summary"]["overall"]["difference"] == pytest.approx(-100 / 3)
    assert cli("report", *runs, "--html", tmp_path / "page.html").exit_code == 0
    assert [cli("submit", run, "--to", tmp_path / "results").exit_code for run in runs] == [0, 0]
    assert all("clips/" not in path.read_text() for path in (tmp_path / "results").glob("*.json"))
    DEFINED.clear()
    assert len(open_board(tmp_path / "results").skipped) == 2
    entries = open_board(tmp_path / "results", [file]).entries("animals")
    assert {str(entry.signature) for entry in entries} == {report["signature"]}
    assert sorted(round(entry.scores["overall"].value) for entry in entries) == [0, 33]


def test_a_board_ranks_it_beside_the_open_suites_or_other_data(tmp_path, file):
    def board(*data):
        DEFINED.clear()
        return open_board(tmp_path / "results", data, files=[file])

    levels = questions(tmp_path / "levels", 2)
    assert [board().has_data_of(name) for name in ("animals", "dive")] == [True, True]
    assert [board(levels).has_data_of(name) for name in ("animals", "avi")] == [True, True]
    copy = shutil.copytree(file.parent / "data", tmp_path / "copy")
    shutil.rmtree(file.parent / "data")
    assert len(board(copy / "q.jsonl").data.of("animals")) == 1


def test_a_comment_or_a_move_keeps_the_signature_and_a_key_changes_it(tmp_path, file):
    def signature(text):
        (tmp_path / "moved.toml").write_text(text.replace("data/", "shared/data/"))
        return scored(tmp_path, None, ["A"], tmp_path / "moved.toml")["signature"]

    assert signature(f"# Mine\n{FILE}") == scored(tmp_path, None, ["A"], file)["signature"]
    assert signature(FILE + 'aggregation = "categories"') != signature(FILE)


@pytest.mark.slow
def test_its_build_has_its_terms_and_its_cards_loop_gives_a_runs_result(
    tmp_path, file, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert cli("data", "build", file, "--out", "built").exit_code == 0
    card = (tmp_path / "built" / "README.md").read_text()
    assert ('license: "cc-by-4.0"' in card, "Ask \\<first\\>." in card) == (True, True)
    (tmp_path / "mine.py").write_text("def make():\n    return lambda messages: 'B'\n")
    run = avdialog.run(file, "python:mine.py:make", "run")
    looped = run_card(tmp_path / "built", lambda messages: "B")
    assert [looped[n] for n in ("signature", "summary", "details")] == [
        run[n] for n in ("signature", "summary", "details")
    ]


def test_a_table_is_built_with_its_settings_and_can_be_withheld(tmp_path, file):
    table, settings = file.parent / "data/q.jsonl", {"audio": "clips/{clip}.wav"}
    avdialog.build("qa", tmp_path / "built", source=table, settings=settings)
    assert cli("data", "withhold", tmp_path / "built", "--out", tmp_path / "blind").exit_code == 0
    blind = avdialog.run("qa", "baseline:random", tmp_path / "run", data=tmp_path / "blind")
    whole = avdialog.run("qa", "baseline:random", tmp_path / "run", data=table, settings=settings)
    assert (blind["summary"]["overall"], blind["signature"]) == (None, whole["signature"])
    with pytest.raises(avdialog.InputError, match="own prompts"):
        avdialog.build("qa", tmp_path / "other", source=table, settings={"system": "Hi"})


def test_tasks_are_averaged_in_their_groups(tmp_path):
    for name, count in (("a", 1), ("b", 3), ("c", 2)):
        write_rows(tmp_path / name / "test.jsonl", animal_rows(count))
    tasks = "".join(f'tasks.{name}.config = "{name}"\n' for name in "abc")
    summary = 'summary = { first = ["a", "b"], second = ["c"] }'
    (tmp_path / "b.toml").write_text(f'name = "b"\nsource = "."\n{tasks}{summary}')
    report = scored(tmp_path, None, {"a/0": "A", "b/0": "A", "c/0": "C"}, tmp_path / "b.toml")
    found = [report["summary"][name] for name in ("first", "second", "overall")]
    assert found == pytest.approx([200 / 3, 0, 100 / 3])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("by =", "bye ="), 'did you mean "by"'),
        (('"animals"', '"mmau"'), "installed benchmark"),
        (('by = "kind"', 'aggregation = "categories"'), "needs one task, with categories"),
        (('"kind"', '"none"\naggregation = "categories"'), "needs one task, with categories"),
        (('by = "kind"', 'summary.all = ["qx"]'), 'unknown task "qx"'),
        (('by = "kind"', 'prompt = "{questoin}"'), "unknown field"),
        (('by = "kind"', 'answer = "answers"'), 'put answer = "answer" in animals.toml'),
        (("data/q.jsonl", "data/absent.jsonl"), "no such file"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, file, change, cause):
    file.write_text(FILE.replace(*change))
    with pytest.raises(avdialog.InputError, match=re.escape(cause)):
        avdialog.run(file, "baseline:random", tmp_path / "run")


def test_list_has_the_four_first_and_the_others_under_their_questions():
    blocks = [block.splitlines() for block in cli("list").stdout.split("\n\n")]
    names = {block[0].split()[-1]: [line.split()[0] for line in block[1:]] for block in blocks}
    assert sorted(names["Benchmarks"][:4]) == ["avi", "dive", "multi", "partner"]
    assert [names[f"{name}:"] for name in ("avi", "multi", "partner", "dive")] == [
        ["daily_omni", "mmar", "mmau", "worldsense"],
        ["meld", "voicebench"],
        ["socialomni"],
        ["ovo_bench"],
    ]


def test_the_docs_give_each_recorded_benchmarks_lines():
    page = (ROOT / "docs" / "recorded.md").read_text()
    stated = re.findall(r"^\| `(\w+)` \|.* \| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    folder = ROOT / "src/avdialog/benchmarks/recorded"

    def lines(glob):
        return sum(bool(n.strip()) for p in folder.glob(glob) for n in p.read_text().splitlines())

    assert len(stated) == 8
    assert stated == [(n, str(lines(f"{n}*.toml")), str(lines(f"{n}.py"))) for n, *_ in stated]
