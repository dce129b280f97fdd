"""The choice reader against stored cases. All but `answers.jsonl` are model-labelled."""

import json
from pathlib import Path

import pytest

from avdialog.scoring.answers import parse_choices
from support.cases import CASES, needs_cases

DATA = Path(__file__).parents[1] / "data"
MOODS = ["happy", "sad", "angry", "neutral"]


def cases_by_kind(name):
    kinds = {}
    for line in (DATA / name).read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        kinds.setdefault(case["kind"], []).append(case)
    return [pytest.param(cases, id=f"{Path(name).stem}-{kind}") for kind, cases in kinds.items()]


@pytest.mark.parametrize(
    "cases",
    [case for name in ("", "_more", "_stance") for case in cases_by_kind(f"answers{name}.jsonl")],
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


def test_a_runaway_reply_is_read_in_its_middle_and_to_its_last_mention():
    filler = "la " * 20_000
    assert parse_choices(f"{filler}\nAnswer: B.\n{filler}", MOODS) == [1]
    assert parse_choices("It is not sad. " * 5_000, MOODS) == []
    assert parse_choices("Happy? " * 5_000 + "No, it is sad.", MOODS) == [1]


@needs_cases
def test_real_replies_differ_from_their_source_only_in_rows_that_were_read():
    lines = (CASES / "outside/real-replies/speech-ifeval.jsonl").read_text(encoding="utf-8")
    credited, denied = set(), set()
    for number, row in enumerate(map(json.loads, lines.splitlines()), 1):
        chosen = [row["options"][index] for index in parse_choices(row["reply"], row["options"])]
        if (chosen == [row["label"]]) != row["judged_right"]:
            (denied if row["judged_right"] else credited).add(number)
    # Model-labelled: these give the label, though the source says that they are wrong.
    assert credited <= set(json.loads((DATA / "real_replies_right.json").read_text()))
    # Six paraphrase the label, and one gives its two words the other way round.
    assert denied <= {1116, 1117, 1119, 1122, 1298, 1327, 1287}
