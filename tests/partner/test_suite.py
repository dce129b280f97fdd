"""The scripts of partner_open, without their media."""

from collections import Counter
from functools import cache
from itertools import pairwise

import pytest

from avdialog.benchmarks.partner import suite
from avdialog.benchmarks.partner.data.rows import check_items, to_item
from avdialog.benchmarks.partner.suite import script
from avdialog.benchmarks.partner.suite.puzzles import PUZZLES
from avdialog.benchmarks.partner.tasks import IQ_TAGS, NEXT_TURN, TASKS
from avdialog.data.items import Fingerprint
from avdialog.scoring.answers import contains_spelling

ANSWERS = [word for p in PUZZLES.values() for words in p.answers.values() for word in words]


@cache
def rows(task, size=24, seed=suite.DEFAULT_SEED):
    return [row for pair in suite.pairs(task, size, seed) for row in suite.rows(pair)]


def test_a_version_keeps_its_fingerprints():
    found = [str(Fingerprint(map(to_item, rows(task)))) for task in TASKS]
    assert (suite.VERSION, found) == (1, ["d0c430ff924350f8", "2a31d45f8a0d1aa5"])


@pytest.mark.parametrize("task", TASKS)
def test_a_smaller_suite_is_a_prefix_and_a_seed_changes_it(task):
    assert rows(task, 1) == rows(task)[:2]
    assert rows(task, 5) == rows(task)[:6] != rows(task, 5, 2**127)


@pytest.mark.parametrize("task", TASKS)
def test_kinds_and_answers_are_balanced(task):
    kinds = Counter(row["iq_tags"][0] for row in rows(task, 100))
    assert sorted(kinds.values()) == [32, 34, 34]
    for kind in IQ_TAGS:
        of_kind = [row for row in rows(task, 100) if row["iq_tags"] == [kind]]
        answers = Counter(row["checks"]["accept"][0] for row in of_kind)
        assert answers.keys() == PUZZLES[kind].answers.keys()
        assert max(answers.values()) - min(answers.values()) <= 1
        # An id outlasts `data withhold`, so its ending must not narrow the answer down.
        assert len({row["checks"]["accept"][0] for row in of_kind[::2]}) > len(answers) / 2


@pytest.mark.parametrize("task", TASKS)
def test_twins_differ_only_in_picture_and_answer(task):
    for first, second in zip(rows(task)[::2], rows(task)[1::2], strict=True):
        differing = {name for name in first if first[name] != second[name]}
        assert differing == {"id", "video", "evidence", "reference", "checks"}
        assert set(first["checks"]["accept"]) <= set(second["checks"]["reject"])
        assert set(second["checks"]["accept"]) <= set(first["checks"]["reject"])


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_references_pass_and_no_words_tell_or_spoil_an_answer(task):
    assert list(check_items([to_item(row) for row in rows(task, 100)], {})) == []


def test_small_talk_and_personas_name_no_answer():
    lines = [line for setting in script.SETTINGS for line in (setting.who, *setting.exchanges)]
    pointers = [line for puzzle in PUZZLES.values() for line in puzzle.pointers]
    assert not contains_spelling(
        " ".join([*lines, *pointers, *script.GREETINGS, *script.MANNERS]), ANSWERS
    )


def test_a_reply_may_show_its_subtraction():
    for row in (row for row in rows(NEXT_TURN) if row["iq_tags"] == ["reasoning"]):
        left = int(row["checks"]["accept"][1])
        reply = f"There were 10, and {10 - left} went one by one, which leaves {left}."
        assert contains_spelling(reply, row["checks"]["accept"])
        assert not contains_spelling(reply, row["checks"]["reject"])


@pytest.mark.parametrize("task", TASKS)
def test_the_slide_is_shown_in_one_turn_and_sixteen_frames_catch_both_halves(task):
    for pair in suite.pairs(task, 100, 7):
        turns = pair.turns
        assert len(turns) == 16 == len({turn.text for turn in turns})
        assert all(a.end < b.start and a.speaker != b.speaker for a, b in pairwise(turns))
        assert turns[-1].speaker != pair.role
        showing = turns[-1 if task == NEXT_TURN else 0]
        for twin in pair.twins:
            assert all(showing.start < time < showing.end for _, time in twin.slide.evidence)
            for start, end in (span for mark in twin.slide.marks for span in mark.shown):
                assert start == showing.start
                assert max(2, pair.cut / 16) <= end - start <= showing.end - showing.start


def test_no_seed_can_make_a_clip_too_long_for_sixteen_frames():
    late = max((line for puzzle in PUZZLES.values() for line in puzzle.late_questions), key=len)
    for setting in script.SETTINGS:
        longest = sorted(
            setting.exchanges, key=lambda both: -script.turn_spans(both.split(" / "))[1].end
        )
        lines = [line for both in longest[:7] for line in both.split(" / ")]
        spans = script.turn_spans(["", *lines, late.format(form="triangle")], showing=0)
        assert spans[-1].end / 16 <= script.SLIDE_SECONDS / 2
