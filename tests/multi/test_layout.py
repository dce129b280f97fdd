"""`items.jsonl`: its rows, its checks and its Parquet."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.data.rows import (
    check_items,
    from_reference,
    is_layout,
    read_layout,
    to_item,
)
from avdialog.benchmarks.multi.prompts import MultiPrompts
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.parquet import open_built_dataset
from support.cases import ROOT
from support.levels import wav

EXAMPLE = re.search(r"```json\n(.*?)```", (ROOT / "docs/multi.md").read_text(), re.DOTALL)[1]
EASY, HARD, DIALOGUE, MEMORY = ROWS = [json.loads(line) for line in EXAMPLE.splitlines()]


def layout(folder, rows):
    folder.mkdir(exist_ok=True)
    (folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for name in "abc":
        (folder / f"{name}.wav").write_bytes(wav())
    return folder


def right(item):
    return {item.hidden["options"][index] for index in item.hidden["answer"]}


def probed(**changes):
    return {**MEMORY, "probe": {**MEMORY["probe"], **changes}}


def test_a_question_as_an_item():
    item = to_item({**HARD, "lang": "zh-CN", "context": ["One.", "Two."], "group_id": 5})
    assert (item.key, item.group) == ("paralinguistic/2", "paralinguistic/5")
    options = ["a cough", "a sigh", "a laugh"]  # on every machine
    assert item.inputs == {
        "lang": "zh",
        "audio": "b.wav",
        "context": "One.\nTwo.",
        "question": HARD["question"],
        "options": options,
        "multiple": True,
        "transcript": None,
    }
    assert right(item) == {"a sigh", "a cough"}
    assert "b.wav" not in MultiPrompts().text(item)


def test_the_prompt_does_not_tell_how_many_are_right():
    assert MultiPrompts().text(to_item({**HARD, "answer": "B"})) == MultiPrompts().text(
        to_item(HARD)
    )


@given(st.permutations(["sad", "Z", "3", "怒", "calm"]), st.text("ab", min_size=1, max_size=3))
def test_a_group_shares_one_order_and_the_answer_follows_it(options, group):
    row = {**EASY, "options": options, "group_id": group}
    twin = to_item({**row, "id": "other", "options": sorted(options), "answer": 3})
    for written, meant in (("e", options[4]), ("Z", "Z"), (["SAD"], "sad")):
        item = to_item({**row, "answer": written})
        assert (item.inputs["options"], right(item)) == (twin.inputs["options"], {meant})
    assert to_item({**row, "shuffle": False}).inputs["options"] == options
    assert right(to_item({**EASY, "options": ["sad", "A"], "answer": "A"})) == {"A"}


def test_the_opening_goes_first_and_once():
    opening = {"text": "Hello.", "emotion": "Fear", "audio": ".\\a.wav"}
    inputs = to_item({**DIALOGUE, "opening": opening}).inputs
    assert inputs["recordings"] == ["a.wav", "c.wav"]
    assert [tuple(line.values()) for line in inputs["script"]] == [
        ("Hello.", "fearful", 0),
        ("I failed.", "sad", 1),
        ("What do I do now?", "neutral", None),
    ]
    assert to_item({**DIALOGUE, "opening": "I failed."}) == to_item(DIALOGUE)
    alone = to_item({**DIALOGUE, "script": None, "opening": "Hi."})
    assert (alone.inputs["script"], alone.hidden["speech"]) == (None, "synthetic")


BAD = [
    ({**EASY, "answer": 1}, "could count from 0 or from 1"),
    ({**EASY, "answer": "D"}, "not among the options"),
    ({**EASY, "answer": ["A", "B"]}, "2 answers, and asks for one"),
    ({**EASY, "options": ["sad", "Sad"]}, "comes twice"),
    ({**EASY, "lang": None}, '"lang" is missing'),
    ({**EASY, "dificulty": "hard"}, 'did you mean "difficulty"'),
    ({**EASY, "task": "emotion_recogniton"}, 'did you mean "emotion_recognition"'),
    ({**DIALOGUE, "script": "Hi."}, "a list of the user's lines"),
    ({**DIALOGUE, "script": ["Hi.", {"emotion": "sad"}]}, '"text" in "script, line 2"'),
    ({**DIALOGUE, "profile": {"scenario": "x"}}, '"goal" in "profile" is missing'),
    (probed(turn=3), "line 3 of 2"),
    (probed(distance=2), '"distance" in "probe" is 2'),
    ([], "not an object"),
]


def test_one_pass_finds_every_bad_row_and_keeps_the_rest(tmp_path):
    dataset = read_layout(layout(tmp_path, [*(row for row, _ in BAD), EASY, EASY]), TASKS)
    expected = [*(said for _, said in BAD), None, f"row {len(BAD) + 1} has the same id"]
    numbered = [(number, said) for number, said in enumerate(expected, 1) if said]
    for problem, (number, said) in zip(dataset.problems, numbered, strict=True):
        assert re.search(rf"items\.jsonl, row {number}\b", problem.problem)
        assert said in str(problem)
    assert dataset.where(*dataset.items).endswith(f'row {len(BAD) + 1} (id "1")')
    assert not read_layout(layout(tmp_path, [BAD[0][0], MEMORY]), ["memory"]).problems


JUNK = st.sampled_from([None, True, -1, 2.5, "", "x", "\ud800", [], [[]], [None], {}, {"text": []}])


@given(st.sampled_from(ROWS), JUNK)
def test_any_value_in_any_field_is_read_or_explained(row, junk):
    for field in (*row, "opening", "voice", "multiple", "group_id"):
        try:
            item = to_item({**row, field: junk})
        except InputError:
            continue
        assert MultiPrompts().text(item).encode()
        assert from_reference(json.loads(item.reference()), 0).hidden == item.hidden


def test_a_reference_written_by_hand():
    written = {"task": "style_inference", "options": ["soft", "loud"], "answer": "loud"}
    item = from_reference(written, 4)
    assert (item.group, item.hidden["answer"], item.hidden["lang"]) == (
        "style_inference/4",
        [1],
        "und",
    )
    with pytest.raises(InputError, match="could count"):
        from_reference({**written, "answer": [1]}, 0)
    with pytest.raises(InputError, match="indexes from 0 to 1"):
        from_reference({**json.loads(item.reference()), "answer": [2]}, 0)


def test_only_its_own_folders_are_claimed(tmp_path):
    assert not is_layout(tmp_path)
    assert not is_layout(layout(tmp_path, [{"id": "ora-3", "task": "ORA"}]))
    (tmp_path / "items.jsonl").write_text(EXAMPLE[:-20], encoding="utf-16")
    assert is_layout(tmp_path)
    assert "line 4" in str(*read_layout(tmp_path, TASKS).problems)
    (tmp_path / "items.jsonl").write_text(to_item(EASY).to_json())
    (tmp_path / "manifest.json").write_text("{}")
    assert not is_layout(tmp_path)
    with pytest.raises(InputError, match="is a run"):
        read_layout(tmp_path, TASKS)


@pytest.mark.parametrize(
    ("rows", "said", "serious"),
    [
        ([EASY, {**EASY, "id": 2, "answer": "happy"}], "has another answer", True),
        ([{**EASY, "context": "This is a.wav"}], "file name", False),
        ([{**EASY, "id": n} for n in range(8)], "all 8 items", False),
        ([{**DIALOGUE, "script": ["Hi."] * 11}], "11 lines", False),
        ([{**DIALOGUE, "script": None}] * 2, "simulated user (2,", False),
        ([{**DIALOGUE, "opening": {"text": "Oh.", "emotion": "wistful"}}], "no preset", False),
        ([probed(accept=["Mis"])], "line 1 should plant", False),
        ([probed(distance=None)], "line 1 names the value", True),
        ([{**probed(accept="咪咪"), "script": ["它叫咪咪", "是咪咪吗"]}], "line 2 names", True),
    ],
)
def test_findings(rows, said, serious):
    (found,) = check_items(list(map(to_item, rows)), {})
    assert (said in found.problem, found.serious) == (True, serious)


@pytest.mark.slow
def test_the_layout_and_its_parquet_are_the_same_data(tmp_path):
    folder = layout(tmp_path / "rows", [*ROWS, {**EASY, "id": "zh", "lang": "zh"}])
    (folder / "source.json").write_text('{"name": "mine", "license": "mit", "notes": "Acted."}')
    avdialog.build("multi_bench", tmp_path / "out", source=folder)
    read, built = read_layout(folder, TASKS), open_built_dataset(tmp_path / "out", SCHEMA, TASKS)
    assert (built.fingerprints, built.source) == (read.fingerprints, read.source)
    assert [f for items in built.tasks.values() for f in check_items(items, {})] == []
    assert built.files(built.tasks["dialogue"][0])["recordings"][0].read() == wav()
    card = (tmp_path / "out" / "README.md").read_text()
    assert all(text in card for text in ('language: ["en", "zh"]', 'license: "mit"', "Acted."))
    (folder / "source.json").write_text('{"official": true}')
    assert 'unknown field "official"' in str(*read_layout(folder, TASKS).problems)
