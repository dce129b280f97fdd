"""Nothing but the media gives an answer away."""

from collections import Counter, defaultdict
from statistics import mean

import pytest
from suite.rows import answer, level, question, rows
from suite.voices import Hum

from avdialog.benchmarks.avi.suite import make, questions
from avdialog.synth.scene import HEIGHT, WIDTH

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3, 4, 2**127))]


def wording(row):
    return question(row)["text"], *question(row)["options"]


def right_after_learning(lessons, exam):
    """How many of `exam` the commonest answer to the same wording in `lessons` gets right."""
    answers = defaultdict(Counter)
    for row in lessons:
        answers[wording(row)][answer(row)] += 1
    learnt = {words: counts.most_common(1)[0][0] for words, counts in answers.items()}
    return sum(learnt.get(wording(row)) == answer(row) for row in exam)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("folder", ["AVM", "AVH", "VAH", "AVQA"])
def test_the_text_alone_scores_near_chance(folder, seed):
    exam = rows(folder, seed)
    chance = sum(1 / len(question(row)["options"]) for row in exam)
    folds = [exam[start : start + 20] for start in range(0, len(exam), 20)]
    crossed = sum(right_after_learning([r for r in exam if r not in f], f) for f in folds)
    assert all(answer(row) in question(row)["options"] for row in exam)
    assert abs(right_after_learning(exam, exam) - chance) <= 10
    assert abs(right_after_learning(rows(folder, 2**127 + 1), exam) - chance) <= 10
    # These two can fall far below chance: no constant is an option everywhere, and when answers
    # are even, what a fold has most of is what the other folds lack.
    assert max(Counter(map(answer, exam)).values()) <= chance + 10
    assert crossed <= chance + 10


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("folder", ["AVH", "VAH", "AVQA"])
def test_answers_are_even_within_each_wording_and_level(folder, seed):
    answers = defaultdict(Counter)
    for row in rows(folder, seed):
        answers[level(row), *wording(row)][answer(row)] += 1
    for (_, _, *options), counts in answers.items():
        assert max(counts.values()) - min(counts[option] for option in options) <= 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("folder", ["AVH", "VAH"])
def test_seen_heard_both_and_neither_are_even(folder, seed, monkeypatch):
    cases = Counter()
    monkeypatch.setattr(
        questions,
        "script",
        lambda item, _, seen, heard: cases.update([(item.hard, seen, heard)]),
    )
    for index in range(100):
        make(folder, index, seed, Hum())
    assert len(cases) == 8
    assert set(cases.values()) == {12, 13}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("folder", "media"), [("VAR", "audio_list"), ("AVR", "image_list")])
@pytest.mark.parametrize(("wanted", "candidates"), [("easy", 4), ("hard", 5)])
def test_matches_are_spread_evenly_and_a_fifth_are_empty(folder, media, wanted, candidates, seed):
    chosen = [row for row in rows(folder, seed) if level(row) == wanted]
    places = Counter(place for row in chosen for place in answer(row))
    assert {len(row["input"][media]) for row in chosen} == {candidates}
    assert sorted(places) == list(range(candidates))
    assert max(places.values()) - min(places.values()) <= 4
    assert 8 <= sum(not answer(row) for row in chosen) <= 12


@pytest.mark.parametrize("seed", SEEDS)
def test_targets_move_and_are_missing_from_few_frames(seed):
    tracks = [answer(row)["bbox"] for row in rows("AVLG", seed)]
    assert all(list(track) == [f"frame_{n}" for n in range(10)] for track in tracks)
    assert 0.1 < mean(box is None for track in tracks for box in track.values()) < 0.2
    for track in tracks:
        boxes = list(filter(None, track.values()))
        assert all(0 < x < WIDTH - w and 0 < y < HEIGHT - h for x, y, w, h in boxes)
        assert abs(boxes[0][0] - boxes[-1][0]) + abs(boxes[0][1] - boxes[-1][1]) > 80
