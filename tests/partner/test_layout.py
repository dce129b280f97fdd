"""Partner-Bench's `items.jsonl`, and the datasets that are made from it."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog import Source
from avdialog.base.errors import InputError, MediaError
from avdialog.benchmarks.multi.data.rows import is_layout as is_multi
from avdialog.benchmarks.partner.data.builder import write_rows
from avdialog.benchmarks.partner.data.rows import (
    check_items,
    from_reference,
    is_layout,
    read_layout,
    source_video,
    to_item,
)
from avdialog.benchmarks.partner.tasks import SCHEMA, TASKS
from avdialog.catalog.commands import check, withhold
from avdialog.data.dataset import MediaInfo
from avdialog.data.parquet import open_built_dataset
from avdialog.media.files import MediaFile
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.reports.export import show
from support.media import H264, babble, beep, frame_number, needs_ffmpeg, numbered_video, onsets

SOURCE = Source(name="mine", description="Mine")


def turn(speaker, start, end, text="Look at this."):
    return {"speaker": speaker, "start": start, "end": end, "text": text}


def row(**changes):
    return {
        "id": "1",
        "lang": "en",
        "video": "talk.mp4",
        "cut_s": 2,
        "history": [turn("A", 0, 0.5), turn("B", 0.6, 1.4, "What colour is it?")],
        "role": "A",
        "iq_tags": ["recognition"],
        "evidence": [{"fact": "It is red.", "time_s": 1}],
        "reference": {"text": "It is red.", "audio": "secret.wav"},
        "checks": {"accept": ["red"], "reject": ["blue"]},
    } | changes


def write(folder, *rows):
    folder.mkdir(exist_ok=True)
    (folder / "items.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return folder


def test_a_row_keeps_its_labels_out_of_the_inputs():
    item = to_item(row(group_id=7, role="a", iq_tags=["Reasoning", "recognition"], lang="en-GB"))
    assert (item.key, item.group) == ("next_turn/1", "next_turn/7")
    assert item.inputs == {
        "lang": "en",
        "video": "talk.mp4.until-2.0s.mp4",
        "cut_s": 2.0,
        "history": row()["history"],
        "role": "A",
        "persona": "",
    }
    assert item.hidden["iq_tags"] == ["recognition", "reasoning"]
    assert (item.hidden["reference"], item.hidden["reference_audio"]) == (
        "It is red.",
        "secret.wav",
    )
    again = from_reference(json.loads(item.reference()), 5)
    assert (again.key, again.group, again.hidden) == (item.key, item.group, item.hidden)
    assert source_video(to_item(row(video="a.until-1s.mp4"))) == "a.until-1s.mp4"


def test_items_of_one_video_are_one_group_which_does_not_name_it():
    groups = [to_item(row(video=name)).group for name in ("red.mp4", "./red.mp4", "b.mp4")]
    assert groups[0] == groups[1] != groups[2]
    assert "red" not in groups[0]


def test_turns_may_overlap_and_the_role_may_not_have_spoken():
    assert to_item(row(history=[turn("A", 0, 2), turn("B", 1, 1.5)])).inputs["role"] == "A"
    assert to_item(row(history=[turn("B", 0, 2)])).inputs["role"] == "A"


def test_a_reference_may_be_written_by_hand():
    item = from_reference({"checks": {"accept": 3, "reject": ["four"]}, "iq_tags": "reasoning"}, 4)
    assert item.key == item.group == "next_turn/4"
    assert item.hidden["checks"] == {"accept": ["3"], "reject": ["four"]}
    with pytest.raises(InputError, match='did you mean "checks"'):
        from_reference({"check": {"accept": ["red"]}}, 0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"history": [turn("A", 0, 1), turn("B", 1, 2.01)]}, "turn 2 (1.0 to 2.01 s) is not over"),
        ({"history": [turn("A", 1, 1.5), turn("B", 0, 1)]}, "turn 2 starts at 0.0 s, before"),
        ({"history": [turn("A", 1, 0.5)]}, "turn 1 ends at 0.5 s, before it starts"),
        ({"history": [turn(name, 0, 1) for name in "ABaC"]}, 'turn 4 has a third speaker, "C"'),
        ({"history": []}, '"history" is []'),
        ({"history": ["Hello."]}, '"history, turn 1" is not an object'),
        ({"history": [turn("A", 0, 1, " ")]}, '"text" in "history, turn 1" is missing'),
        ({"role": "host"}, 'its role "host" is neither speaker'),
        ({"evidence": [{"fact": "Red.", "time_s": 2}]}, "evidence 1 is at 2.0 s"),
        ({"evidence": [{"fact": "Red."}]}, '"time_s" in "evidence 1" is missing'),
        ({"iq_tags": ["resoning"]}, 'unknown IQ tag "resoning"'),
        ({"cut_s": "00:17"}, '"cut_s" is "00:17"'),
        ({"cut_s": float("inf")}, '"cut_s" is Infinity'),
        ({"cut_s": -1}, '"cut_s" is -1'),
        ({"task": "next"}, 'unknown task "next"'),
        ({"checks": {"reject": ["blue"]}}, '"accept" in "checks" is missing'),
        ({"checks": {"right": ["red"]}}, '"accept" in "checks" is missing'),
        ({"checks": {"accept": ["?"]}}, '"accept" in "checks" is ["?"]'),
        ({"checks": {"accept": ["red"], "reject": ["Red"]}}, "could never count"),
        ({"provenance": "a model"}, '"provenance" is "a model"'),
        ({"persone": "Shy."}, 'unknown field "persone"'),
    ],
)
def test_a_bad_row_is_refused_with_file_row_cause_and_fix(tmp_path, changes, cause):
    dataset = read_layout(write(tmp_path, row(id="good"), row(**changes)), TASKS)
    (problem,) = dataset.problems
    assert problem.problem.startswith(f'{tmp_path / "items.jsonl"}, row 2 (id "1"): ')
    assert cause in problem.problem
    assert problem.fix
    assert [item.key for item in dataset.items] == ["next_turn/good"]


KEYS = st.sampled_from(["text", "audio", "accept", "reject", "fact", "time_s", "start", "end"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "A", "1", "红"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(st.sampled_from([*row(), "twin", "provenance", "reviewed"]), JSON)
def test_any_value_is_refused_or_survives_as_a_reference(name, value):
    try:
        item = to_item(row(**{name: value}))
    except InputError:
        return
    assert from_reference(json.loads(item.reference()), 0).hidden == item.hidden


def test_a_layout_is_known_without_tasks(tmp_path):
    assert is_layout(write(tmp_path / "ours", row()))
    assert not is_multi(tmp_path / "ours")
    assert not is_layout(write(tmp_path / "theirs", {"id": 1, "task": "dialogue"}))
    assert not is_layout(tmp_path)


def test_media_outside_the_folder_is_refused(tmp_path):
    dataset = read_layout(write(tmp_path, row(video="../talk.mp4")), TASKS)
    with pytest.raises(MediaError, match="outside the dataset's folder"):
        dataset.files(dataset.items[0])


BLUE = {"checks": {"accept": ["blue"], "reject": ["red"]}, "reference": "Blue."}
TWIN = {"id": "2", "twin": "t", "video": "other.mp4", **BLUE}


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({}, None),
        ({"twin": None}, "is on 1 of the rows"),
        ({"group_id": "g"}, "in another group"),
        ({"video": "talk.mp4"}, "the same video"),
        ({"persona": "Shy."}, 'another "persona"'),
        ({"reference": "Blue, not red."}, None),
        ({"reference": "Red, not blue."}, "reference fails its checks"),
        ({"iq_tags": []}, "no IQ score"),
    ],
)
def test_twins_and_labels_are_checked(second, cause):
    found = list(check_items([to_item(row(twin="t")), to_item(row(**TWIN | second))], {}))
    assert [cause in finding.problem for finding in found] == ([True] if cause else [])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"persona": "You love your red car."}, "names the answer"),
        ({"history": [turn("B", 0, 1, "Is it red or blue?")]}, "echoes it"),
        ({"role": "B"}, "nobody to answer"),
        ({"task": "early_evidence"}, "before its second turn"),
    ],
)
def test_doubtful_rows_are_warned_of(changes, cause):
    item = to_item(row(**changes))
    (finding,) = check_items([item], {item.inputs["video"]: MediaInfo(has_sound=True, duration=2)})
    assert cause in finding.problem
    assert not finding.serious


def test_a_picture_that_ends_before_the_cut_is_found():
    item = to_item(row())
    (finding,) = check_items([item], {item.inputs["video"]: MediaInfo(has_sound=True, duration=1)})
    assert finding.problem == "its video ends at 1.00 s, before the cut at 2.0 s."


def test_twins_that_one_reply_would_pass_are_found():
    loose = {"checks": {"accept": ["red"]}}, TWIN | {"checks": {"accept": ["blue"]}}
    (finding,) = check_items([to_item(row(**{"twin": "t"} | each)) for each in loose], {})
    assert "one reply can pass both" in finding.problem


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    """Two items of one 4 s video, which beeps just after the first one's cut."""
    folder = write(tmp_path_factory.mktemp("layout"), row(), row(id="2", cut_s=3))
    numbered_video(folder / "talk.mp4", f"{beep(2.02)} {H264}")
    (folder / "secret.wav").write_bytes(babble(seconds=0.5).wav())
    return folder


@pytest.fixture(scope="module")
def parquet(layout, tmp_path_factory):
    out = tmp_path_factory.mktemp("built") / "data"
    assert avdialog.build("partner_bench", out, source=layout) == {"next_turn": 2}
    return out


def seen(video):
    """Its last frame's number, and how many beeps it has."""
    last = frame_number(sample_frames(video, 100).frames[-1])
    return last, len(onsets(load_soundtrack(video)))


def seen_in(dataset):
    return [seen(dataset.files(item)["video"][0]) for item in dataset.items]


CUT = [(19, 0), (29, 1)]


@needs_ffmpeg
@pytest.mark.slow
class TestMedia:
    def test_a_layout_and_its_parquet_end_at_each_cut(self, layout, parquet):
        in_place, built = (
            read_layout(layout, TASKS),
            open_built_dataset(parquet, SCHEMA, TASKS).require_valid(),
        )
        assert in_place.fingerprints == built.fingerprints
        assert seen_in(in_place) == seen_in(built) == CUT
        (spoken,) = built.files(built.items[0])["reference_audio"]
        assert spoken.read() == (layout / "secret.wav").read_bytes()

    def test_load_dataset_gets_only_the_excerpt(self, parquet, tmp_path):
        import datasets

        rows = datasets.load_dataset(str(parquet), "next_turn", split="test", cache_dir=tmp_path)
        videos = rows.cast_column("video", datasets.Video(decode=False))["video"]
        assert [seen(MediaFile("v.mp4", video["bytes"])) for video in videos] == CUT
        assert "red" not in rows["prompt"][0].split()

    @pytest.mark.parametrize("data", ["layout", "parquet"])
    def test_a_withheld_copy_has_nothing_of_the_reference(self, data, request, tmp_path):
        import pyarrow.parquet as pq

        withhold(request.getfixturevalue(data), tmp_path / "copy")
        copy = open_built_dataset(tmp_path / "copy", SCHEMA, TASKS).require_valid()
        assert seen_in(copy) == CUT
        stored = pq.read_table(tmp_path / "copy/data/next_turn.parquet").drop_columns("video")
        assert stored["reference_audio"].to_pylist() == [None, None]
        assert not any(word in str(stored.to_pylist()) for word in ("secret", "is red", "talk.mp4"))
        assert check(tmp_path / "copy").problems == []
        page = show(tmp_path / "copy", tmp_path / "page.html", tasks=None, limit=None)
        assert "<audio" not in page.read_text()

    def test_the_gallery_plays_excerpts_and_marks_the_reference(self, layout, tmp_path):
        page = show(layout, tmp_path / "page.html", tasks=None, limit=None)
        linked = re.findall(r'src="file://([^"]+\.mp4)', page.read_text())
        videos = (MediaFile("excerpt.mp4", Path(unquote(path))) for path in linked)
        assert sorted(map(seen, videos)) == CUT
        assert page.read_text().count("the model never gets it") == 2

    def test_written_rows_take_paths_bytes_and_files(self, layout, tmp_path):
        video, spoken = layout / "talk.mp4", (layout / "secret.wav").read_bytes()
        files = {"talk.mp4": MediaFile("anything", video), "secret.wav": spoken}
        write_rows([row(files=files), row(id="2", cut_s=3)], layout, SOURCE, tmp_path / "out")
        built = open_built_dataset(tmp_path / "out", SCHEMA, TASKS).require_valid()
        assert built.fingerprints == read_layout(layout, TASKS).fingerprints
        assert seen_in(built) == CUT
        with pytest.raises(InputError, match=r"item next_turn/1: .*talk\.mp4: no such file"):
            write_rows([row()], tmp_path, SOURCE, tmp_path / "absent")

    def test_data_check_finds_silent_short_and_absent_media(self, layout, tmp_path):
        numbered_video(tmp_path / "silent.mp4")
        for name in ("talk.mp4", "secret.wav"):
            (tmp_path / name).write_bytes((layout / name).read_bytes())
        bad = {"video": "silent.mp4"}, {"cut_s": 5}, {"reference": {"audio": "gone.wav"}}
        write(tmp_path, row(id="good"), *(row(id=n, **changes) for n, changes in enumerate(bad)))
        silent, short, absent = check(tmp_path).problems
        assert 'row 2 (id "0"): its video has no sound' in silent
        assert "row 3" in short
        assert "its end at 4 s" in short
        assert 'row 4 (id "2"): gone.wav: no such file' in absent
