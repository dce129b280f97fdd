"""The mark on judged scores whose verdicts contradict the items' checks."""

import csv
import json
import random

import pytest

import avdialog
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.views import BoardViews
from avdialog.scoring.contradictions import CheckedReply, CheckedVerdicts, contradiction
from support.boards import submitted
from support.commands import cli, model_file
from support.graded import RIGHT, graded_run, grading
from support.server import text_of
from support.timelines import write_rows
from support.turns_on_film import turn_row


def finding(count, judge, accuracy=0.5, seed=0, group=str, **kind):
    rng = random.Random(seed)
    passed = (rng.random() < accuracy for _ in range(count))
    replies = [CheckedReply(group(n), each, judge(each, rng)) for n, each in enumerate(passed)]
    return contradiction(CheckedVerdicts("", "", replies, [], **{"rated": True} | kind))


@pytest.mark.parametrize(
    ("judge", "accuracy", "words"),
    [
        (lambda *_: 100, 0.5, "that fail them were rated above 3"),
        (lambda *_: 100, 0, "100 of the 100 replies that fail"),
        (lambda *_: 0, 1, "100 of the 100 replies that pass them were rated below 3"),
        (lambda *_: 50, 0.5, "average 3.0 of 5"),
        (lambda passed, _: 100 * (not passed), 0.5, "that fail"),
        (lambda _, rng: rng.randrange(0, 101, 25), 0.5, "replies"),
    ],
)
def test_judges_that_ignore_or_invert_the_checks_are_found(judge, accuracy, words):
    assert words in finding(100, judge, accuracy)


@pytest.mark.parametrize("count", [1, 4, 8, 20, 60, 400])
@pytest.mark.parametrize("accuracy", [0, 0.5, 0.95])
def test_a_sound_judge_with_some_noise_is_not(count, accuracy):
    def judge(passed, rng):
        return rng.choice((75, 100) if passed != (rng.random() < 0.15) else (0, 25, 50))

    assert not any(finding(count, judge, accuracy, seed) for seed in range(5))


def test_few_groups_rare_failures_and_loose_checks_show_nothing():
    assert finding(100, lambda *_: 100, group=lambda n: str(n % 4)) is None
    assert finding(400, lambda *_: 100, accuracy=0.96) is None
    assert finding(100, lambda passed, _: 75 + 25 * passed, loose=True) is None
    assert finding(100, lambda *_: 75, loose=True)


MARKED = {
    "partner": ("iq", "text_overall", "next_turn.recognition"),
    "dive": ("overall", "quality", "CQI", "CQI.quality"),
    "qa": ("overall", "qa"),
}


@pytest.mark.parametrize("benchmark", MARKED)
def test_the_report_marks_only_what_rests_on_such_a_judge(benchmark, tmp_path, server):
    server.answer = grading(lambda said: said == RIGHT)
    assert graded_run(benchmark, tmp_path / "sound", 24)["contradicted"] == {}
    server.answer, run = grading(lambda said: said != RIGHT), tmp_path / "run"
    report = graded_run(benchmark, run, 24, "openai:contrary")
    marked = report["contradicted"]
    assert marked.keys() >= set(MARKED[benchmark])
    assert marked.keys().isdisjoint(["accuracy", "linguistic_eq", "decision", "next_turn"])
    assert "12 of the 12 replies" in marked[MARKED[benchmark][0]][0]

    page, table = tmp_path / "page.html", tmp_path / "scores.csv"
    shown = cli("report", run, "--html", page, "--table", table).stdout
    cli("report", run, "--table", table.with_suffix(".md"))
    assert " ! " in shown
    assert 'class="contradicted"' in page.read_text()
    for text in (shown, page.read_text(), table.with_suffix(".md").read_text()):
        assert "Do not rely on the scores marked" in text
    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert {row["name"] for row in rows if row["contradicted"]} == marked.keys()
    assert "Second run: The judge's" in cli("compare", tmp_path / "sound", run).stdout


def test_eq_is_marked_where_the_judge_is_deaf_to_the_feeling(tmp_path, server):
    warm, cold = "I'm so sorry. It is red.", "Hooray, great news! It is red."
    checks = {"accept": ["red"], "reject": ["blue"], "feeling": "sadness"}
    rows = (turn_row(n, checks=checks, reference={"text": warm}) for n in range(24))
    data = write_rows(tmp_path / "data" / "items.jsonl", *rows).parent
    (data / "talk.mp4").write_bytes(b"never opened")
    said = ({"id": f"t{n}", "reply": (warm, cold)[n % 2]} for n in range(24))
    replies = write_rows(tmp_path / "replies.jsonl", *said)

    def marked(name, eq_of_cold):
        def answer(body):
            eq = eq_of_cold if cold in text_of(body) else 5
            return json.dumps({"recognition": 5, "persona": eq, "cohesion": eq})

        server.answer = answer
        judge = model_file(tmp_path / "judge.toml", f"openai:{name}", takes=[])
        options = {"judge": judge, "out": tmp_path / name, "settings": {"human": False}}
        return avdialog.score("partner", data, replies, **options)["contradicted"].keys()

    assert not marked("sound", 2)
    assert {"linguistic_eq", "iq"} & marked("deaf", 5) == {"linguistic_eq"}


def test_the_board_marks_it_and_gives_no_count(tmp_path, server):
    for name, is_right in (("fair", lambda said: said == RIGHT), ("kind", lambda _: True)):
        server.answer = grading(is_right)
        graded_run("dive", tmp_path / name, 24, f"openai:{name}")
        submitted(tmp_path / name, tmp_path / "results", name)
    board = open_board(tmp_path / "results", [tmp_path / "data"])
    entries = {entry.name: entry for entry in board.entries("dive")}
    assert entries["fair"].contradicted == []
    assert set(entries["kind"].contradicted) == {"overall", "quality", "CQI"}
    table = BoardViews(board).table("dive")
    marked = {row.name: {n for n, c in row.cells.items() if "!" in c.marks} for row in table.rows}
    assert marked == {"fair": set(), "kind": {"overall", "quality", "CQI"}}
    assert "contradict" in table.legend["!"]
    assert "12 of" not in repr(table)
