import json

import pytest

import avdialog
from avdialog.benchmarks.avi.data.rows import read_levels
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.data.items import first_groups
from support.levels import folder_path, row, rows, write_levels, write_predictions


def test_rows_are_keyed_by_position_and_grouped_by_check_and_video(tmp_path):
    entries = [
        row("1", "7", video="./a.mp4"),
        row("1", "8", video="./b.mp4"),
        row("yes", "pre_7", video="./c.mp4"),
        row("1", "9", video=".\\b.mp4"),
        row("1", "7", video="./d.mp4"),
    ]
    items = read_levels(write_levels(tmp_path, VSQA_V=entries), TASKS).tasks["VSQA"]
    assert [item.key for item in items] == [f"VSQA_V/{n}" for n in range(5)]
    assert [item.group[-1] for item in items] == list("01010")
    assert [item.key[-1] for item in first_groups(items, 1)] == list("024")


def test_levels_is_found_below_the_given_folder(tmp_path):
    write_levels(tmp_path / "release" / "levels", AVM=rows(["yes"]))
    assert list(read_levels(tmp_path, TASKS).tasks) == ["AVM"]


def test_only_the_release_row_counts_make_the_data_official(tmp_path):
    assert read_levels(write_levels(tmp_path, AVM=rows(["yes"] * 250)), TASKS).source.official
    assert not read_levels(write_levels(tmp_path, AVH=rows(["yes"])), TASKS).source.official


@pytest.mark.parametrize(
    ("folder", "entry", "cause"),
    [
        ("AMIC", row({"dog": "many"}, "x"), "{CLASS: COUNT}"),
        ("AVL", row({"bbox": {"a_1": [1, 2, 3]}, "original_wh": [4, 4]}, "x"), "original_wh"),
        ("VAR", row("0, 1", "x"), "a list of indexes"),
        ("AVM", row(None, "x"), '"question_answer" is null'),
        ("AVM", row("yes", "x", text=None), "no question"),
        ("AVM", row("yes", "x", video=["a.mp4"]), '"video" is ["a.mp4"]'),
    ],
)
def test_a_bad_row_is_named_with_its_cause_and_fix(tmp_path, folder, entry, cause):
    folder_path(tmp_path, folder).mkdir(parents=True)
    (folder_path(tmp_path, folder) / "data.json").write_text(json.dumps([entry, entry]))
    with pytest.raises(avdialog.InputError) as caught:
        read_levels(tmp_path, TASKS).require_valid()
    for part in (f'{folder}/data.json, row 1 (id "x")', cause, "and 1 more", "Fix:"):
        assert part in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("shape", ["list", "lines"])
def test_files_as_editors_save_them_give_the_same_fingerprint(tmp_path, encoding, shape):
    entries = rows(["yes", "no"], text="有狗吗？")
    clean = read_levels(write_levels(tmp_path, AVM=entries), TASKS).fingerprints
    lines = "\r\n\r\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    text = json.dumps(entries, indent=2, ensure_ascii=False) if shape == "list" else lines
    (folder_path(tmp_path, "AVM") / "data.json").write_bytes(text.encode(encoding))
    assert read_levels(tmp_path, TASKS).fingerprints == clean


class TestPredictions:
    @pytest.fixture
    def score(self, tmp_path):
        levels = write_levels(tmp_path / "levels", AVM=rows(["yes", "no"]), AVH=rows(["yes"]))
        return lambda path, **options: avdialog.score("avi", levels, path, **options)

    def keyed(self, path, *records):
        path.write_text("\n".join(map(json.dumps, records)))
        return path

    def test_every_way_to_name_them_gives_one_score(self, score, tmp_path):
        folder = write_predictions(tmp_path / "m", AVM=["yes", "yes"])
        records = {"key": "AVM/1", "reply": "yes"}, {"key": "AVM/0", "reply": "yes"}
        lines = self.keyed(tmp_path / "replies.jsonl", *records)
        for path in (folder, folder / "tasks", folder / "tasks" / "AVM.json", lines):
            tasks = score(path)["tasks"]
            assert (tasks["AVM"]["score"], tasks["AVH"]["missing"]) == (50, 1)
        assert list(score(lines, tasks="avm")["tasks"]) == ["AVM"]

    @pytest.mark.parametrize(
        ("record", "cause"),
        [
            ({"key": "AVM/9", "reply": ""}, 'row 2: the data has no key "AVM/9"'),
            ({"key": "AVM/0", "reply": ""}, 'row 2: a second reply for "AVM/0"'),
            ({"id": 1}, 'row 2: it needs "key" and "reply"'),
        ],
    )
    def test_bad_lines_are_named(self, score, tmp_path, record, cause):
        with pytest.raises(avdialog.InputError, match=cause):
            score(self.keyed(tmp_path / "r.jsonl", {"key": "AVM/0", "reply": "yes"}, record))

    def test_a_file_cut_off_while_written_is_named(self, score, tmp_path):
        (tmp_path / "AVM.json").write_text('[\n{"predict": "yes"},\n{"pred')
        with pytest.raises(avdialog.InputError, match=r"AVM\.json, line 3.*not valid JSON"):
            score(tmp_path / "AVM.json")

    def test_ids_out_of_line_are_reported(self, score, tmp_path):
        slots = [{"id": "1", "predict": "no"}, {"id": "0", "predict": "yes"}]
        (tmp_path / "AVM.json").write_text(json.dumps(slots))
        assert "not its row's" in str(score(tmp_path / "AVM.json"))

    def test_a_kept_run_reports_the_same_and_refuses_other_predictions(self, score, tmp_path):
        first = score(write_predictions(tmp_path / "m", AVM=["yes"]), out=tmp_path / "run")
        assert avdialog.report(tmp_path / "run") == first
        grown = score(write_predictions(tmp_path / "m", AVM=["yes", "no"]), out=tmp_path / "run")
        assert grown["tasks"]["AVM"]["score"] == 100
        with pytest.raises(avdialog.InputError, match="predictions differ, first at AVM/0"):
            score(write_predictions(tmp_path / "m", AVM=["no", "no"]), out=tmp_path / "run")
