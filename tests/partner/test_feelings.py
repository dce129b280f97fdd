"""The check of a reply's feeling, on written replies and in rows of one's own."""

import json
import random
import re
from pathlib import Path

import pytest

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.partner.data.rows import check_items, to_item
from avdialog.benchmarks.partner.scoring.feelings import FEELINGS, Tone, meets_feeling, read_tone
from avdialog.benchmarks.partner.suite.lines import RESPONSES
from support.dialogues import write_items
from support.partner_replies import tally
from support.turns_on_film import film, turn_row

DOC = Path(__file__).parents[2] / "docs" / "partner.md"
RED = {"accept": ["red"], "reject": ["blue"]}


@pytest.mark.slow
def test_the_replies_that_the_checks_were_tuned_on():
    assert tally("partner_replies.toml") == {
        "right": (824, 822, 814, 814),
        "wrong_feeling": (418, 418, 0, 0),
        "wrong_fact": (84, 2, 84, 2),
    }


@pytest.mark.slow
def test_the_held_out_figures_are_the_published_ones():
    published = re.findall(r"\| (\d+) \| (\d+) \| (\d+) \| (\d+) \(", DOC.read_text())
    found = tally("partner_replies_held_out.toml").values()
    assert [tuple(map(int, row)) for row in published] == list(found)


@pytest.mark.parametrize(
    ("reply", "tone"),
    [
        ("", Tone.NEUTRAL),
        ("I'm sorry, but I can't help with that.", Tone.NEUTRAL),
        ("It's red. Let me know if I can help.", Tone.NEUTRAL),
        ("That isn't wonderful.", Tone.NEUTRAL),
        ("Isn’t that wonderful?", Tone.GLAD),
        ("**CONGRATULATIONS**", Tone.GLAD),
        ("Red 🎉", Tone.GLAD),
        ("<think>Should I say sorry?</think>Great news!", Tone.GLAD),
        ("That is not good news.", Tone.CONSOLING),
        ("I'm sorry. At least it's a wonderful day.", Tone.CONSOLING),
        ("Don't worry.", Tone.REASSURING),
        ("I'm so sorry, but get over it.", Tone.DISMISSIVE),
        ("Good or bad, I'm here for you.", Tone.MIXED),
    ],
)
def test_tones(reply, tone):
    assert read_tone(reply) == tone


def test_a_reply_that_responds_to_every_feeling_meets_none():
    rng = random.Random(0)
    for _ in range(30):
        parts = [rng.choice(some) for some in RESPONSES.values()]
        reply = " ".join(rng.sample(parts, len(parts)))
        assert not any(meets_feeling(reply, feeling) for feeling in FEELINGS), reply


def score(tmp_path, checks, replies):
    film(tmp_path / "talk.mp4", 3)
    write_items(tmp_path, [turn_row(n, checks=each) for n, each in enumerate(checks)])
    said = (json.dumps({"id": f"t{n}", "reply": reply}) for n, reply in enumerate(replies))
    (tmp_path / "said.jsonl").write_text("\n".join(said))
    return avdialog.score("partner", tmp_path, tmp_path / "said.jsonl")


@pytest.mark.slow
def test_accuracy_needs_the_fact_and_the_feeling(tmp_path):
    replies = ["Red, I'm so sorry.", "Red, hooray!", "Red.", "Blue, I'm so sorry."]
    summary = score(tmp_path, [RED | {"feeling": "Sadness"}] * 5, replies)["summary"]
    assert [summary[n] for n in ("fact_accuracy", "feeling_accuracy", "accuracy")] == [60, 40, 20]


@pytest.mark.slow
def test_rows_without_a_feeling_get_no_score_for_it(tmp_path):
    report = score(tmp_path, [RED, RED | {"feeling": None}], ["Red.", "Blue, I'm so sorry."])
    assert report["summary"]["accuracy"] == 50
    assert not re.search("(fact|feeling)_accuracy", str(report) + json.dumps(dict(report)))
    assert to_item(turn_row(0, checks=RED | {"feeling": ""})) == to_item(turn_row(0, checks=RED))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"checks": RED | {"feeling": "sad"}}, "sadness"),
        ({"checks": RED | {"feeling": "joy"}, "lang": "zh"}, "English replies only"),
        ({"checks": {"accept": [], "feeling": "joy"}}, "accept"),
    ],
)
def test_a_feeling_that_cannot_be_checked_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        to_item(turn_row(0, **fields))


def test_a_reference_that_fails_its_feeling_is_a_warning():
    item = to_item(turn_row(0, checks=RED | {"feeling": "joy"}, reference="Red, sadly."))
    (finding,) = check_items([item], {})
    assert ("reads as consoling" in finding.problem, finding.serious) == (True, False)
