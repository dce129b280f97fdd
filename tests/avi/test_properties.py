import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.benchmarks.avi.data.predictions import read_predictions
from avdialog.benchmarks.avi.data.rows import read_levels
from avdialog.benchmarks.avi.scoring.scores import aggregates, task_statistics
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from support.levels import GOLDEN

DATA = read_levels(GOLDEN / "levels", TASKS)
REPLIES = {
    model: {line.key: line for line in read_predictions(GOLDEN / "predictions" / model, DATA)}
    for model in ("clean", "messy", "perfect")
}
GARBLED = st.one_of(
    st.none(),
    st.text("!?#*{[(:;'\"\\<>|~ \n\0\ufffdqxz", max_size=400),
    st.sampled_from(
        ["I cannot help with that.", "<think>yes [0] {}", "{'frame_0': [0.1,", "x" * 999]
    ),
)
# Real keys and real values, in no arrangement that answers anything.
LEAVES = st.none() | st.booleans() | st.sampled_from(["I cannot see frame 1", "", "n/a", -1, 0.5])
OTHER_KEYS = st.sampled_from(["error", "message", "status", "code", "note", "confidence"])
JUNK = st.recursive(
    LEAVES | st.integers(0, 3) | st.just([0.1, 0.1, 0.9, 0.9]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(OTHER_KEYS, inner, max_size=3),
    max_leaves=6,
)
UNKNOWN_OBJECT = st.dictionaries(OTHER_KEYS, JUNK, min_size=1, max_size=3).filter(
    lambda found: not any(value == [0.1, 0.1, 0.9, 0.9] for value in found.values())
)
WRONG_SHAPE = st.one_of(
    UNKNOWN_OBJECT,
    st.lists(UNKNOWN_OBJECT, min_size=1, max_size=10),
    st.dictionaries(st.sampled_from(["answer", "results"]), UNKNOWN_OBJECT | LEAVES, min_size=1),
    st.dictionaries(st.sampled_from(["frame_0", "frame_1", "dog_1"]), st.just("n/a"), min_size=1),
    st.sampled_from(
        [
            {"error": "blocked", "answer": {}},
            {"error": "blocked", "frame_0": None, "matches": []},
            {"frame_77": None},
            [{"time": 1.5, "bbox_2d": [0, 0, 999, 999]}],
            [0.1, 0.1, 0.9, 0.9],
            [{}] * 10,
            [[]],
        ]
    ),
).map(json.dumps)
KEYS = [
    "dog",
    "dog_1",
    "frame_0",
    "tie",
    3,
    "answer",
    "label",
    "bbox_2d",
    "box_2d",
    "frame",
    "count",
]
SHAPED = ["AMIC", "VMIC", "AVL", "AVLG", "VAR", "AVR"]
ANYTHING = st.one_of(
    st.text(),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from(KEYS), inner),
    ).map(repr),
    st.sampled_from(["[" * 5000, "{" * 5000 + "}" * 5000, "9" * 5000, "{'dog': 1e999}", "\ud800"]),
)


def score(task, items, replies, strict=True, verdicts=None):
    outputs = TrialOutputs(replies, verdicts or {}, {}, (), (), imported=True)
    statistics = task_statistics(task, items, outputs, strict)
    if statistics.unscored or not statistics.groups:
        return None
    sums = dict(zip(statistics.columns, statistics.table().sum(axis=0), strict=True))
    sums["n"] = len(statistics.groups)
    return statistics.reduce({k: np.array([float(v)]) for k, v in sums.items()})["score"][0]


@pytest.mark.parametrize("task", DATA.tasks)
@given(data=st.data())
def test_a_missing_or_garbled_reply_never_raises_a_strict_score(task, data):
    items = DATA.tasks[task]
    replies = dict(REPLIES[data.draw(st.sampled_from(list(REPLIES)))])
    before = score(task, items, replies)
    for item in data.draw(st.lists(st.sampled_from(items), min_size=1, max_size=3)):
        if data.draw(st.booleans()):
            replies.pop(item.key, None)
        else:
            text = data.draw(GARBLED | WRONG_SHAPE)
            replies[item.key] = JournalRecord(item.key, output={"text": text})
        after = score(task, items, replies)
        assert after <= before + 1e-9
        before = after


@pytest.mark.parametrize("task", SHAPED)
@given(WRONG_SHAPE)
def test_json_of_the_wrong_shape_is_unanswered_and_earns_nothing(task, text):
    items = DATA.tasks[task]
    replies = {item.key: JournalRecord(item.key, output={"text": text}) for item in items}
    outputs = TrialOutputs(replies, {}, {}, (), (), imported=True)
    assert task_statistics(task, items, outputs, True).counts["unanswered"] == len(items)
    assert score(task, items, replies) == 0


@pytest.mark.parametrize("task", [task for task in DATA.tasks if task not in SHAPED])
@pytest.mark.parametrize("form", ['{"error": {"code": %s}}', '[{"status": %s}]', '{"id": %s}'])
def test_a_status_that_happens_to_hold_the_label_earns_nothing(task, form):
    items = DATA.tasks[task]
    texts = {item.key: form % json.dumps(item.hidden["label"]) for item in items}
    replies = {key: JournalRecord(key, output={"text": text}) for key, text in texts.items()}
    close = {
        key: JournalRecord(key, output={"similarity": 1, "error_probability": 0}) for key in texts
    }
    assert score(task, items, replies, verdicts={"fense": close}) == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"dogs": 3}', 100),
        ('{"count": 3, "confidence": 1}', 100),
        ('{"note": "a } b", "answer": 3}', 100),
        ('3 {"confidence": "high"}', 100),
        ('{"error": {"code": 3}}', 0),
        ('```json\n{"result": {"confidence": 3}}\n```', 0),
    ],
)
def test_a_number_in_json_is_a_count_unless_it_is_a_status(text, expected):
    items = [Item("AVQA/0", "AVQA", "0", {}, {"id": "0", "label": "3"})]
    assert (
        score("AVQA", items, {"AVQA/0": JournalRecord("AVQA/0", output={"text": text})}) == expected
    )


def test_the_same_swap_does_raise_official_scores():
    items, replies = DATA.tasks["AVM"], REPLIES["clean"]
    without = [{k: line for k, line in replies.items() if k != item.key} for item in items]
    assert max(score("AVM", items, some, False) for some in without) > score("AVM", items, replies)


def test_stray_numbers_do_not_ease_the_repeat_penalty():
    hidden = {"id": "0", "candidates": 10}
    items = [Item(f"VAR/{n}", "VAR", str(n), {}, {**hidden, "label": [n % 10]}) for n in range(40)]
    same = {item.key: JournalRecord(item.key, output={"text": "[0]"}) for item in items}
    garbled = {**same, "VAR/1": JournalRecord("VAR/1", output={"text": "Error 503"})}
    assert score("VAR", items, garbled) <= score("VAR", items, same)


@given(
    st.floats(-1, 1), st.floats(0, 1), GARBLED.filter(lambda t: not any(map(str.isalnum, t or "")))
)
def test_no_caption_never_beats_a_wrong_one(similarity, error, garbled):
    items = [Item("AVC/0", "AVC", "0", {}, {"id": "0", "label": ["A dog barks."]})]

    def fense(text, cosine):
        verdict = JournalRecord("AVC/0", output={"similarity": cosine, "error_probability": error})
        reply = {"AVC/0": JournalRecord("AVC/0", output={"text": text})}
        return score("AVC", items, reply, verdicts={"fense": {"AVC/0": verdict}})

    assert fense(garbled, 0.5) <= fense("A cat.", similarity)


@pytest.mark.parametrize("task", ["AMIC", "VMIC", "AVL", "AVLG", "VAR", "AVQA", "AVSQA"])
@given(ANYTHING, st.booleans())
def test_any_reply_gives_a_score_in_range_or_none(task, text, strict):
    items = DATA.tasks[task][:2]
    found = score(
        task, items, {i.key: JournalRecord(i.key, output={"text": text}) for i in items}, strict
    )
    assert found is None or (math.isfinite(found) and 0 <= found <= 100)


def summary(**scores):
    values = {name: np.array([float(value)]) for name, value in scores.items()}
    found = aggregates(values, dominant=True)
    return {name: None if value is None else value[0] for name, value in found.items()}


def test_aggregates_follow_the_published_row():
    stages = {"perception": 54.58, "understanding": 68.97, "reasoning": 69.06}
    scores = {name: stages[task.stage] for name, task in TASKS.items() if task.stage in stages}
    found = summary(**scores, ASQA=29.48, VSQA=62.68, AVSQA=16.50)
    assert [found[name] for name in ("sensation", "overall", "L1")] == pytest.approx(
        [36.22, 57.21, 64.20], abs=0.01
    )
    assert found["L3"] == pytest.approx(found["L2"] * (1 - 0.5 * (69.06 - 54.58) / 69.06))
    unfamiliar = (1 - (62.68 - 29.48) / (62.68 + 29.48)) * 36.22
    assert 2 / (1 / 57.08 + 1 / unfamiliar) == pytest.approx(32.97, abs=0.02)
    assert found["L4"] == pytest.approx(2 / (1 / found["L3"] + 1 / unfamiliar))


def test_an_imbalance_between_ear_and_eye_lowers_l2():
    found = summary(**{**dict.fromkeys(TASKS, 60), "AMIC": 20, "VAR": 20, "AVH": 20})
    assert (found["audio_dominant"], found["visual_dominant"]) == (20, 60)
    assert found["L2"] == pytest.approx(0.5 * found["L1"])


def test_aggregates_of_zeros_are_zero_and_a_missing_task_leaves_them_out():
    assert set(summary(**dict.fromkeys(TASKS, 0)).values()) == {0}
    found = summary(**{task: 50 for task in TASKS if task != "AVSQA"})
    assert [name for name, value in found.items() if value is None] == [
        "sensation",
        "overall",
        "L4",
    ]
