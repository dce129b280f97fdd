"""`compare --margin`: the verdict, its exit status, and what keeps a run from shipping."""

import json
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import avdialog
from avdialog.reports.report import make_report
from avdialog.scoring.differences import PairedRuns
from avdialog.scoring.margin import MarginTest
from avdialog.scoring.sample_size import SampleSize
from avdialog.scoring.statistics import Statistics
from support.commands import cli
from support.levels import questions
from support.rated import judge_by, make_run
from support.server import number_of

STATUS = {"ship": 0, "hold": 3, "cannot_tell": 4}


def margin_test(first, second, margin=2):
    runs = [Statistics(lambda sums: {"score": sums["mark"] / sums["n"]}) for _ in "ab"]
    for run, marks in zip(runs, (first, second), strict=True):
        for number, mark in enumerate(marks):
            run.add(str(number), {"mark": mark})
    pairing = PairedRuns({"task": tuple(runs)})
    return MarginTest.of(pairing.difference(*pairing.scores["task"]), 95, margin, True)


def decided(first, second, margin, **more):
    return avdialog.compare(first, second, margin=margin, **more)["decision"]


@pytest.mark.parametrize(
    ("second", "margin", "verdict"),
    [
        ("1" * 30 + "0" * 30, 7, "ship"),
        ("1" * 30 + "0" * 30, 2, "cannot_tell"),
        ("1" * 30 + "0" * 30, 0, "cannot_tell"),
        ("1" * 50 + "0" * 10, 0, "ship"),
        ("1" * 10 + "0" * 50, 2, "hold"),
        ("1" * 10 + "0" * 50, 30, "cannot_tell"),
        ("1" * 10 + "0" * 50, 60, "ship"),
    ],
)
def test_the_verdict_is_that_of_the_printed_intervals(marked, tmp_path, second, margin, verdict):
    marked("a", AVM="1" * 30 + "0" * 30)
    marked("b", AVM=second)
    command = "compare", tmp_path / "a", tmp_path / "b", "--margin", margin
    done, text = cli(*command, "--json"), cli(*command)
    compared = json.loads(done.stdout, parse_constant=pytest.fail)
    row, decision = compared["tasks"]["AVM"], compared["decision"]
    assert (decision["verdict"], done.exit_code) == (verdict, STATUS[verdict])
    assert (row["low"] > -margin, row["high"] < -margin) == (verdict == "ship", verdict == "hold")
    assert (decision["needed"] is not None) == (verdict == "cannot_tell")
    heading = verdict.upper().replace("_", " ")
    assert (text.exit_code, f"\n{heading}" in text.stdout) == (done.exit_code, True)
    assert done.stderr.startswith(heading)


def test_every_task_must_pass_and_one_may_hold(marked):
    first = marked("a", AVM="1" * 80, AVH="1" * 10)
    agreeing = decided(first, marked("b", AVM="1" * 80, AVH="1" * 10), 10)
    assert [score["verdict"] for score in agreeing["scores"].values()] == ["ship", "cannot_tell"]
    assert agreeing["verdict"] == "cannot_tell"
    assert decided(first, marked("c", AVM="10" * 40, AVH="1" * 10), 10)["verdict"] == "hold"


@pytest.mark.parametrize("losses", [0, 1, 2, 4])
def test_a_few_losses_have_at_least_the_exact_binomial_bound(losses):
    test = margin_test([100] * 300, [0] * losses + [100] * (300 - losses))
    exact = 100 * stats.beta.ppf(0.975, losses + 1, 300 - losses)
    assert 0.99 * exact < -test.low < 1.05 * exact


def test_ratings_that_hardly_differ_on_fifty_items_neither_ship_nor_hold():
    first = [70 + number % 7 for number in range(50)]
    close = [mark + number % 3 - 1 for number, mark in enumerate(first)]
    assert margin_test(first, close).difference.interval(95)[0] > -1
    assert margin_test(first, close).verdict == "cannot_tell"
    assert margin_test(first, [mark - 3 for mark in close]).verdict == "cannot_tell"
    assert margin_test(first * 5, close * 5).verdict == "ship"


MARK = st.sampled_from([0, 100, 100, 37.5])


@settings(max_examples=25)
@given(st.lists(st.tuples(MARK, MARK), min_size=1, max_size=12), st.sampled_from([0, 2, 50, 1e9]))
def test_any_pilot_has_a_sound_interval_and_asks_for_more_than_it_has(pairs, margin):
    first, second = zip(*pairs, strict=True)
    test, back = margin_test(first, second, margin), margin_test(second, first, margin)
    low, high = test.difference.interval(95)
    assert -100 <= test.low <= low <= high <= test.high <= 100
    assert (test.low, test.high) == pytest.approx((-back.high, -back.low))
    if test.verdict == "cannot_tell":
        limit = SampleSize([test], 95, {"task": len(pairs)}).if_equal()
        assert limit > len(pairs) if margin else limit is None


@pytest.mark.parametrize("margin", [-1, "nan", "inf", "two"])
def test_a_bad_margin_is_refused_before_any_run_is_read(tmp_path, margin):
    done = cli("compare", tmp_path / "a", tmp_path / "b", "--margin", margin, "--json")
    assert (done.exit_code, done.stdout, "margin" in done.stderr) == (2, "", True)
    with pytest.raises(avdialog.InputError, match="--margin cannot be"):
        avdialog.compare(tmp_path / "a", tmp_path / "b", margin=margin)


@pytest.mark.parametrize(
    ("margin", "drop", "status"), [(50, 5, 3), (50, 10, 0), (2, 10, 4), (2, 5, 3)]
)
def test_with_max_drop_both_must_pass(marked, tmp_path, margin, drop, status):
    marked("a", AVM="1" * 20)
    marked("b", AVM="1" * 18 + "00")
    done = cli("compare", tmp_path / "a", tmp_path / "b", "--margin", margin, "--max-drop", drop)
    assert done.exit_code == status


def test_what_the_second_run_leaves_out_keeps_it_from_shipping_but_not_from_being_held(marked):
    first, fewer = marked("a", AVM="1" * 20, AVH="1" * 20), marked("b", AVM="1" * 20)
    decision = decided(first, fewer, 50)
    assert (decision["verdict"], decision["needed"]) == ("cannot_tell", None)
    assert decision["obstacles"] == ["AVH is not compared: the second run lacks it."]
    assert decided(first, marked("c", AVM="0" * 20), 50)["verdict"] == "hold"
    other_data = marked("d", AVM="1" * 20, AVH="1" * 21)
    assert "labels differ" in decided(first, other_data, 50)["obstacles"][0]
    more = decided(fewer, first, 50)
    assert (more["verdict"], more["unchecked"]) == ("ship", {"AVH": "the first run lacks it"})


@pytest.mark.parametrize("marks", ["1" * 20, "0" * 20])
def test_runs_that_are_scored_unlike_decide_nothing(marked, marks):
    decision = decided(marked("a", AVM="1" * 20), marked("b", rules="official", AVM=marks), 50)
    assert (decision["verdict"], decision["needed"]) == ("cannot_tell", None)
    assert "not scored alike (rules)" in decision["obstacles"][0]


def test_a_score_that_its_checks_contradict_decides_nothing(marked):
    first = marked("a", AVM="1" * 20)
    for name, marks in (("b", "1" * 20), ("c", "0" * 20)):
        result = replace(marked(name, AVM=marks).result, contradicted={"AVM": ["So."]})
        decision = decided(first, make_report(result), 50)
        assert (decision["verdict"], decision["needed"]) == ("cannot_tell", None)


def test_failed_items_never_help_a_run_to_ship(tmp_path, server):
    data = questions(tmp_path / "levels", 12)
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    avdialog.run("avi", "openai:m", whole, data=data)
    server.answer = lambda body: "yes" if number_of(body) else web.Response(status=400)
    avdialog.run("avi", "openai:m", broken, data=data)
    for runs in ((whole, broken), (broken, whole)):
        done = cli("compare", *runs, "--margin", 90, "--json")
        assert (done.exit_code, json.loads(done.stdout)["decision"]["verdict"]) == (
            1,
            "cannot_tell",
        )
    assert decided(whole, broken, 90, failed_as_wrong=True)["verdict"] == "ship"
    assert decided(broken, broken, 90, failed_as_wrong=True)["verdict"] == "ship"
    lowered = decided(broken, whole, 90, failed_as_wrong=True)
    assert (lowered["verdict"], "favours" in lowered["obstacles"][0]) == ("cannot_tell", True)


def test_less_may_be_better_and_seconds_are_not_points(streamed):
    prompt, mute = streamed("prompt", [1.0] * 30), streamed("mute", [None] * 25 + [1.0] * 5)
    assert decided(prompt, mute, 20)["scores"]["missed"]["verdict"] == "hold"
    improved = decided(mute, prompt, 20)["scores"]["missed"]
    assert (improved["verdict"], improved["threshold"], improved["high"] < -20) == (
        "ship",
        20,
        True,
    )
    slow = avdialog.compare(prompt, streamed("slow", [3 + n / 50 for n in range(30)]), margin=30)
    assert (slow["decision"]["verdict"], "latency" in slow["decision"]["scores"]) == ("ship", False)
    assert "Not checked: latency (its scale has no bound, and the second run is worse)" in str(slow)


def test_a_point_is_a_hundredth_of_another_scale_and_a_part_has_its_tasks_direction(tmp_path):
    class Rated(avdialog.Task):
        def score(self, response):
            return {"score": 1, "stars": int(response.text)}

    class Stars(avdialog.Benchmark):
        name = "margin_stars"
        tasks = tuple(
            Rated(task, metrics=[avdialog.Metric("stars", low=1, high=5, higher_is_better=more)])
            for task, more in (("more", True), ("less", False))
        )

        def question(self, row):
            return avdialog.Question("How many?", answer="5")

    rows = [{"id": f"{task}{n}", "task": task} for task in Stars.task_names for n in range(40)]
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    reports = []
    for stars in "52":
        said = tmp_path / f"said{stars}.jsonl"
        said.write_text("\n".join(json.dumps({**row, "reply": stars}) for row in rows))
        reports.append(avdialog.score("margin_stars", tmp_path, said))
    compared = avdialog.compare(*reports, margin=10)
    more, less = (compared["decision"]["scores"][f"{task}.stars"] for task in Stars.task_names)
    assert (more["verdict"], more["threshold"]) == ("hold", pytest.approx(-0.4))
    assert (less["verdict"], less["threshold"]) == ("ship", pytest.approx(0.4))
    assert compared["tasks"]["less"]["parts"]["stars"]["better"] == "second"
    assert compared["flipped"]["less"]["worse"] == []


def test_with_no_score_to_compare_nothing_ships(tmp_path, server):
    server.answer = judge_by(lambda *_: 4)
    first, second = (make_run(tmp_path / name, [["Good."]] * 2) for name in "ab")
    decision = decided(first, second, 99)
    assert (decision["verdict"], list(decision["unchecked"])) == ("cannot_tell", ["dialogue"])
