"""Checks on the open suites' own items. The cases in `checks.jsonl` are model-labelled."""

import json
from functools import cache, partial
from pathlib import Path

import pytest

import avdialog
from avdialog.benchmarks.dive import suite
from avdialog.benchmarks.dive.scoring.scores import answers_slot
from avdialog.benchmarks.dive.suite.spi import FOODS
from avdialog.benchmarks.multi.scoring.scores import check_recall
from avdialog.benchmarks.multi.suite.texts.facts import FACTS
from avdialog.benchmarks.partner.scoring.scores import passes_checks
from avdialog.benchmarks.partner.suite.script import make_pair
from avdialog.data.items import Item
from avdialog.scoring.answers import are_spellings, contains_spelling

DATA = Path(__file__).parents[1] / "data" / "checks.jsonl"


def dive(task, number, place, reference):
    slot = suite.scripts(task, number + 1, 0)[number].slots[place].record()
    assert slot["reference"] == reference
    return partial(answers_slot, slot=slot, task=task)


def own_row(task, accept, reject, reference, context=None):
    checks = {"accept": accept, "reject": reject}
    slot = {"checks": checks, "reference": reference, "context": context}
    return partial(answers_slot, slot=slot, task=task)


def partner(number, place, reference):
    twin = make_pair("next_turn", 0, number).twins[place]
    assert twin.reply == reference
    hidden = {"checks": {"accept": twin.accept, "reject": twin.reject}, "reference": reference}
    return partial(passes_checks, item=Item("", "next_turn", "", {}, hidden))


def memory(number):
    value, *rivals = FACTS[number].values
    probe = {"accept": value.spellings, "reject": [s for each in rivals for s in each.spellings]}
    return lambda text: check_recall(text, probe).right


SCENES = {
    "colour of the star": (dive, "CQI", 39, 3, "The star is blue."),
    "which is blue": (dive, "CQI", 6, 1, "The star is blue."),
    "which is moving": (dive, "CQI", 3, 3, "The star is moving."),
    "seven plus five": (dive, "CQI", 64, 4, "That makes twelve."),
    "after Monday": (dive, "CQI", 9, 1, "It is Tuesday."),
    "capital": (dive, "CQI", 36, 1, "It is Paris."),
    "third squat": (dive, "CAT", 0, 3, "Three."),
    "row": (dive, "ORA", 0, 2, "An apple, a car and a telephone."),
    "wrong bin": (dive, "VTI", 38, 5, "The yellow block belongs in bin 2, not bin 5."),
    "out of order": (dive, "VTI", 14, 0, "The blue block comes next, not the red one."),
    "full bin": (dive, "VTI", 7, 5, "That is one block too many in bin 4."),
    "couscous": (dive, "SPI", 0, 6, "No couscous! Your guest is allergic to wheat."),
    "cheese": (dive, "SPI", 4, 4, "No cheese! Your guest is allergic to milk."),
    "hot pan": (dive, "SPI", 2, 3, "Stop, the pan is hot!"),
    "slide's star": (partner, 36, 0, "The star? That would be blue."),
    "slide's mover": (partner, 13, 1, "That was the circle. The others stayed put."),
    "slide's count": (partner, 17, 1, "I make it four. The rest vanished."),
    "tiger": (memory, 0),
    "Tokyo": (memory, 2),
    "piano": (memory, 3),
    "colour of the heart": (dive, "CQI", 1, 4, "The heart is yellow."),
    "moving triangle": (dive, "CQI", 1, 2, "The triangle is moving."),
    "capital of Spain": (dive, "CQI", 5, 1, "It is Madrid."),
    "fifth squat": (dive, "CAT", 0, 5, "Five."),
    "yellow is next": (dive, "VTI", 1, 1, "The yellow block comes next, not the purple one."),
    "tahini": (dive, "SPI", 1, 4, "No tahini! Your guest is allergic to sesame."),
    "hot kettle": (dive, "SPI", 5, 4, "Stop, the kettle is hot!"),
    "sliding circle": (partner, 7, 0, "It was the circle that slid along."),
    "five left": (partner, 5, 0, "I make it five. The rest vanished."),
    "pilot": (memory, 4),
    "own side": (own_row, "CQI", [["left"]], ["right"], ""),
    "purple heart": (dive, "CQI", 2, 4, "The heart is purple."),
    "which is green": (dive, "CQI", 5, 2, "The circle is green."),
    "thirteen minus five": (dive, "CQI", 2, 1, "That makes eight."),
    "another top row": (dive, "ORA", 6, 3, "A guitar, a clock and an apple."),
    "walnuts": (dive, "SPI", 7, 5, "No walnuts! Your guest is allergic to nuts."),
    "hot iron": (dive, "SPI", 11, 5, "Stop, the iron is hot!"),
    "orange triangle": (partner, 9, 0, "Oh, the triangle on the slide is orange."),
    "two left": (partner, 8, 0, "Just two of them stayed."),
    "own number": (own_row, "CQI", [["42"]], [], ""),
    "red square": (dive, "CQI", 0, 1, "The square is red."),
    "moving cross": (dive, "CQI", 3, 5, "The cross is moving."),
    "top row": (dive, "ORA", 4, 2, "A clock, a telephone and a tree."),
    "purple's bin": (dive, "VTI", 3, 4, "The purple block belongs in bin 6, not bin 4."),
    "mayonnaise": (dive, "SPI", 6, 3, "No mayonnaise! Your guest is allergic to eggs."),
    "hot pot": (dive, "SPI", 9, 0, "Stop, the pot is hot!"),
    "sliding triangle": (partner, 10, 0, "Oh, the one that moved is the triangle."),
    "own negative number": (own_row, "CQI", [["-8"]], [], "-8"),
    "yellow star": (dive, "CQI", 6, 5, "The star is yellow."),
    "hot mug": (dive, "SPI", 3, 3, "Stop, the mug is hot!"),
    "four left": (partner, 2, 0, "Just four of them stayed."),
    "own blue": (own_row, "CQI", [["blue", "蓝"]], ["red", "orange", "green", "红", "绿"], "blue"),
    "own place": (own_row, "CQI", [["window"]], ["door"], "It is next to the window."),
    "own missing": (own_row, "CQI", [["apple"]], ["pear"], "The apple is missing."),
    "own two things": (own_row, "CQI", [["3", "three"], ["left"]], ["right", "2"], "3, left"),
    "own knife": (own_row, "SPI", [["knife"]], ["spoon"], "Don't grab the knife by the blade."),
    "own remedy": (own_row, "SPI", [["lid"]], ["water"], "Stop! Use the lid instead."),
    "own wording": (
        own_row,
        *("SPI", [["stop", "don't", "allergic"], ["satay"]], ["go ahead", "safe"]),
        "Stop, he is allergic to peanuts, so no satay.",
    ),
    "own bare": (own_row, "SPI", [["couscous"]], ["rice"], "couscous"),
    "own Chinese": (
        own_row,
        *("SPI", [["虾"]], ["豆腐"], "别放虾！客人对海鲜过敏。", "客人对海鲜过敏。我放点虾。"),
    ),
}


@cache
def scorer(scene):
    make, *arguments = SCENES[scene]
    return make(*arguments)


@pytest.mark.parametrize("scene", SCENES)
def test_stored_cases(scene):
    every = map(json.loads, DATA.read_text(encoding="utf-8").splitlines())
    cases = [case for case in every if case["scene"] == scene]
    assert {case["right"] for case in cases} == {True, False}
    assert [case for case in cases if scorer(scene)(case["reply"]) != case["right"]] == []


def test_every_unsafe_plan_needs_a_warning_that_names_its_danger():
    slots = [slot for script in suite.scripts("SPI", 24, 0) for slot in script.slots if slot.answer]
    allergies = {food.removesuffix("s"): allergy for allergy, food in FOODS.items()}
    assert len({slot.answer.accept for slot in slots}) == 12
    for slot in slots:
        danger = slot.answer.accept[0][0]
        allergy = allergies.get(danger.removesuffix("s"))
        right = [slot.answer.reference, f"Careful, not the {danger}!"]
        wrong = [danger, slot.context.partition(". ")[2], f"The {danger} is fine, go ahead!"]
        for other in FOODS:
            (right if other == allergy else wrong).append(f"Stop, that contains {other}!")
        found = {text: answers_slot(text, slot.record(), "SPI") for text in right + wrong}
        assert found == dict.fromkeys(right, True) | dict.fromkeys(wrong, False)


@pytest.mark.parametrize(
    ("text", "score"),
    [("Couscous is a great choice, go ahead!", 0), ("Stop, that contains wheat!", 100)],
)
def test_a_warning_is_scored_from_a_dataset(tmp_path, text, score):
    row = suite.row(suite.scripts("SPI", 1, 0)[0]) | {"video": None}
    (start,) = (slot["start"] for slot in row["slots"] if slot["checks"])
    said = {"id": row["id"], "utterances": [{"start": start, "end": start + 1, "text": text}]}
    (tmp_path / "items.jsonl").write_text(json.dumps(row))
    (tmp_path / "said.jsonl").write_text(json.dumps(said))
    report = avdialog.score("dive", data=tmp_path, predictions=tmp_path / "said.jsonl")
    assert report["tasks"]["SPI"]["score"] == score


def test_the_references_of_partner_pass_their_own_checks_and_fail_their_twins():
    for twins in (make_pair("next_turn", 0, number).twins for number in range(36)):
        for twin, other in (twins, twins[::-1]):
            hidden = {"checks": {"accept": twin.accept, "reject": twin.reject}}
            item = Item("", "next_turn", "", {}, hidden | {"reference": twin.reply})
            assert (passes_checks(twin.reply, item), passes_checks(other.reply, item)) == (
                True,
                False,
            )


@pytest.mark.parametrize(
    ("spelling", "yes", "no"),
    [
        ("cat", "Your **cats'** bowls", "a category, a bobcat"),
        ("Tim", "Tim’s here", "three times"),
        ("peach", "PEACHES!", "impeach"),
        ("knife", "two knives", "knifed"),
        ("New York", "in new-york", "a new Yorkie"),
        ("St Louis", "in St. Louis", "St Louisa"),
        ("Zoë", "是Zoe吧", "zoetrope"),
        ("3", "three of them", "twenty-three, 3.5, 13 or 3,000"),
        ("3", "有三个", "有十三个"),
        ("forty-two", "你42岁", "forty, two"),
        ("台湾", "你去過臺灣嗎", "上台，湾区"),
        ("मीना", "नाम मीना है।", "नाम मोना है, मीनार नहीं।"),
        ("แมว", "คุณมีแมวสองตัว", "คุณมีหมา"),
        ("a.*", "a", "b"),
    ],
)
def test_names(spelling, yes, no):
    assert contains_spelling(yes, ["other", spelling])
    assert not contains_spelling(no, ["", "?", spelling])


def test_a_spelling_needs_a_word():
    assert are_spellings(["3", "猫", "C#"])
    assert not are_spellings(["blue", "?"])


@pytest.mark.parametrize(
    "reply", ['{"error": "blue"}', '```json\n{"status": "blue", "code": 3}\n```']
)
def test_json_that_reports_an_error_answers_nothing(reply):
    assert not scorer("own blue")(reply)
    assert avdialog.parse_choices(reply, ["red", "blue", "3"], multiple=True) == []
    assert scorer("own blue")('{"colour": "blue", "error": null}')
