"""Each way in which the strict rules depart from the official ones, with both scores."""

import json
import math

import pytest

import avdialog
from support.levels import YES_NO, row, rows, write_levels, write_predictions

DOG = {"bbox": {"dog_1": [64, 36, 256, 144]}, "original_wh": [640, 360]}
DOG_BOX = [0.1, 0.1, 0.5, 0.5]
FOUND = str({"dog_1": DOG_BOX})
TRACK = {
    "bbox": {f"frame_{n}": None if n < 2 else [64, 36, 256, 144] for n in range(10)},
    "original_wh": [640, 360],
}


def track(absent, box=DOG_BOX):
    frames = (f'"frame_{n}": {absent if n < 2 else box}' for n in range(10))
    return "{" + ", ".join(frames) + "}"


def counting(semantic, rmse):
    return 50 * (semantic + 1 - math.tanh(0.3 * rmse))


def localization(overlap, rmse):
    return 70 * overlap + 30 * (1 - math.tanh(rmse))


def choice(label, options):
    return [row(label, options=options)]


def check(label="yes", id="pre_0", **fields):
    return row(label, id, options=YES_NO, **fields)


FORMAL = row("yes", options=YES_NO)
DOGS = rows([{"dog": 2}] * 10)
RIGHT = ['{"dog": 2}'] * 5
HALF = counting(0.5, math.sqrt(49 / 2))
ONE_IN_TEN = localization(0.1, math.sqrt(0.9))
EXTRAS = str({"dog_1": DOG_BOX, **{f"dog_{n}": [0.8, 0.8, 0.9, 0.9] for n in range(2, 11)}})
TEN_LABELS = [[n % 10] for n in range(264)]

# name: (folder, rows, replies, official, strict)
QUIRKS = {
    "missing replies": ("AVM", rows(["yes"] * 10), ["yes"] + [None] * 9, 100, 10),
    "null slots and a short file": ("AVM", rows(["yes"] * 10), ["yes", ...], 100, 10),
    "wrong check, two formal rows": (
        "ASQA",
        [FORMAL, FORMAL, check()],
        ["yes", "yes", "no"],
        50,
        0,
    ),
    "wrong check placed first": ("ASQA", [check(), FORMAL], ["no", "yes"], 100, 0),
    "null check": ("ASQA", [FORMAL, check()], ["yes", None], 100, 0),
    "void check": (
        "VSQA_I",
        [FORMAL, check(None), check(text=None)],
        ["yes", "no", "no"],
        100,
        100,
    ),
    "live check beside a void": (
        "VSQA_I",
        [FORMAL, check(None), check()],
        ["yes", "", "no"],
        100,
        0,
    ),
    "cue without a space": ("AVM", choice("yes", "avm_options_list"), ["Answer:yes"], 0, 100),
    "trailing newline": ("AVQA", choice("left", None), ["left\n"], 0, 100),
    "underscore": ("AVQA", choice("electric_bass", "avqa_cls_list"), ["electric bass"], 0, 100),
    "decimal count": ("AVQA", choice("3", None), ["3.0"], 0, 100),
    "count in words": ("AVQA", choice("3", None), ["three"], 0, 100),
    "undefined options key": ("VSQA_V", choice("3", "how_many"), ["a total of 3"], 0, 100),
    "refusal": ("VAH", choice("no", "vah_options_list"), ["I have no way to hear it"], 100, 0),
    "undecided": ("AVH", choice("yes", "avh_options_list"), ["yes or no"], 100, 0),
    "undecided count": ("AVQA", choice("3", None), ["3 or 4"], 100, 0),
    "thinking": ("AVH", choice("no", "avh_options_list"), ["<think>no?</think>yes"], 0, 0),
    "misspelt option": ("VSQA_I", choice("purple", "get_from_color"), ["It is purple."], 0, 100),
    "check with a stop": ("AVSQA", [row("cube"), row("yes", "pre_0")], ["cube", "Yes."], 0, 100),
    "words around the marks": ("AVSQA", [row("cube")], ["It is #cube#"], 0, 100),
    "repeated part": ("AVSQA", [row("cube;cone")], ["#Cone; cube; cube;#"], 0, 100),
    "answer= before boxes": ("AVL", [row(DOG)], [f"answer={FOUND}"], 0, 100),
    "fenced counts": ("AMIC", DOGS[:1], ['```json\n{"dog": 2}\n```'], 0, 100),
    "wrong counts": ("AMIC", DOGS, RIGHT + ['{"cat": 1}'] * 5, 29.9, HALF),
    "garbage counts": ("AMIC", DOGS, RIGHT + ["%%"] * 5, counting(0.5, math.sqrt(2)), HALF),
    "long counts": ("AMIC", DOGS, RIGHT + ["x" * 300] * 5, 100, HALF),
    "unusable count": ("AMIC", DOGS[:1], ['{"dog": "many"}'], counting(1, 2), counting(1, 7)),
    "count as a word": ("AMIC", DOGS[:1], ['{"dog": "two"}'], counting(1, 2), 100),
    "class denied": ("VMIC", DOGS[:1], ['{"dog": 0, "cat": 0}'], counting(1, 2), 0),
    "error for boxes": ("AVLG", [row(TRACK)], ['{"error": "I cannot see"}'], 20, 0),
    "huge count": ("AMIC", DOGS[:1], ['{"dog": 99}'], counting(1, 20), counting(1, 7)),
    "many on both sides": ("VMIC", rows([{"cat": "12"}]), ['{"cat": 30, "x": 1}'], 100, 100),
    "class in capitals": ("AMIC", DOGS[:1], ['{"Dog": 2}'], 0, 100),
    "empty boxes": ("AVL", rows([DOG] * 10), [FOUND] + ["{}"] * 9, 14.8, ONE_IN_TEN),
    "garbage boxes": ("AVL", rows([DOG] * 10), [FOUND] + ["%%"] * 9, 37.0, ONE_IN_TEN),
    "extra boxes": ("AVL", [row(DOG)], [EXTRAS], 99.999, localization(1, 1)),
    "thousandths in AVLG": ("AVLG", [row(TRACK)], [track(None, [100, 100, 500, 500])], 20, 100),
    "absent as null": ("AVLG", [row(TRACK)], [track("null")], 20, 100),
    "absent as a list": ("AVLG", [row(TRACK)], [track([])], 80, 100),
    "garbage track": ("AVLG", [row(TRACK)], ["%%"], 20, 0),
    "fused indexes": ("VAR", rows([[1, 3]]), ["[1,3]"], 0, 100),
    "fused after zero": ("VAR", rows([[0, 3]]), ["[0,3]"], 83.3, 100),
    "order": ("AVR", rows([[5]]), ["[5, 2]"], 58.3, 83.3),
    "set order": ("AVR", rows([[1]]), ["[1, 8]"], 58.333, 83.3),
    "empty label": ("VAR", rows([[]]), ["[]"], 50, 100),
    "refusal on an empty label": ("VAR", rows([[]]), ["I cannot hear."], 50, 0),
    "repeats in the labels": ("VAR", rows(TEN_LABELS), map(str, TEN_LABELS), 83.8, 100),
    "a long label": ("VAR", rows([[*range(7)]]), [str([*range(7)])], 30, 100),
    "one reply lists all": ("VAR", rows([[0], [0]]), ["[0]", str([*range(7)])], 52.8, 59.4),
}


@pytest.fixture
def score(tmp_path):
    def both(data, replies):
        levels = write_levels(tmp_path / "levels", **data)
        predictions = write_predictions(tmp_path / "model", **replies)
        reports = [
            avdialog.score("avi", levels, predictions, rules=r) for r in ("official", "strict")
        ]
        return [next(iter(report["tasks"].values())) for report in reports]

    return both


@pytest.mark.parametrize("name", QUIRKS)
def test_quirk(name, score):
    folder, entries, replies, official, strict = QUIRKS[name]
    results = score({folder: entries}, {folder: list(replies)})
    assert [result["score"] for result in results] == pytest.approx([official, strict], abs=0.06)


def test_a_short_image_file_shifts_the_video_rows_under_official_rules_only(score):
    labels = ["yes", "no"] * 5
    data = {"VSQA_I": rows(labels), "VSQA_V": rows(labels)}
    official, strict = score(data, {"VSQA_I": labels[:9], "VSQA_V": labels})
    assert official["score"] == pytest.approx(100 * 9 / 19, abs=0.002)
    assert "wrong rows" in official["notes"][-2]
    assert strict["score"] == 95


def test_a_long_image_file_shifts_them_the_other_way(score):
    data = {"VSQA_I": rows(["yes"]), "VSQA_V": rows(["no", "yes"])}
    official, strict = score(data, {"VSQA_I": ["yes", "no"], "VSQA_V": ["yes", "no"]})
    assert (official["score"], round(strict["score"])) == (100, 33)
    assert "more predictions than rows (VSQA_I/1)" in strict["notes"][0]


def test_image_and_video_rows_keep_their_ids_apart(score):
    data = {"VSQA_I": [FORMAL], "VSQA_V": [FORMAL, check()]}
    results = score(data, {"VSQA_I": ["yes"], "VSQA_V": ["yes", "no"]})
    assert [result["score"] for result in results] == [50, 50]


def test_pixel_boxes_are_read_as_thousandths_and_counted(score):
    label = {"bbox": {"dog_1": [100, 50, 300, 200]}, "original_wh": [640, 360]}
    official, strict = score({"AVL": [row(label)]}, {"AVL": ["{'dog_1': [100, 50, 400, 250]}"]})
    assert 30 < official["score"] < 40
    assert strict["score"] == pytest.approx(official["score"], abs=0.002)
    assert strict["rescaled_boxes"] == 1


@pytest.mark.parametrize(
    ("folder", "entries", "replies", "cause", "strict"),
    [
        ("AVM", rows(["yes"]), [None], "all replies are missing (AVM/0)", 0),
        ("AVQA", rows(["3", "4"]), ["3", 4], '"predict" is not a string (AVQA/1)', 100),
        ("AVM", [row("yes", options=["yes", "no"])], ["yes"], "inline list (AVM/0)", 100),
        ("AVL", [row(DOG)], ["{1: [0, 0, 1, 1]}"], "key is not a string (AVL/0)", 0),
        ("VAR", rows([[2]]), ["²"], "no number (VAR/0)", 0),
        ("AMIC", DOGS[:1], ["x" * 300], "leaves none (AMIC/0)", 0),
    ],
)
def test_what_stops_the_official_scorer_is_named(score, folder, entries, replies, cause, strict):
    official, ours = score({folder: entries}, {folder: replies})
    assert (official["score"], official["low"]) == (None, None)
    assert cause in official["reason"]
    assert ours["score"] == strict
    json.dumps([official, ours], allow_nan=False)


def test_an_empty_count_label_zeroes_counting_under_official_rules_only(score):
    official, strict = score({"AMIC": rows([{"dog": 2}, {}])}, {"AMIC": ['{"dog": 2}', "{}"]})
    assert (official["score"], strict["score"]) == (25, 100)
    assert "AMIC/1" in official["notes"][0]


def test_replies_without_an_answer_are_counted_apart_from_wrong_ones(score):
    entries = rows(["yes"] * 4, options="avm_options_list")
    _, strict = score({"AVM": entries}, {"AVM": ["yes", "no", "Hmm.", None]})
    assert (strict["score"], strict["unanswered"], strict["missing"]) == (25, 2, 1)
