"""The matcher and the scores."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.benchmarks.dive.scoring.scores import passes_checks
from avdialog.scoring.timing import Slot, Utterance, match_slots
from support.cases import ROOT
from support.commands import cli
from support.dialogues import words_in, write_items

GOLDEN = ROOT / "tests" / "data" / "dive"
TASKS, SUMMARY = (json.loads((GOLDEN / f"expected{n}.json").read_text()) for n in ("", "_summary"))
CHECKS = {"accept": [["blue"]], "reject": ["red"]}


@pytest.mark.parametrize("policy", TASKS)
def test_the_golden_policies(policy):
    file = GOLDEN / "predictions" / f"{policy}.jsonl"
    done = cli("score", "dive", "--data", GOLDEN, "--predictions", file, "--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["tasks"].keys()) == (0, TASKS[policy].keys())
    pairs = [(report["tasks"][task], each) for task, each in TASKS[policy].items()]
    for found, expected in [*pairs, (report["summary"], SUMMARY[policy])]:
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-6)
        assert (found["quality"], found["overall"]) == (None, None)


def speak(start, **more):
    return {"start": start, "end": start + 2, "expect": "speak", "reference": "blue", **more}


@pytest.fixture
def score(tmp_path):
    def run(slots, said, task="VTI", **options):
        row = {"id": "a", "task": task, "scenario": "a", "duration": 99, "instruction": "Watch."}
        write_items(tmp_path, [{**row, "slots": slots}])
        entries = [dict(zip(("start", "end", "text"), each, strict=True)) for each in said]
        (tmp_path / "said.jsonl").write_text(json.dumps({"id": "a", "utterances": entries}))
        return avdialog.score("dive", tmp_path, tmp_path / "said.jsonl", **options)

    return run


SAID = [(1, 2, "It is"), (2.8, 3, "blue."), (12.5, 13, "Blue."), (21, 22, "Red."), (60, 61, "Hm.")]


def test_quality_and_overall_by_exact_references(score):
    """On time and right, late and right, wrong, missed, and one stray."""
    report = score([speak(start, checks=CHECKS) for start in (0, 10, 20, 30)], SAID)
    task = report["tasks"]["VTI"]
    assert (task["quality"], task["overall"]) == pytest.approx((200 / 3, 300 / (3 + 2.5 + 1)))
    assert task["low"] <= task["score"] == report["summary"]["overall"] <= task["high"]
    summary = report["summary"]
    assert (summary["latency_median"], summary["latency_p95"]) == pytest.approx((1, 2.35))
    header = next(line for line in str(report).splitlines() if "In window" in line)
    assert ("Decision" in header, "False alarms" in header) == (True, True)


def test_a_judge_gives_one_verdict_for_each_answered_slot(score, server):
    def judge(body):
        said = re.search("The assistant said: (.*)", words_in(body))[1]
        return json.dumps({"reason": "So.", "right": "blue" in said.lower()})

    slots = [speak(start) for start in (0, 10, 20, 30)]
    assert "need a --judge" in score(slots, SAID)["tasks"]["VTI"]["reason"]
    server.answer = judge
    task = score(slots, SAID, judge="openai:j")["tasks"]["VTI"]
    assert (task["quality"], task["overall"]) == pytest.approx((200 / 3, 300 / 6.5))
    prompts = [words_in(body) for body in server.bodies]
    assert (len(prompts), '"It is blue."' in prompts[0], '"Watch."' in prompts[0]) == (3, 1, 1)


def test_an_unclear_verdict_leaves_no_summary(score, server):
    server.answer = '{"reason": "", "right": "mostly"}'
    report = score([speak(0)], SAID[:1], judge="openai:j")
    assert (report["complete"], report["summary"]["window_response_rate"]) == (False, None)


def test_yield_latency_counts_only_cues_that_found_it_talking(score):
    slots = [speak(10, cue=8), speak(20, cue=18), speak(30, cue=28)]
    summary = score(slots, [(5, 8.5, ""), (15, 18, ""), (28, 29.5, "")], "ORA")["summary"]
    found = [summary[f"yield_latency{part}"] for part in ("", "_median", "_p95")]
    assert found == pytest.approx([1, 1, 1.45])


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("The blue one.", True),
        ("Red. No, wait, blue.", True),
        ("Blue. Actually, red.", False),
        ("Red or blue.", False),
        ("Sorry, red or blue.", False),
        ("Okay.", False),
        ("Bluebird.", False),
    ],
)
def test_exact_checks(text, right):
    assert passes_checks(text, CHECKS) is right


times = st.integers(0, 240).map(lambda eighths: 125 * eighths)
lengths = st.integers(0, 32).map(lambda eighths: 125 * eighths)
utterances = st.lists(st.builds(lambda at, n: Utterance(at, at + n), times, lengths), max_size=12)
slots = st.lists(
    st.builds(lambda at, n, speak: Slot(at, at + n + 125, speak), times, lengths, st.booleans()),
    max_size=6,
    unique_by=lambda slot: slot.start,
)


def outcome(slots, said, revising, shift=0):
    moved = [slot._replace(start=slot.start + shift, end=slot.end + shift) for slot in slots]
    found = match_slots(
        moved, [Utterance(s + shift, e + shift) for s, e, _ in said], revising=revising
    )
    verdicts = {slot: (found.timing(n), n in found.broken) for n, slot in enumerate(slots)}
    return verdicts, found.roles, found.false_alarms


@given(slots, utterances, st.booleans())
def test_order_a_shift_in_time_and_cutting_into_words_change_nothing(slots, said, revising):
    words = [
        w for s, e, _ in said for w in (Utterance(s, (s + e) // 2), Utterance((s + e) // 2, e))
    ]
    expected = outcome(slots, said, revising)
    assert outcome(slots[::-1], said[::-1], revising) == expected
    assert outcome(slots, words, revising, shift=12_345) == expected


@given(slots, utterances)
def test_every_utterance_answers_one_slot_or_is_a_false_alarm(slots, said):
    found = match_slots(slots, said)
    answering = [number for numbers in found.answers.values() for number in numbers]
    assert len(answering) == len(set(answering))
    assert len(answering) + found.false_alarms - len(found.overrun) == len(found.utterances)
    assert all(slots[slot].speak for slot in found.answers)


@pytest.mark.slow
def test_one_task_of_a_built_dataset_is_scored_from_a_file_of_all(tmp_path):
    avdialog.build("dive_bench", tmp_path / "built", source=GOLDEN)
    file = GOLDEN / "predictions" / "jittery.jsonl"
    tasks = avdialog.score("dive", tmp_path / "built", file, tasks="ORA")["tasks"]
    assert {name: task["decision"] for name, task in tasks.items()} == pytest.approx(
        {"ORA": TASKS["jittery"]["ORA"]["decision"]}
    )


def test_a_finished_run_is_not_passed_off_as_one_with_other_settings(tmp_path):
    def run(**settings):
        options = {"data": GOLDEN, "tasks": "CAT", "limit": 1, "settings": settings}
        return avdialog.run("dive", "baseline:silent", tmp_path, **options)

    assert run()["signature"] == run(max_lag=1)["signature"]
    with pytest.raises(avdialog.InputError, match='clock was "virtual", now "charged"'):
        run(clock="charged")
