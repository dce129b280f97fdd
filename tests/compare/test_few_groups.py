"""Intervals on few groups, and runs of which only one has speech."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.benchmarks.avi.scoring.scores import aggregates
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.benchmarks.partner.scoring.diagnostics import score_figures
from avdialog.benchmarks.partner.scoring.scores import GROUPS, ItemScores, statistics_of
from avdialog.leaderboard.board import open_board
from avdialog.scoring.differences import PairedRuns
from avdialog.scoring.figures import (
    Observation,
    bootstrap_mean,
    paired_difference,
    unpaired_difference,
)
from avdialog.scoring.statistics import (
    Statistics,
    bootstrap_scores,
    confidence_interval,
    unseen_share,
)
from support.boards import submitted
from support.commands import cli
from support.dialogues import Cast, dialogue, spoken, verdict, write_items
from support.turns_on_film import film, turn_row


def task(marks):
    statistics = Statistics(lambda sums: {"score": sums["mark"] / sums["n"]})
    for number, mark in enumerate(marks):
        statistics.add(str(number), {"mark": mark}, str(number))
    return statistics


def samples(marks):
    return [Observation(str(number), mark) for number, mark in enumerate(marks)]


def difference(tasks, figure):
    pairing = PairedRuns({name: (task(one), task(other)) for name, (one, other) in tasks.items()})
    sides = ({name: both[side] for name, both in pairing.scores.items()} for side in (0, 1))
    return pairing.difference(*map(figure, sides)).interval(95)


def overall(scores):
    return np.mean(list(scores.values()), axis=0)


def rated(rows):
    """Replies with these ratings: an IQ tag's number and its points."""
    every = []
    for number, (tag, iq) in enumerate(rows):
        each = SimpleNamespace(group=str(number), key=str(number))
        eq = dict.fromkeys((*GROUPS["linguistic_eq"], *GROUPS["prosodic_eq"]), 40.0)
        every.append(ItemScores(each, {GROUPS["iq"][tag]: iq, **eq}))
    return every


def partner(rows):
    return score_figures(rated(rows))


@pytest.mark.parametrize("groups", [2, 3, 4, 8, 40])
def test_groups_that_nearly_agree_are_hardly_surer_than_those_that_do(groups):
    same, near = (bootstrap_mean(samples([30] * (groups - 1) + [last])) for last in (30, 30.5))
    assert near.high - near.low > 0.9 * (same.high - same.low)
    assert same.high == pytest.approx(30 + 70 * unseen_share(groups), abs=0.1)


@pytest.mark.parametrize("groups", [3, 20])
def test_a_total_is_about_as_unsure_as_the_parts_that_it_is_made_of(groups):
    found = partner([(0, 40 + (number == 0)) for number in range(groups)])
    total, part = (found[name].high - found[name].low for name in ("overall", "prosodic_eq"))
    assert total > 0.9 * part


def test_a_part_is_as_unsure_as_the_few_groups_that_have_it():
    found = partner([(number > 0, 60) for number in range(30)])
    alone = min(found.values(), key=lambda figure: figure.groups)
    assert (alone.groups, round(alone.low), round(alone.high)) == (1, 22, 98)


@pytest.mark.parametrize("tags", [[0, 1, 2] * 2, [0, 1] * 20 + [2]])
def test_a_total_allows_for_a_part_that_few_groups_have(tags):
    random, held = np.random.default_rng(0), []
    for _ in range(40):
        runs = [rated((tag, 20.0 * random.integers(1, 6)) for tag in tags) for _ in "ab"]
        own, pairing = (
            score_figures(runs[0])["iq"],
            PairedRuns({"t": tuple(map(statistics_of, runs))}),
        )
        low, high = pairing.difference(*pairing.scores["t.iq"]).interval(95)
        assert 20 <= own.low <= own.value <= own.high <= 100
        held.append((own.low <= 60 <= own.high, low <= 0 <= high))
    assert np.mean(held, axis=0).min() >= 0.95


@pytest.mark.parametrize("gaps", [[1, 1.1, 1.2], [0] * 29 + [1]])
def test_a_difference_in_few_groups_allows_for_those_unseen(gaps):
    first, second = [50] * len(gaps), [50 + gap for gap in gaps]
    figure = paired_difference(samples(second), samples(first))
    assert difference({"task": (first, second)}, overall) == pytest.approx(
        (figure.low, figure.high), abs=0.01
    )
    assert figure.high - figure.low == pytest.approx(200 * unseen_share(len(gaps)))


def test_small_tasks_that_agree_are_no_surer_than_one_task_of_all_their_groups():
    apart = difference({name: ([50, 50], [50, 50]) for name in "abcdef"}, overall)
    assert apart == pytest.approx(difference({"a": ([50] * 12, [50] * 12)}, overall), abs=0.01)


def test_a_task_of_one_group_leaves_its_aggregate_unsure():
    many = ([0, 100] * 100, [100, 100, 0, 0] * 50)
    low, high = difference({"one": ([0], [100]), "many": many}, overall)
    assert low < 0 < 50 < high


def test_two_unpaired_groups_do_not_cancel_each_others_doubt():
    gap = unpaired_difference(samples([50]), samples([50]))
    assert gap.low < -60 < 60 < gap.high


MARKS = st.lists(st.sampled_from([0, 0, 100, 100, 37.5]), min_size=6, max_size=6)


@given(st.lists(MARKS, min_size=len(TASKS), max_size=len(TASKS)), st.integers(1, 3))
def test_levels_and_their_differences_stay_within_what_is_possible(marks, groups):
    tasks = {name: (m[:groups], m[3:][:groups]) for name, m in zip(TASKS, marks, strict=True)}
    scores = {name: bootstrap_scores(task(one), name)["score"] for name, (one, _) in tasks.items()}
    for values in aggregates(scores, dominant=True).values():
        assert 0 <= confidence_interval(values)[0] <= confidence_interval(values)[1] <= 100 + 1e-9
    low, high = difference(tasks, lambda scores: aggregates(scores, dominant=False)["L3"])
    assert -100 <= low <= high <= 100


def test_a_level_cannot_rise_by_more_than_100():
    tasks = {name: ([0, 0], [100, 100 * (n % 5 > 0)]) for n, name in enumerate(TASKS)}
    low, high = difference(tasks, lambda scores: aggregates(scores, dominant=False)["L3"])
    assert low < high <= 100


@pytest.fixture
def cast(server, tmp_path):
    return Cast(server, tmp_path)


@pytest.fixture
def talk(cast, tmp_path):
    data = write_items(tmp_path / "data", [dialogue(n, 1) for n in range(3)])

    def run(name, model, **more):
        options = {"data": data, "judge": "openai:judge", "settings": cast.settings, **more}
        return avdialog.run("multi", model, tmp_path / name, **options)

    return run


def test_a_score_has_one_interval_wherever_it_is_shown(talk, cast, tmp_path):
    report = talk("run", cast.speaker)
    cli("report", tmp_path / "run", "--table", tmp_path / "table.csv")
    rows = {row["name"]: row for row in csv.DictReader((tmp_path / "table.csv").open())}
    board = open_board(tmp_path / "results", [tmp_path / "data"])
    entry = board.submit(submitted(tmp_path / "run", tmp_path / "made"))
    (table,) = (d for d in report["details"].values() if d["title"] == "Dialogue by language")
    for name, column in (("dialogue", "mean"), ("dialogue.acoustic", "acoustic")):
        shown = table["rows"]["all"][column]
        ends = pytest.approx((shown["low"], shown["high"]))
        assert (float(rows[name]["low"]), float(rows[name]["high"])) == ends
        assert (entry.scores[name].low, entry.scores[name].high) == ends


def test_a_speaking_and_a_written_run_are_compared_in_what_both_have(talk, cast, tmp_path):
    cast.judge = lambda body: verdict(body, 2 if "Go on" in str(body) else 4)
    talk("spoken", cast.speaker)
    cast.model = lambda body: "Go on."
    talk("written", "openai:model")
    board, runs = open_board(tmp_path / "results", [tmp_path / "data"]), ["spoken", "written"]
    ids = [board.submit(submitted(tmp_path / run, tmp_path / "made", run)).id for run in runs]
    for step in (1, -1):
        folders = [tmp_path / run for run in runs[::step]]
        assert cli("compare", *folders).exit_code == 0
        for compared in (avdialog.compare(*folders), board.compare(*ids[::step])):
            row = compared["tasks"]["dialogue"]
            assert (list(row["parts"]), row["difference"]) == (["text"], None)
            assert row["parts"]["text"]["difference"] == pytest.approx(-40 * step)


@pytest.mark.slow
def test_a_speaking_and_a_written_partner_run_are_compared(cast, tmp_path):
    film(tmp_path / "data" / "talk.mp4", 3)
    data = write_items(tmp_path / "data", [turn_row(n) for n in range(2)])
    cast.model = lambda body: spoken("It is red.")
    avdialog.run("partner", cast.speaker, tmp_path / "a", data=data, judge="openai:judge")
    cast.model = lambda body: "It is blue."
    avdialog.run("partner", "openai:model", tmp_path / "b", data=data, judge="openai:judge")
    board = open_board(tmp_path / "results", [data])
    ids = [board.submit(submitted(tmp_path / run, tmp_path / "made", run)).id for run in "ab"]
    for compared in (avdialog.compare(tmp_path / "a", tmp_path / "b"), board.compare(*ids)):
        found = {name: row["difference"] for name, row in compared["summary"].items()}
        assert (found["accuracy"], found["text_overall"], found.get("overall")) == (-100, 0, None)
