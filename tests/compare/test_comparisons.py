"""Pairing two runs, on each benchmark."""

import copy
import json
import random

import pytest
from aiohttp import web
from scipy import stats

import avdialog
from avdialog.benchmarks.registry import make_benchmark
from avdialog.reports.report import make_report
from avdialog.reports.scores import score_run
from avdialog.runs.folder import Run
from support.cases import ROOT
from support.commands import cli, model_file
from support.dialogues import verdict, words_in, write_items
from support.levels import GOLDEN, questions
from support.rated import judge_by, make_run
from support.server import number_of
from support.turns_on_film import turn_row


def rows(compared):
    for task, row in compared["tasks"].items():
        yield task, row
        yield from ((f"{task}.{part}", own) for part, own in row["parts"].items())
    yield from compared["summary"].items()


def named(compared):
    return {each["name"]: (each["first"], each["second"]) for each in compared["settings"]}


def keys(items):
    return [item["key"] for item in items]


@pytest.mark.parametrize("rules", ["strict", "official"])
def test_both_sides_are_the_reports_own_scores_and_the_order_only_turns_the_sign(rules):
    first, second = (
        avdialog.score("avi", GOLDEN / "levels", GOLDEN / "predictions" / name, rules=rules)
        for name in ("perfect", "clean")
    )
    forth, back = avdialog.compare(first, second), avdialog.compare(second, first)
    for side, report in (("first", first), ("second", second)):
        own = {name: task["score"] for name, task in report["tasks"].items()} | report["summary"]
        assert {n: row[side] for n, row in rows(forth)} == pytest.approx(
            {name: own[name] for name, _ in rows(forth)}
        )
    for (_, one), (_, other) in zip(rows(forth), rows(back), strict=True):
        if one["difference"] is not None:
            assert one["low"] <= one["difference"] <= one["high"]
            assert (one["low"], one["high"]) == pytest.approx((-other["high"], -other["low"]))
    assert (forth["level"], forth["summary"]["perception"]["better"]) == (100 - 5 / 16, "first")
    assert json.loads(json.dumps(forth, allow_nan=False)) == forth


def test_the_interval_is_near_a_paired_t_interval(marked):
    rng = random.Random(0)
    first = [rng.random() < 0.6 for _ in range(300)]
    second = [mark if rng.random() < 0.6 else rng.random() < 0.8 for mark in first]
    texts = ("".join(str(int(mark)) for mark in marks) for marks in (first, second))
    row = avdialog.compare(*(marked(n, AVM=t) for n, t in zip("ab", texts, strict=True)))
    theirs = stats.ttest_rel(*([100.0 * m for m in marks] for marks in (second, first)))
    found = row["tasks"]["AVM"]
    assert (found["low"], found["high"]) == pytest.approx(theirs.confidence_interval(), abs=0.25)


def test_pairing_shows_what_two_overlapping_intervals_hide(marked):
    first = marked("a", AVM="1" * 50 + "0" * 50)
    second = marked("b", AVM="1" * 58 + "0" * 42)
    assert second["tasks"]["AVM"]["low"] < first["tasks"]["AVM"]["score"]
    assert avdialog.compare(first, second)["tasks"]["AVM"]["better"] == "second"


def test_more_tasks_ask_for_more_evidence(marked):
    others = dict.fromkeys(("ASQA", "AVH", "VAH", "AVQA"), "10" * 5)
    first = marked("a", AVM="1" * 50 + "0" * 50, **others)
    compared = avdialog.compare(first, marked("b", AVM="1" * 57 + "0" * 43, **others))
    assert (compared["level"], compared["different"]) == (99, False)


@pytest.mark.parametrize("flips", [0, 1, 3, 5])
def test_a_few_flips_are_no_difference_and_no_certainty(marked, flips):
    second = marked("b", AVM="0" * flips + "1" * (60 - flips))
    compared = avdialog.compare(marked("a", AVM="1" * 60), second)
    row = compared["tasks"]["AVM"]
    assert (row["different"], row["low"] < -4, row["high"] >= 0) == (False, True, True)
    assert keys(compared["flipped"]["AVM"]["worse"]) == [f"AVM/{n}" for n in range(flips)]


@pytest.mark.parametrize("count", [1, 2, 4])
def test_under_five_groups_show_no_difference(marked, count):
    compared = avdialog.compare(marked("a", AVM="0" * count), marked("b", AVM="1" * count))
    assert (compared["tasks"]["AVM"]["difference"], compared["different"]) == (100, False)
    assert "too few" in str(compared)


def test_only_flipped_names_items_and_brief_reports_give_the_same(marked, tmp_path):
    full = avdialog.compare(marked("a", AVM="110010"), marked("b", AVM="011000"))
    benchmark = make_benchmark("avi")
    brief = (score_run(benchmark, Run.open(tmp_path / name), brief=True) for name in "ab")
    assert avdialog.compare(*map(make_report, brief)) == full
    assert "AVM, 2 worse: AVM/0 (100 -> 0), AVM/4 (100 -> 0)" in str(full)
    assert full.pop("flipped")["AVM"]["better"] == [{"key": "AVM/2", "first": 0, "second": 100}]
    assert "AVM/" not in json.dumps(full) + str(full)


def test_other_questions_are_never_paired(marked):
    first = marked("a", AVM="110", ASQA="111", AVH="11")
    compared = avdialog.compare(first, marked("b", AVM="1101", ASQA="101", VAH="1"))
    assert {name: row["reason"] for name, row in compared["tasks"].items()} == {
        "AVM": "the runs' questions or labels differ",
        "AVH": "the second run lacks it",
        "VAH": "the first run lacks it",
        "ASQA": None,
    }
    assert (list(compared["flipped"]), compared["tasks"]["AVM"]["difference"]) == (["ASQA"], None)
    assert {"fingerprint.AVM", "tasks"} <= named(compared).keys()
    with pytest.raises(avdialog.InputError, match="share no item"):
        avdialog.compare(first, marked("c", label="no", AVM="110"))
    with pytest.raises(avdialog.InputError, match="share no task"):
        avdialog.compare(first, marked("d", VAH="1"))


def test_bad_arguments_are_refused(marked, streamed, tmp_path):
    report = marked("a", AVM="1")
    streamed("b", [1])
    for other, message in (
        ("b", "first run is of avi, and the second of dive"),
        ("c", "not a run"),
    ):
        done = cli("compare", tmp_path / "a", tmp_path / other, "--json")
        assert (done.exit_code, done.stdout, message in done.stderr) == (2, "", True)
    with pytest.raises(avdialog.InputError, match="copy of a report"):
        avdialog.compare(copy.copy(report), report)
    with pytest.raises(avdialog.InputError, match="scored already"):
        avdialog.compare(report, report, rules="official")


def test_each_setting_that_differs_is_named(tmp_path, server):
    data = questions(tmp_path / "levels", 8)
    (tmp_path / "prompts.toml").write_text('system = "Be brief."')
    avdialog.run("avi", model_file(tmp_path / "a.toml", frames=4), tmp_path / "a", data=data)
    model = model_file(tmp_path / "b.toml", "openai:new", frames=8, temperature=0.5)
    options = {"prompts": tmp_path / "prompts.toml", "rules": "official", "judge": "openai:j"}
    avdialog.run(
        "avi", model, tmp_path / "b", data=data, drop="audio", repeats=2, limit=6, **options
    )
    manifest = json.loads((tmp_path / "b" / "manifest.json").read_text())
    manifest["versions"]["python"] = "3.0.0"
    (tmp_path / "b" / "manifest.json").write_text(json.dumps(manifest))
    compared = avdialog.compare(tmp_path / "a", tmp_path / "b")
    found = named(compared)
    assert found.keys() == {
        *("model", "frames", "temperature", "dropped", "prompts", "repeats"),
        *("rules", "rewrite", "items.ASQA", "version.python"),
    }
    assert (found["frames"], found["rules"]) == ((4, 8), ("strict", "official"))
    assert "  frames: 4 -> 8\n" in str(compared)
    assert avdialog.compare(tmp_path / "b", tmp_path / "b")["settings"] == []


def test_other_selections_and_repeats_are_compared_on_shared_items(tmp_path, server):
    data = questions(tmp_path / "levels", 12)
    server.answer = lambda body: "yes" if number_of(body) < 3 else "no"
    first = avdialog.run("avi", "openai:m", tmp_path / "a", data=data)
    second = avdialog.run("avi", "openai:m", tmp_path / "b", data=data, limit=6, repeats=3)
    compared = avdialog.compare(first, second)
    row = compared["tasks"]["ASQA"]
    assert (row["first"], row["second"], row["items"], compared["complete"]) == (50, 50, 6, True)
    assert (row["high"] > 30, compared["flipped"]["ASQA"]["worse"]) == (True, [])
    assert "6 items that the runs share, of 12 in the first and 6 in the second" in str(compared)


def test_a_failed_item_is_left_out_of_both_runs(tmp_path, server):
    data = questions(tmp_path / "levels", 5)
    server.answer = lambda body: "yes" if number_of(body) < 2 else "no"
    avdialog.run("avi", "openai:m", tmp_path / "a", data=data)
    answer = server.answer
    server.answer = lambda body: answer(body) if number_of(body) else web.Response(status=400)
    avdialog.run("avi", "openai:m", tmp_path / "b", data=data)
    runs = tmp_path / "a", tmp_path / "b"
    done = cli("compare", *runs, "--json", "--max-drop", 100)
    compared = json.loads(done.stdout)
    row = compared["tasks"]["ASQA"]
    assert (done.exit_code, compared["complete"], compared["gate"]["passed"]) == (1, False, False)
    assert (row["first"], row["second"], row["items"]) == (25, 25, 4)
    done = cli("compare", *runs, "--json", "--failed-as-wrong")
    assert (done.exit_code, json.loads(done.stdout)["tasks"]["ASQA"]["difference"]) == (0, -20)
    assert named(json.loads(done.stdout)) == {"failed_as_wrong": (False, True)}
    done = cli("report", runs[1], "--require", "ASQA>=0")
    assert (done.exit_code, "NOT MET: the run is complete" in done.stdout) == (1, True)


def test_withheld_answers_give_no_number(marked, tmp_path):
    first = marked("a", AVM="10")
    run = Run.open(tmp_path / "a")
    run.items = [type(i)(i.key, i.task, i.group, i.inputs, {}) for i in run.items]
    compared = avdialog.compare(
        first, make_report(score_run(make_benchmark("avi"), run)), max_drop=100
    )
    assert "in the second run, the answers are withheld" in compared["tasks"]["AVM"]["reason"]
    assert (compared["flipped"], compared["gate"]["passed"]) == ({}, False)


def test_dive_knows_where_less_is_better(streamed):
    slow = streamed("slow", [2 + n / 20 for n in range(20)])
    compared = avdialog.compare(slow, streamed("fast", [1.0] * 20), max_drop=0)
    latency = compared["summary"]["latency"]
    assert (latency["difference"], latency["better"]) == (pytest.approx(-1.475), "second")
    assert (compared["gate"]["passed"], compared["summary"]["latency_p95"]["low"]) == (True, None)
    compared = avdialog.compare(slow, streamed("mute", [None] * 15 + [1.0] * 5))
    missed, decision = compared["summary"]["missed"], compared["tasks"]["VTI"]["parts"]["decision"]
    assert (missed["difference"], missed["better"]) == (75, "first")
    assert (decision["difference"], len(compared["flipped"]["VTI"]["worse"])) == (-37.5, 15)


def test_unjudged_dive_runs_are_compared_on_their_decisions():
    data = ROOT / "tests" / "data" / "dive"
    first, second = (
        avdialog.score("dive", data, data / "predictions" / f"{name}.jsonl")
        for name in ("perfect", "chatter")
    )
    compared = avdialog.compare(first, second)
    task, flipped = compared["tasks"]["VTI"], compared["flipped"]["VTI"]
    assert (task["difference"], "need a --judge" in task["reason"]) == (None, True)
    assert (task["parts"]["decision"]["better"], flipped["measure"]) == ("first", "decision")
    # An item with no silent slot has no decision of its own, yet may change the task's.
    mute = avdialog.score("dive", data, data / "predictions" / "silent.jsonl")
    worse = avdialog.compare(first, mute)["flipped"]["VTI"]["worse"]
    assert {"key": "VTI/reach", "first": None, "second": None} in worse


def test_multi_compares_each_judges_part_and_names_another_judge(tmp_path, server):
    server.answer = judge_by(lambda text, _: 5 if "Best" in text else 4 if "Good" in text else 2)
    first = make_run(tmp_path / "a", [["Meh."]] * 8, "openai:j")
    second = make_run(tmp_path / "b", [["Good."]] * 7 + [["Best."]], "openai:j")
    compared = avdialog.compare(first, second, max_drop=0)
    task = compared["tasks"]["dialogue"]
    assert (task["difference"], list(task["parts"])) == (None, ["text"])
    assert (task["parts"]["text"]["difference"], task["parts"]["text"]["better"]) == (
        42.5,
        "second",
    )
    assert compared["flipped"]["dialogue"]["better"][0]["second"] == 100
    assert compared["gate"]["passed"]

    avdialog.judge(second, "openai:other")
    compared = avdialog.compare(first, second, max_drop=0)
    assert named(compared)["text.judge.model"] == ("openai:j", "openai:other")
    assert ("not scored alike" in str(compared), compared["gate"]["passed"]) == (True, False)
    assert cli("compare", first, second, "--judge", "openai:j", "--max-drop", 0).exit_code == 0
    unjudged = avdialog.compare(first, make_run(tmp_path / "c", [["Hm."]] * 8), max_drop=100)
    assert "no text judge was named" in unjudged["lost"]["dialogue"]


def test_partner_compares_the_groups_that_both_runs_have(tmp_path, server):
    server.answer = lambda body: verdict(body, 5 if "It is red" in words_in(body) else 2)
    data = write_items(tmp_path / "data", [turn_row(n) for n in range(8)])
    (data / "talk.mp4").write_bytes(b"never opened by a judge that takes only text")
    judge = model_file(tmp_path / "judge.toml", "openai:j", takes=[])
    reports = []
    for name, reply in (("a", "It is blue."), ("b", "It is red.")):
        said = [json.dumps({"id": f"t{n}", "reply": reply}) for n in range(8)]
        (data / f"{name}.jsonl").write_text("\n".join(said))
        options = {"judge": judge, "settings": {"human": False}}
        reports.append(avdialog.score("partner", data, data / f"{name}.jsonl", **options))
    compared = avdialog.compare(*reports)
    gaps = {name: row["difference"] for name, row in compared["summary"].items()}
    assert gaps == {
        **dict.fromkeys(("overall", "prosodic_eq")),
        **dict.fromkeys(("iq", "linguistic_eq", "text_overall"), 60),
        "accuracy": 100,
    }
    flipped = compared["flipped"]["next_turn"]
    assert (flipped["measure"], len(flipped["better"])) == ("text_overall", 8)
