"""DIVE's `items.jsonl`, and the datasets that are made from it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.dive.data.layout import is_layout, read_layout
from avdialog.benchmarks.dive.data.rows import MAX_SLOTS, check_items, from_reference, to_item
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.benchmarks.partner.data.rows import is_layout as is_partner
from avdialog.catalog.commands import check, withhold
from avdialog.data.dataset import MediaInfo
from avdialog.data.parquet import open_built_dataset
from avdialog.reports.export import show
from avdialog.scoring.timing import Slot
from support.cases import CASES, needs_cases
from support.media import babble, needs_ffmpeg, numbered_video
from support.timelines import row, slot, write_rows

CHECKS = {"accept": [["blue", "navy"], [3]], "reject": ["red"]}


def test_a_row_keeps_its_slots_out_of_the_inputs():
    said = [{"start": 3, "end": 4, "text": "b"}, {"start": 1, "end": 2, "text": "a"}]
    slots = [slot(2, 4, "SPEAK", cue=0, checks=CHECKS), slot(3, 5, "silent", reference=None)]
    item = to_item(
        row(
            7,
            "ora",
            scenario="s",
            condition="shown",
            audio=".\\a.wav",
            transcript=said,
            slots=slots,
        )
    )
    assert (item.key, item.task, item.group) == ("ORA/7", "ORA", "ORA/s")
    assert item.inputs == {
        "lang": "und",
        "duration": 10.0,
        "instruction": "Tell me when.",
        "audio": "a.wav",
        "video": None,
        "transcript": said[::-1],
    }
    assert list(map(Slot.of, item.hidden["slots"])) == [
        (2000, 4000, True, 0),
        (3000, 5000, False, None),
    ]
    assert item.hidden["slots"][0]["checks"]["accept"] == [["blue", "navy"], ["3"]]
    again = from_reference(json.loads(item.reference()), 5)
    assert (again.key, again.group, again.hidden) == (item.key, item.group, item.hidden)


def test_a_reference_by_hand_needs_only_a_task_and_slots():
    item = from_reference({"task": "CAT", "slots": [{"start": 1, "end": 2, "expect": "silent"}]}, 4)
    assert (item.key, item.group, item.hidden["slots"][0]["reference"]) == ("CAT/4", "CAT/4", "")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": "VTO"}, 'did you mean "VTI"'),
        ({"duration": None}, '"duration" is missing'),
        ({"duration": 0}, "above 0"),
        ({"duration": 1e308}, "limit of 86,400"),
        ({"slots": None}, '"slots" is missing'),
        ({"slots": [3]}, '"slot 1" is not an object'),
        ({"slots": [slot(2, 2)]}, "slot 1 starts at 2.0 s and ends at 2.0 s"),
        ({"slots": [slot(2, 2.0004)]}, "holds no time"),
        ({"slots": [slot(2, 3), slot(2.0004, 5)]}, "slots 1 and 2 both start at 2.000 s"),
        ({"slots": [slot(-1, 3)]}, '"start" in "slot 1" is -1'),
        ({"slots": [slot(1, float("inf"))]}, '"end" in "slot 1" is Infinity'),
        ({"slots": [slot(1, 2, cue=float("nan"))]}, '"cue" in "slot 1" is NaN'),
        ({"slots": [slot(1, 2, "talk")]}, 'unknown expect "talk"'),
        ({"slots": [slot(1, 2, contxt="a")]}, 'did you mean "context"'),
        ({"slots": [slot(1, 2, checks={"accept": ["a", "b"]})]}, "for each thing"),
        ({"slots": [slot(1, 2, checks={"accept": [[]]})]}, '"accept" in "slot 1, checks"'),
        ({"slots": [slot(1, 2, checks={"accept": [["a"]], "reject": ["?"]})]}, '"reject" in'),
        ({"slots": [slot(1, 2)] * (MAX_SLOTS + 1)}, "past the limit of 1,000"),
        ({"transcript": [{"start": 2, "end": 1}]}, '"transcript, entry 1" ends at 1.0 s'),
    ],
)
def test_a_bad_row_is_named_with_its_cause_and_fix(tmp_path, changes, cause):
    write_rows(tmp_path / "items.jsonl", row("a"), row("b") | changes)
    [problem] = read_layout(tmp_path, TASKS).problems
    assert problem.problem.startswith(f'{tmp_path / "items.jsonl"}, row 2 (id "b"): ')
    assert cause in str(problem)
    assert problem.fix


@given(st.lists(st.tuples(st.floats(0, 0.01), st.floats(0, 0.01) | st.floats()), max_size=3))
def test_slots_are_accepted_only_with_lengths_and_starts_of_their_own(times):
    written = row(slots=[slot(*pair) for pair in times])
    sound = all(0 <= end <= 86_400 and round(a * 1000) < round(end * 1000) for a, end in times)
    if sound and len({round(start * 1000) for start, _ in times}) == len(times):
        assert [(each["start"], each["end"]) for each in to_item(written).hidden["slots"]] == times
    else:
        with pytest.raises(InputError, match="slot"):
            to_item(written)


def test_a_folder_is_recognised_and_read_by_task(tmp_path):
    assert not is_layout(tmp_path)
    write_rows(tmp_path / "items.jsonl", row("a", "CAT", audio="absent.wav"), row("b", slots=[]))
    assert is_layout(tmp_path)
    assert not is_partner(tmp_path)
    assert list(read_layout(tmp_path, TASKS).require_valid().tasks) == ["VTI", "CAT"]
    assert [item.key for item in read_layout(tmp_path, ["CAT"]).items] == ["CAT/a"]


@needs_cases
def test_the_scorer_cases_open_as_they_are():
    dataset = read_layout(CASES / "dive", TASKS).require_valid()
    assert (len(dataset.items), tuple(dataset.tasks)) == (42, TASKS)
    assert not [f for some in dataset.tasks.values() for f in check_items(some, {}) if f.serious]


@pytest.mark.parametrize(
    ("changes", "cause", "serious"),
    [
        ({"duration": 12}, 'its audio lasts 10.20 s, and its "duration" is 12.0 s', True),
        ({"video": "v.mp4"}, "its video lasts 4.00 s", True),
        ({"slots": [slot(13, 14)]}, "slot 1 starts at 13.0 s, and a run listens until 13 s", True),
        ({"slots": [slot(9, 20)]}, "slot 1 ends at 20.0 s", False),
        ({"slots": [slot(2, 4, cue=3)]}, "before its cue", False),
        ({"slots": [slot(2, 4, reference="")]}, 'no "reference"', False),
        ({"slots": [slot(2, 4), slot(5, 6, "silent", reference="a")]}, "never used", False),
        ({"slots": [slot(2, 4, checks=CHECKS)]}, "fails its checks", False),
        ({"slots": [slot(2, 4, checks={"accept": [["blue"]]}), slot(5, 6)]}, "only some", False),
        ({"slots": []}, "no slot of VTI expects speech", False),
        ({"transcript": [{"start": 9, "end": 12}]}, "goes on to 12.0 s", True),
        ({"audio": None}, "can only be scored", False),
        ({"instruction": " "}, "no instruction", False),
    ],
)
def test_findings(changes, cause, serious):
    media = {"a.wav": MediaInfo(duration=10.2), "v.mp4": MediaInfo(duration=4)}
    [found] = check_items([to_item(row(audio="a.wav") | changes)], media)
    assert cause in found.problem
    assert found.serious == serious


@pytest.mark.slow
@needs_ffmpeg
def test_a_layout_is_checked_built_shown_and_withheld(tmp_path):
    source, built = tmp_path / "source", tmp_path / "built"
    source.mkdir()
    numbered_video(source / "v.mp4")
    (source / "a.wav").write_bytes(babble(seconds=4).wav())
    rows = [row("a", duration=4, audio="a.wav", video="v.mp4"), row("b", "ORA", video="v.mp4")]
    write_rows(source / "items.jsonl", *rows)
    [problem] = check(source).problems
    assert 'row 2 (id "b"): its video lasts 4.00 s' in problem

    assert avdialog.build("dive_bench", built, source=source) == {"VTI": 1, "ORA": 1}
    dataset = open_built_dataset(built, SCHEMA, TASKS)
    assert dataset.fingerprints == read_layout(source, TASKS).fingerprints
    assert dataset.files(dataset.items[0])["audio"][0].read() == (source / "a.wav").read_bytes()
    assert dataset.files(dataset.items[1])["audio"] == ()
    import pyarrow.parquet as pq

    prompts = pq.read_table(built / "data" / "ORA.parquet", columns=["prompt"])
    assert prompts.to_pylist() == [{"prompt": "Tell me when."}]
    assert "not DIVE's own data" in (built / "README.md").read_text()
    assert "Tell me when." in show(built, tmp_path / "page", tasks=None, limit=None).read_text()
    withhold(built, tmp_path / "public")
    assert not any(
        item.hidden for item in open_built_dataset(tmp_path / "public", SCHEMA, TASKS).items
    )
    assert len(check(tmp_path / "public").problems) == 1

    (source / "a.wav").unlink()
    with pytest.raises(InputError, match=r'row 1 \(id "a"\): a.wav: no such file'):
        avdialog.build("dive_bench", tmp_path / "again", source=source)


@pytest.mark.slow
def test_a_script_gives_rows_with_their_media(tmp_path):
    from avdialog import DiveBuilder

    class Mine(DiveBuilder):
        def rows(self, task):
            yield row("a", audio="./a.wav", files={"a.wav": b"sound"})
            yield row("b", "CAT")

    examples = Mine(cache_dir=str(tmp_path)).examples("VTI")
    first = next(examples)
    assert (first.item.key, first.files["audio"][0].read()) == ("VTI/a", b"sound")
    with pytest.raises(InputError, match="VTI, row 2: its task is CAT"):
        next(examples)
