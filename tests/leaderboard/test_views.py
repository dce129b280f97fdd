"""The tables, ranks, overview, search and comparison that the board's page is given."""

import csv
import io
import json
import random
import re
import shutil
from dataclasses import asdict

import pytest

import avdialog
from avdialog.benchmarks.registry import benchmark_class
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.store import judged_path
from avdialog.leaderboard.submission_file import content_id
from avdialog.leaderboard.table_csv import table_csv
from avdialog.leaderboard.views import BoardViews, papers
from support.boards import edited, references, scored_run, submission, submitted
from support.cases import ROOT
from support.levels import GOLDEN

DIVE = ROOT / "tests/data/dive"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Some data, and on it a submission that gets 15 of each task's 20 items right."""
    folder = tmp_path_factory.mktemp("made")
    data = references(folder / "data")
    return data, submission(data, folder, "usual", 15)


@pytest.fixture
def board(tmp_path, made):
    return open_board(tmp_path / "results", [made[0]])


@pytest.fixture
def enter(board, made, tmp_path):
    def enter(name, right=15, rules="strict", user=None, change=lambda record: None):
        """`right` is a count, or the numbers of the items that are right."""
        right = range(right) if isinstance(right, int) else right

        def rewrite(record):
            record["name"], record["manifest"]["settings"]["rules"] = name, rules
            for reply in record["replies"]:
                reply["output"]["text"] = (
                    "yes" if int(reply["key"].split("/")[1]) in right else "no"
                )
            change(record)

        return board.submit(edited(made[1], rewrite, tmp_path / "sent.json"), user)

    return enter


def as_baseline(record):
    record["manifest"]["model"]["settings"]["model"] = "baseline:random"


def text_of(view):
    return json.dumps(asdict(view), ensure_ascii=False)


def test_a_table_explains_its_data_columns_conditions_and_fallback(board, enter):
    enter("m")
    table = BoardViews(board).table("avi")
    column = next(column for column in table.columns if column.name == "AVH")
    assert (column.heading, column.items) == ("Audio-referenced Visual Hallucination (AVH)", 20)
    assert (column.description.endswith("."), "higher is better" in column.scale) == (True, True)
    assert "40 items in 2 tasks" in table.data.text
    assert "no complete entry has a score in Overall: it needs" in table.by_reason
    words = " ".join(f"{each.label} {each.text}" for each in table.conditions)
    assert ("Scoring rules strict" in words, "#" in words) == (True, False)


def test_a_chance_level_on_private_labels_has_no_decimals(board, enter):
    enter("m")
    for column in BoardViews(board).table("avi").columns:
        assert (column.chance % 1, 40 < column.chance < 60) == (0, True)
        assert column.chance_text.startswith(f"≈{column.chance:.0f}: ")


def test_a_scorers_error_on_a_guess_reaches_no_visitor(board, enter, monkeypatch):
    def fail(*args):
        raise avdialog.InputError('the scorer failed (KeyError: "SECRET").')

    enter("m")
    monkeypatch.setattr(benchmark_class("avi"), "chance_levels", fail)
    table = BoardViews(board).table("avi")
    assert table.columns[0].chance_text == "none, as the guesses could not be scored."
    assert "SECRET" not in text_of(table)


def test_the_main_table_is_not_that_of_the_baselines(board, enter):
    for name in "abc":
        enter(name, 10, change=as_baseline)
    leader = enter("leader", 20, "official")
    views = BoardViews(board)
    main, other = views.tables("avi")
    assert [row.name for row in views.table("avi").rows] == ["leader"]
    assert (other.title, other.entries) == ("Scoring rules: strict, which are avdialog's own", 3)
    assert "In the main table: official" in views.table("avi", other.id).differences[0]
    assert views.find(leader.id).table == main
    assert "no longer on the board" in views.table("avi", "gone").status


def test_search_comparison_and_overview_reach_other_tables(board, enter):
    ids = [enter("Big one", 20).id, enter("third", 9).id, enter("big two", 1, "official").id]
    views = BoardViews(board)
    assert [(hit.row.name, hit.table.id == "main") for hit in views.search("BIG")] == [
        ("Big one", True),
        ("big two", False),
    ]
    across, within = views.compare(ids[0], ids[2]), views.compare(ids[0], ids[1])
    assert across.differences[0].startswith("Scoring rules. First: strict")
    assert "does not show that one model is better" in across.caution
    assert {(s.better, s.verdict) for s in across.scores if s.name == "AVH"} == {
        (None, "The first scores better, but under other conditions.")
    }
    assert (within.caution, {score.better for score in within.scores}) == ("", {"first"})
    cells = {row.label: row.cells["avi"] for row in views.overview().rows}
    assert (cells["Big one"].value, cells["big two"].value) == (100, None)
    assert "only under other conditions (Scoring rules: official" in cells["big two"].note
    with pytest.raises(avdialog.InputError, match="same entry twice"):
        views.compare(ids[0], ids[0])


def test_ranks_name_no_winner_that_the_comparison_does_not(board, enter):
    rng = random.Random(0)
    # The first two err on different items, where pairing helps least.
    rights = [range(17), range(14, 20), range(20), (), *(rng.sample(range(20), n) for n in (3, 15))]
    for number, right in enumerate(rights):
        enter(str(number), right)
    views, winners = BoardViews(board), 0
    rows = views.table("avi", by="AVH").rows
    for upper, lower in ((a, b) for a in rows for b in rows):
        if int(upper.rank_text.split("–")[-1]) < lower.rank:
            scores = {score.name: score for score in views.compare(upper.id, lower.id).scores}
            assert scores["AVH"].better == "first"
            winners += 1
    assert winners >= 3


def test_too_few_items_give_no_winner(tmp_path):
    data = references(tmp_path / "data", 4)
    for right in (0, 4):
        submitted(scored_run(data, tmp_path / str(right), right, items=4), tmp_path / "results")
    views = BoardViews(open_board(tmp_path / "results", [data]))
    table = views.table("avi")
    assert [row.rank_text for row in table.rows] == ["1–2", "1–2"]
    assert "too few to tell entries apart" in table.by_reason
    assert "too few" in views.compare(*(row.id for row in table.rows)).scores[0].verdict


def test_a_partial_entry_is_listed_once_and_says_what_it_lacks(board, enter):
    enter("strict"), enter("official", rules="official")
    enter("part", change=lambda record: record["replies"].pop())
    enter("shy", change=lambda record: record["replies"][0].update(status="refused"))
    views = BoardViews(board)
    (hit,), (shy,) = views.search("part"), views.search("shy")
    assert (hit.row.rank, hit.row.missing_replies, hit.row.replies) == (None, 1, 40)
    assert hit.row.why_unranked.startswith("It is partial: it lacks some replies to Audio")
    assert hit.row.cells["ASQA"].note == "The entry lacks 1 of the task's 20 replies."
    assert (shy.row.rank, shy.row.missing_replies) == (1, 1)
    assert "partial" in views.table("avi").legend


def test_rows_of_one_name_are_told_apart(board, enter):
    (
        enter("m", 1, user="ann"),
        enter("m", 2, user="bob"),
        enter("M\u200d ", 3, user="bob"),
        enter("n"),
    )
    labels = [row.label for row in BoardViews(board).table("avi").rows]
    assert {"n", "m (by ann)"} < set(labels)
    assert (
        sum(bool(re.fullmatch(r"(m|M\u200d) +\(by bob\) \(entry \w{6}\)", x)) for x in labels) == 2
    )


def test_private_and_public_data_have_a_table_each(tmp_path, made):
    suite = "avi_open:seed=3,size=2"
    options = {"data": suite, "tasks": "AVH"}
    avdialog.run("avi", "baseline:random", tmp_path / "open", **options)
    board = open_board(tmp_path / "results", [made[0], suite])
    ids = [board.submit(f).id for f in (made[1], submitted(tmp_path / "open", tmp_path / "made"))]
    views = BoardViews(board)
    private, public = (views.table("avi", choice.id).data for choice in views.tables("avi"))
    assert (private.private, "public" in private.text, private.build_command) == (True, False, "")
    assert ("private" in public.text, "size 2 and seed 3" in public.text) == (False, True)
    compared = views.compare(*ids)
    assert "different items" in compared.caution
    assert {score.difference for score in compared.scores} == {None}
    assert str(made[0].parent) not in text_of(views.table("avi")) + text_of(compared)


def test_other_data_is_refused_with_what_to_run(tmp_path):
    options = {"data": "avi_open:size=2", "tasks": "AVH"}
    avdialog.run("avi", "baseline:random", tmp_path / "run", **options)
    file = submitted(tmp_path / "run", tmp_path / "made")
    causes = {"seed=7,size=2": "so the seed differs", "size=4": "It has 2 of them, and the board 4"}
    for name, cause in causes.items():
        with pytest.raises(avdialog.InputError, match=cause) as refused:
            open_board(tmp_path / "results", [f"avi_open:{name}"]).submit(file)
        assert refused.value.fix == f"run with --data avi_open@2:{name}."


def test_an_earlier_suite_says_that_it_cannot_be_built_again(tmp_path):
    table = BoardViews(open_board(tmp_path / "results", ["dive_open@1"])).table("dive")
    assert ("with seed" in table.data.text, table.data.build_command) == (True, "")
    assert "no longer generated" in " ".join(table.command_notes)


def test_a_board_invites_only_what_it_takes_and_asks_for_no_upgrade(board, enter):
    views = BoardViews(board)
    assert [each.name for each in views.benchmarks()] == ["avi"]
    assert (views.table("avi").rows, views.overview().rows) == ([], [])
    with pytest.raises(avdialog.InputError, match="benchmark"):
        views.table("dive")
    with pytest.raises(avdialog.InputError) as refused:
        enter("m", change=lambda record: record.update(format=9))
    assert refused.value.fix.startswith("run and submit with avdialog ")


def test_a_deleted_file_can_be_sent_again(board, enter, tmp_path):
    views, entry = BoardViews(board), enter("m")
    next((tmp_path / "results").iterdir()).unlink()
    assert enter("m") == entry
    assert len(views.table("avi").rows) == 1


@pytest.mark.parametrize(
    "damage", ["{", '{"format": 1, "assessors": {}, "verdicts": {"nobody": []}}']
)
def test_damaged_verdicts_do_not_hide_their_entry(tmp_path, made, damage):
    (tmp_path / "results" / "judged").mkdir(parents=True)
    for name in "ab":
        shutil.copy(made[1], tmp_path / "results" / f"{name}.json")
    (tmp_path / "results" / judged_path(content_id(made[1]))).write_text(damage)
    for _ in range(2):  # the second time from the cache
        board = open_board(tmp_path / "results", [made[0]])
        (why,), views = board.skipped, BoardViews(board)
        rows = views.table("avi").rows
        assert ("is damaged" in why, "cannot be read" in rows[0].notes[-1]) == (True, True)
        assert views.compare(rows[0].id, rows[1].id).scores[0].difference == 0


def test_dives_baselines_share_a_table_with_false_alarms_and_percentiles(tmp_path):
    data = "dive_open:size=1"
    for name in ("silent", "endless", "rhythm", "random"):
        avdialog.run("dive", f"baseline:{name}", tmp_path / name, data=data)
        submitted(tmp_path / name, tmp_path / "results", name)
    views = BoardViews(open_board(tmp_path / "results", [data]))
    table = views.table("dive")
    assert (len(views.tables("dive")), [row.rank for row in table.rows]) == (1, [1] * 4)
    rows = {row.name: row for row in table.rows}
    summary = avdialog.report(tmp_path / "rhythm")["summary"]
    records = {
        r["name"]: r for r in csv.DictReader(io.StringIO(table_csv(table).decode("utf-8-sig")))
    }
    compared = {s.name: s for s in views.compare(rows["random"].id, rows["rhythm"].id).scores}
    for name in ("false_alarms", "latency_median", "latency_p95"):
        shown = rows["rhythm"].cells[name].value, float(records["rhythm"][name])
        assert (*shown, compared[name].second) == (summary[name],) * 3
    assert rows["silent"].cells["latency_p95"].note
    assert (records["silent"]["latency"], "latency:" in records["silent"]["why_missing"]) == (
        "",
        True,
    )
    assert table.columns[0].chance is not None
    timed = next(column for column in table.columns if column.name == "latency_p95")
    assert timed.chance_text.startswith("none is worked out")


def test_a_latency_counts_only_the_items_that_have_one(tmp_path):
    avdialog.build("turn_taking_open", data := tmp_path / "data", size=1, voice="espeak")
    avdialog.run("turn_taking", "baseline:yielding", tmp_path / "run", data=data)
    submitted(tmp_path / "run", tmp_path / "results")
    table = BoardViews(open_board(tmp_path / "results", [data])).table("turn_taking")
    items = {column.name: column.items for column in table.columns}
    assert (items["yield_latency_median"], items["overall"]) == (1, 5)


def test_every_missing_score_and_mark_is_explained(tmp_path):
    data, replies = GOLDEN / "levels", GOLDEN / "predictions"
    avdialog.score("avi", data, replies / "clean", out=tmp_path / "whole")
    avdialog.score("avi", data, replies / "perfect", out=tmp_path / "part", tasks="AMIC,AVM")
    for run in ("whole", "part"):
        submitted(tmp_path / run, tmp_path / "results", f"={run}")
    table = BoardViews(open_board(tmp_path / "results", [data])).table("avi")
    assert (table.by, [row.rank for row in table.rows]) == ("perception", [1, None])
    assert all(cell.note for row in table.rows for cell in row.cells.values() if cell.value is None)
    assert table.rows[1].cells["perception"].note == "The entry is partial."
    assert "≈" in table.legend
    assert "'=whole" in table_csv(table).decode()


def test_a_papers_figures_come_with_their_credit():
    published = papers(benchmark_class("avi"))
    assert (bool(published["credit"]), bool(published["tables"][0]["rows"])) == (True, True)
