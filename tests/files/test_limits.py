"""Input past a stated limit is refused, and a dataset cannot reach outside its folder."""

import json
import os

import pytest

import avdialog
from avdialog.base.errors import InputError, MediaError
from avdialog.base.readers import MAX_DEPTH, MAX_TEXT_BYTES, MAX_TOML_BYTES, read_records, read_toml
from avdialog.data.dataset import ALLOW_OUTSIDE, media_name, resolve_media_file
from avdialog.scoring.answers import parse_choices
from avdialog.scoring.json_parser import MAX_REPLY_CHARS
from files.kinds import KINDS, stage
from support.levels import questions, row, wav, write_levels


@pytest.mark.parametrize(
    ("read", "most", "said"),
    [(read_records, MAX_TEXT_BYTES, "1 GiB"), (read_toml, MAX_TOML_BYTES, "4 MiB")],
)
def test_a_file_past_its_size_is_refused_unread(tmp_path, monkeypatch, read, most, said):
    (path := tmp_path / "large").touch()
    os.truncate(path, most + 1)
    monkeypatch.setattr("pathlib.Path.read_bytes", None)
    with pytest.raises(InputError, match=f"large: past the limit of {said}"):
        read(path)


def test_nesting_is_read_up_to_its_limit(tmp_path):
    def nested(depth):
        (tmp_path / "f.jsonl").write_text("{}\n" + '{"a": ' * depth + "1" + "}" * depth)
        return read_records(tmp_path / "f.jsonl")

    assert len(nested(MAX_DEPTH)) == 2
    for depth in (MAX_DEPTH + 1, 1_000_000):
        with pytest.raises(InputError, match=f"line 2: nested too deeply.* {MAX_DEPTH} levels"):
            nested(depth)


@pytest.mark.parametrize(
    ("sample", "reply"),
    [
        ("avi_keyed.jsonl", '"reply": "'),
        ("avi_slots.json", '"predict": "'),
        ("multi_pred.jsonl", '"reply": "'),
        ("partner_pred.jsonl", '"reply": "'),
        ("dive_pred.jsonl", '"text": "'),
    ],
)
def test_a_saved_reply_past_the_limit_is_refused(tmp_path, sample, reply):
    path = stage(tmp_path, sample)
    path.write_text(path.read_text().replace(reply, reply + "x" * MAX_REPLY_CHARS, 1))
    with pytest.raises(InputError, match=r"(row|line|slot) 1: .* 1,000,000 characters"):
        KINDS[sample].read(tmp_path, path)


def test_a_paid_reply_past_the_limit_is_kept_and_read_at_its_ends(tmp_path, server):
    reply = "Hm. " * MAX_REPLY_CHARS + "\nFinal answer: yes"
    server.answer = lambda body: reply
    report = avdialog.run("avi", "openai:m", tmp_path / "r", data=questions(tmp_path / "l", 1))
    assert report["tasks"]["ASQA"]["score"] == 100
    assert any(json.dumps(reply) in path.read_text() for path in tmp_path.glob("r/*/*.jsonl"))
    assert parse_choices(f"{reply}\nFinal answer: B", ["cat", "dog"]) == [1]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "private.wav").write_bytes(wav())
    (tmp_path / "data-2").mkdir()
    (tmp_path / "data-2" / "a.wav").write_bytes(wav())
    (folder := tmp_path / "data").mkdir()
    (folder / "own.wav").write_bytes(wav())
    (folder / "inner.wav").symlink_to("own.wav")
    (folder / "link.wav").symlink_to(tmp_path / "private.wav")
    (folder / "up").symlink_to(tmp_path)
    return folder


@pytest.mark.parametrize(
    "written",
    [
        "../private.wav",
        "..\\private.wav",
        "x/../../private.wav",
        "../data-2/a.wav",
        "{above}/private.wav",
        "link.wav",
        "LINK.wav",
        "up/private.wav",
    ],
)
def test_a_path_leads_outside_only_when_allowed(folder, monkeypatch, written):
    name = media_name(".", written.format(above=folder.parent))
    with pytest.raises(MediaError, match=f"outside the dataset's folder.*{ALLOW_OUTSIDE}"):
        resolve_media_file(folder, name)
    monkeypatch.setenv(ALLOW_OUTSIDE, "1")
    assert (
        resolve_media_file(folder, name).content_hash()
        == resolve_media_file(folder, "own.wav").content_hash()
    )


@pytest.mark.parametrize("written", ["inner.wav", "{folder}/own.wav", "../data/own.wav"])
def test_a_path_that_ends_inside_is_followed(folder, written):
    found = resolve_media_file(folder, media_name(".", written.format(folder=folder)))
    assert found.content_hash() == resolve_media_file(folder, "own.wav").content_hash()


def test_the_links_of_a_hub_snapshot_are_followed(tmp_path):
    repo = tmp_path / "datasets--lab--set"
    (snapshot := repo / "snapshots" / "abc").mkdir(parents=True)
    (repo / "blobs").mkdir()
    (repo / "blobs" / "1").write_bytes(wav())
    (snapshot / "a.wav").symlink_to("../../blobs/1")
    assert resolve_media_file(snapshot, "a.wav").content_hash()


def test_a_linked_file_reaches_neither_a_server_nor_a_built_dataset(folder, tmp_path, server):
    levels = write_levels(tmp_path / "l", ASQA=[row("yes", audio_list=["a.wav"])])
    [sound] = levels.rglob("a.wav")
    sound.unlink()
    sound.symlink_to(tmp_path / "private.wav")
    assert "a link leads outside" in str(
        avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)
    )
    assert server.bodies == []
    with pytest.raises(InputError, match="a link leads outside"):
        avdialog.build("avi_bench", tmp_path / "built", source=str(levels))
