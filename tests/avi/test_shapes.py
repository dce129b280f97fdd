"""Boxes, counts and rankings in models' own shapes score as the asked shape does."""

import json

import pytest

import avdialog
from avdialog.benchmarks.avi.scoring.scores import prediction_views, task_statistics
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from support.levels import row, write_levels, write_predictions

SIZE = [640, 360]
DOG, HARP = [64, 180, 256, 144], [384, 36, 128, 72]
XY, YX, FRACTIONS = [100, 500, 500, 900], [500, 100, 900, 500], [0.1, 0.5, 0.5, 0.9]
HARP_XY, HARP_YX = [600, 100, 800, 300], [100, 600, 300, 800]
LABELS = {
    "AVL": {"bbox": {"dog_1": DOG, "small-harp_1": HARP}, "original_wh": SIZE},
    "AVLG": {"bbox": {f"frame_{n}": DOG if n < 2 else None for n in range(3)}, "original_wh": SIZE},
    "AMIC": {"dog": 2, "small_harp": 1},
    "VAR": [3, 1],
}


def tokens(name, *boxes):
    points = (f"<|box_start|>({a},{b}),({c},{d})<|box_end|>" for a, b, c, d in boxes)
    return f"<|object_ref_start|>{name}<|object_ref_end|>{''.join(points)}"


def labelled(key, dog, harp):
    return [{key: dog, "label": "dog"}, {key: harp, "label": "Small harp"}]


QWEN, GEMINI = labelled("bbox_2d", XY, HARP_XY), labelled("box_2d", YX, HARP_YX)
CORNERS = dict(zip(("ymin", "xmin", "ymax", "xmax"), YX, strict=True))
RIGHT = {
    "AVL": [
        f"Here they are:\n```json\n{json.dumps(QWEN, indent=1)}\n```\nSee [1].",
        GEMINI,
        {"reasoning": "I hear two.", "boxes": GEMINI},
        {"answer": json.dumps(GEMINI)},
        "\n".join(map(json.dumps, QWEN)),
        {"dog_1": {"box_2d": YX}, "small harp 1": [HARP_XY]},
        {"dog": CORNERS, "small_harp1": [HARP_XY[:2], HARP_XY[2:]]},
        [{"dog_1": FRACTIONS}, {"small-harp_1": "(600,100),(800,300)"}],
        f"{{dog_1: {XY}, small_harp_1: {HARP_XY}}}",
        f"[Final: {{'dog_1': {XY}, 'small_harp_1': {HARP_XY}}}]",
        f"I hear {tokens('the dog', XY)} and {tokens('small harp', HARP_XY)}.",
        "dog(100,500),(500,900) small harp(600,100),(800,300)",
        "<ref>dog</ref><box>(100,500),(500,900)</box><ref>small harp</ref><box>(600,100),(800,300)",
    ],
    "AVLG": [
        {"0": FRACTIONS, "1": FRACTIONS, "2": None},
        {"Frame 1": XY, "Frame 2": XY, "Frame 3": "None"},
        {"frames": {"frame_0": {"box_2d": YX}, "frame_1": [{"bbox_2d": XY, "label": "dog"}]}},
        [{"frame": n, "bbox_2d": XY, "label": "dog"} for n in (1, 0)],
        [{"box_2d": box, "label": f"frame_{n}"} for n, box in enumerate([YX, YX, None])],
        [{"frame_0": XY}, {"frame_1": XY}],
        [FRACTIONS, FRACTIONS, None],
        "frame_0: <|box_start|>(100,500),(500,900)<|box_end|>\nframe_1: (100,500),(500,900)",
    ],
    "AMIC": [
        {"result": {"counts": {"Dog": "2", "small harp": 1.0}}},
        {"dog": "two", "small-harp": {"count": 1}, "total": 3, "cat": 0},
        [{"label": "dog", "count": 2}, {"name": "small harp", "count": 1}],
        [["dog", 2], ["small harp", 1]],
        [*QWEN, QWEN[0]],
        [{"point": [n, n], "label": name} for n, name in enumerate(["dog", "dog", "small harp"])],
        {"dog": [XY, XY], "small_harp_1": HARP_XY},
        tokens("dog", XY, XY) + tokens("small harp", HARP_XY),
    ],
    "VAR": [
        {"matches": [3, 1], "scores": [0.9, 0.8]},
        {"answer": "3, 1"},
        [{"index": 3, "score": 0.9}, {"index": 0, "match": False}, {"index": 1, "score": 0.5}],
        ["clip 3", "audio_1"],
        'I weighed {"0": 0.1, "3": 0.9}. So: [3, 1]',
        "Clip 3 (confidence 0.9), then clip 1.",
    ],
}
NO_ANSWER = {
    "AVL": [
        {"dog_1": "I cannot see it"},
        {"bbox_2d": XY},
        [{"point_2d": [300, 700], "label": "dog"}],
        json.dumps(QWEN)[:-30],
        {"dog_1": [True, False, True, True]},
    ],
    "AVLG": [
        {"error": "I cannot see the frames"},
        {"answer": None},
        [],
        QWEN[:1],
        [{"time": 0.5, "bbox_2d": XY}],
        {"dog_1": FRACTIONS},
        f'{{"frame_0": {{"bbox_2d": {XY}}}, "frame_1": {{"bbox',
    ],
    "AMIC": [{"dog": "I cannot hear one"}, {"dog": None}, {"count": 3}, ["dog"], {"code": 503}],
    "VAR": [{"error": "I cannot hear clip 3"}, {"bbox": [3, 1]}, FRACTIONS, [-1], [[3], [1]]],
}


def cases_of(table):
    return [(task, reply) for task, replies in table.items() for reply in replies]


def evidence_of(task, replies, label=None, **verdicts):
    hidden = {"id": "0", "label": label or LABELS[task]}
    inputs = {"images": ["a.jpg"] * 3}
    items = [Item(f"{task}/{n}", task, str(n), inputs, hidden) for n in range(len(replies))]
    texts = [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies]
    lines = {
        i.key: JournalRecord(i.key, output={"text": t}) for i, t in zip(items, texts, strict=True)
    }
    return items, TrialOutputs(lines, verdicts, {}, (), (), imported=True)


def scored(task, *replies, **options):
    statistics = task_statistics(task, *evidence_of(task, replies, **options), True)
    sums = dict(zip(statistics.columns, statistics.table().sum(axis=0), strict=True))
    score = statistics.reduce({**sums, "n": len(replies)})["score"]
    return round(float(score), 1), statistics.counts["unanswered"]


@pytest.mark.parametrize(("task", "reply"), cases_of(RIGHT))
def test_a_known_shape_earns_what_the_asked_one_does(task, reply):
    assert scored(task, reply) == (100, 0)


@pytest.mark.parametrize(("task", "reply"), cases_of(NO_ANSWER))
def test_an_unknown_shape_is_no_answer(task, reply):
    assert scored(task, reply) == (0, 1)
    [reading] = prediction_views(task, *evidence_of(task, [reply]), True).values()
    assert reading.outcome == "unanswered"


def test_several_boxes_in_a_frame_or_one_in_no_frame_earn_nothing_there():
    assert scored("AVLG", {"frame_0": [XY, HARP_XY], "frame_1": XY}) == (66.7, 0)
    assert scored("AVLG", {"frame_0": XY, "frame_1": XY, "the last": XY}) == (66.7, 0)


def test_a_class_may_be_named_as_a_remark_is():
    assert scored("AMIC", {"note": 2}, label={"note": 2}) == (100, 0)


def test_a_page_draws_geminis_box_where_it_is():
    [reading] = prediction_views("AVL", *evidence_of("AVL", [GEMINI]), True).values()
    assert reading.marks[0].box == pytest.approx(FRACTIONS)


def test_rewriting_does_not_turn_geminis_boxes():
    rewritten = json.dumps({"dog_1": YX, "small-harp_1": HARP_YX})
    verdicts = {"AVL/0": JournalRecord("AVL/0", output={"text": rewritten})}
    assert scored("AVL", GEMINI, rewrite=verdicts) == (100, 0)


def test_qwens_scale_is_settled_by_the_other_replies_or_not_at_all(tmp_path):
    label = {"bbox": {"dog_1": [64, 36, 128, 72]}, "original_wh": SIZE}
    either = [{"bbox_2d": [100, 100, 300, 300], "label": "dog"}]
    pages = prediction_views("AVL", *evidence_of("AVL", [either, QWEN], label), True)
    assert pages["AVL/0"].marks[0].box == pytest.approx([0.1, 0.1, 0.3, 0.3])
    assert scored("AVL", either, QWEN, label=label)[1] == 0

    levels = write_levels(tmp_path / "levels", AVL=[row(label)])
    saved = write_predictions(tmp_path / "model", AVL=[json.dumps(either)])
    alone = avdialog.score("avi", levels, saved)["tasks"]["AVL"]
    assert (alone["score"], alone["unanswered"]) == (0, 1)
    assert "Qwen2.5" in alone["notes"][0]
