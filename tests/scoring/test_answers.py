"""The choice reader against stored cases. `answers_more.jsonl` is model-labelled."""

import json
from pathlib import Path

import pytest

from avdialog.scoring.answers import parse_choices

DATA = Path(__file__).parents[1] / "data"
MOODS = ["happy", "sad", "angry", "neutral"]


def cases_by_kind(name):
    kinds = {}
    for line in (DATA / name).read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        kinds.setdefault(case["kind"], []).append(case)
    return [pytest.param(cases, id=f"{Path(name).stem}-{kind}") for kind, cases in kinds.items()]


@pytest.mark.parametrize(
    "cases", cases_by_kind("answers.jsonl") + cases_by_kind("answers_more.jsonl")
)
def test_stored_cases(cases):
    read = [
        (
            c["reply"],
            parse_choices(c["reply"], c["options"], c["multiple"], c.get("lettered", True)),
        )
        for c in cases
    ]
    assert read == [(case["reply"], case["expected"]) for case in cases]


def test_a_missing_reply_or_no_options_is_no_answer():
    assert parse_choices(None, MOODS) == []
    assert parse_choices("A", []) == []
    assert parse_choices("...", ["", "sad"]) == []


def test_letters_mean_nothing_when_none_were_shown():
    assert parse_choices("The answer is B.", MOODS, lettered=False) == []
    assert parse_choices("B. angry", MOODS, lettered=False) == [2]


def test_equal_options_give_the_first_unless_a_letter_says_which():
    options = ["cube", "not sure", "Not sure"]
    assert parse_choices("I am not sure.", options) == [1]
    assert parse_choices("C. not sure", options) == [2]


def test_an_answer_at_either_end_of_a_runaway_reply_is_read():
    filler = "la " * 100_000
    assert parse_choices(f"Answer: B.\n{filler}", MOODS) == [1]
    assert parse_choices(f"Answer: B.\n{filler}\nAnswer: C", MOODS) == [2]
