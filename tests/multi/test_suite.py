"""The suite's rows, which need no voice."""

import re
from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise

import pytest

from avdialog.benchmarks.multi import suite
from avdialog.benchmarks.multi.data.rows import check_items, to_item
from avdialog.benchmarks.multi.suite.texts import choices, facts
from avdialog.benchmarks.multi.tasks import CHOICES, DISTANCES, TASKS
from avdialog.protocols.dialogue.emotions import EMOTION_PRESETS

BOTH = ("en", "zh")
VOICED = CHOICES[1:]
HAN = re.compile("[一-鿿]")


def make(task, size=100, seed=0, langs=BOTH):
    return [row for g in suite.groups(task, size, seed, langs) for row in suite.rows(g, langs)]


made = cache(make)


def split(rows, *fields):
    parts = defaultdict(list)
    for row in rows:
        parts[tuple(str(row[field]) for field in fields)].append(row)
    return list(parts.values())


def spread(values):
    counts = Counter(values).values()
    return max(counts) - min(counts)


def lines(row):
    return [line["text"] for line in row["script"]]


@pytest.mark.parametrize("task", TASKS)
def test_a_seed_gives_the_same_rows_and_a_larger_suite_begins_with_a_smaller(task):
    small = make(task, 20)
    assert small == made(task)[: len(small)]
    assert small != make(task, 20, seed=1)
    assert len(small) - len(split(small, "group_id")[-1]) < 20 <= len(small)


@pytest.mark.parametrize("task", TASKS)
def test_leaving_a_language_out_does_not_change_the_other(task):
    english = make(task, 20, langs=("en",))
    assert english == [row for row in made(task) if row["lang"] == "en"][: len(english)]
    assert len(english) >= 20


@pytest.mark.parametrize("task", TASKS)
def test_rows_are_valid_and_each_has_its_translation_in_its_group(task):
    items = [to_item(row) for row in made(task)]
    assert list(check_items(items, {})) == []
    assert len({item.key for item in items}) == len(items)
    for group in split(made(task), "group_id"):
        english, chinese = split(group, "lang")
        for one, other in zip(english, chinese, strict=True):
            assert to_item(one).hidden.get("answer") == to_item(other).hidden.get("answer")
    assert len(split(made(task), "group_id")) >= 10


@pytest.mark.parametrize("task", TASKS)
def test_each_row_is_in_one_language(task):
    for row in made(task):
        if task in CHOICES:
            texts = [row["context"] or row["question"], row["transcript"], *row["options"]]
        else:
            texts = [*lines(row), *row["profile"].values()]
        for text in texts:
            assert bool(HAN.search(text)) == (row["lang"] == "zh")
            assert bool(re.search("[a-z]", text)) == (row["lang"] == "en")


@pytest.mark.parametrize("task", CHOICES)
def test_any_first_groups_are_half_easy(task):
    lead = 0
    for group in split(made(task), "group_id"):
        lead += len(group) if group[0]["difficulty"] == "easy" else -len(group)
        assert abs(lead) <= 8


@pytest.mark.parametrize("task", VOICED)
def test_no_reader_of_the_text_can_beat_chance(task):
    """Whatever it answers to one text, each option is right in exactly one item with that text."""
    alike = split(made(task), "context", "question", "options", "transcript")
    assert len(alike) == len(split(made(task), "group_id", "lang"))
    for rows in alike:
        assert sorted(text for row in rows for text in row["answer"]) == sorted(rows[0]["options"])
        assert to_item(rows[0]).inputs["options"] == rows[0]["options"]


def test_hard_paralinguistic_items_have_two_or_three_cues_and_no_set_is_common():
    rows = make("paralinguistic", 300, langs=("en",))
    hard = [frozenset(row["answer"]) for row in rows if row["difficulty"] == "hard"]
    assert set(map(len, hard)) == {2, 3}
    assert max(Counter(hard).values()) / len(hard) < 0.08
    easy = [cue for row in rows if row["difficulty"] == "easy" for cue in row["answer"]]
    assert len(set(easy)) == 7
    assert spread(easy) <= 3


@pytest.mark.parametrize("task", VOICED)
def test_an_id_tells_neither_the_answer_nor_its_place(task):
    rows = [row for row in make(task, 600, langs=("en",)) if row["difficulty"] == "easy"]
    places = Counter((row["id"][-1], row["options"].index(row["answer"][0])) for row in rows)
    assert len(places) == 9
    assert max(places.values()) < 1.5 * len(rows) / 9


@pytest.mark.parametrize("task", VOICED[1:])
def test_rules_vary_between_groups_and_hard_ones_need_both_cues(task):
    meanings = defaultdict(set)
    for rows in split(make(task, 150, langs=("en",)), "group_id"):
        rules = {
            option: [way for way, _ in choices.WAYS.values() if way in rule]
            for rule in rows[0]["context"].split(".")
            for option in rows[0]["options"]
            if option in rule
        }
        uses = Counter(way for ways in rules.values() for way in ways)
        hard = rows[0]["difficulty"] == "hard"
        assert list(uses.values()) == ([2] * 4 if hard else [1] * 3)
        for option, ways in rules.items():
            meanings[ways[0]].add(option)
    assert min(map(len, meanings.values())) >= 4


def test_emotions_and_their_places_are_even_and_no_sentence_repeats():
    rows = make("emotion_recognition", langs=("en",))
    for level in split(rows, "difficulty"):
        assert spread(row["answer"][0] for row in level) <= 1
        assert spread(row["options"].index(row["answer"][0]) for row in level) <= 1
    assert {frozenset(row["options"]) for row in rows} == {frozenset(r["answer"][0] for r in rows)}
    assert len({row["transcript"] for row in rows}) == 100


def test_every_sentence_has_one_place_for_a_pause():
    assert {(en.count(","), zh.count("，")) for en, zh in choices.SENTENCES} == {(1, 1)}


def test_dialogues_are_half_daily_with_distinct_profiles_and_varied_scripts():
    rows = made("dialogue")
    assert Counter(row["topic"] for row in rows) == {"daily": 50, "emotional": 50}
    assert len(split(rows, "profile")) == 100
    lengths = Counter(len(row["script"]) for row in rows)
    assert sorted(lengths) == [4, 5, 6, 7, 8, 10]
    assert lengths[4] < 20 <= lengths[10]
    assert {line["emotion"] for row in rows for line in row["script"]} == set(EMOTION_PRESETS)
    assert len({row["voice"] for row in rows}) == 5


@pytest.mark.parametrize("task", ["dialogue", "memory"])
def test_successive_lines_are_far_from_stagnation(task):
    for pair in {pair for row in made(task, 720) for pair in pairwise(lines(row))}:
        one, other = ({text[n : n + 3] for n in range(len(text) - 2)} for text in pair)
        assert len(one & other) / len(one | other) < 0.5


def test_a_memory_group_asks_for_one_fact_at_each_distance_and_without_it():
    for *planted, control in split(made("memory"), "group_id", "lang"):
        longest = lines(planted[-1])
        for row, distance in zip(planted, DISTANCES, strict=True):
            assert lines(row) == [*longest[:distance], longest[-1]]
            assert row["probe"] == control["probe"] | {"turn": distance + 1, "distance": distance}
        assert (lines(control)[-1], control["probe"]["distance"]) == (longest[-1], None)
        assert control["probe"]["turn"] == len(lines(control))
        assert longest[0] not in lines(control)
        assert any(word in longest[0] for word in control["probe"]["accept"])


def test_memory_values_are_uniform_and_only_the_planting_line_has_one():
    controls = [r for r in made("memory", 720) if not r["probe"]["distance"]]
    values = Counter(row["probe"]["accept"][0] for row in controls)
    assert (len(values), set(values.values())) == (36, {4})
    others = str([facts.FILLERS, [(f.statement, f.question) for f in facts.FACTS]]).lower()
    for probe in (row["probe"] for row in controls):
        assert len(probe["reject"]) >= 10
        assert not any(word.lower() in others for word in probe["accept"])
        assert not any(word in rival for word in probe["accept"] for rival in probe["reject"])
