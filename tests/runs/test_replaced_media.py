"""Each reply is tied to the bytes of its media."""

import json
import os
import shutil
import time

import pytest

import avdialog
from avdialog.benchmarks.avi.benchmark import Avi
from avdialog.data import parquet
from avdialog.leaderboard.board import open_board
from avdialog.media import hashes
from avdialog.media.files import MediaFile
from avdialog.runs.folder import Run
from support.boards import submitted
from support.cases import ROOT
from support.commands import cli
from support.dialogues import Cast, counted, dialogue, sounds_in, tone, write_items
from support.levels import YES_NO, row, write_levels
from support.turns_on_film import film, turn_row

SAMPLES = ROOT / "tests" / "data" / "formats"


@pytest.fixture
def levels(tmp_path, server):
    server.answer = counted("yes")
    rows = [
        row("yes", str(n), text=f"Question {n}?", options=YES_NO, audio_list=[f"./{n}.wav"])
        for n in range(4)
    ]
    return write_levels(tmp_path / "levels", ASQA=rows)


@pytest.fixture
def run(tmp_path, levels):
    def run(out="run", data=levels, **options):
        return avdialog.run("avi", "openai:m", tmp_path / out, data=data, **options)

    return run


def replace(folder, name):
    """With the same size and time of modification, as `cp -p` may leave them."""
    (file,) = folder.rglob(name)
    data, status = file.read_bytes(), file.stat()
    file.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def settle():
    """A file that has only just been written is never taken for unchanged."""
    time.sleep(0.06)


def test_resuming_is_refused_by_name_until_the_file_is_back(run, levels, server):
    settle()
    run(limit=2)
    replace(levels, "3.wav")  # which nobody has been given
    run(limit=3)
    replace(levels, "1.wav")
    for options in ({}, {"limit": 1}, {"dry_run": True}):
        with pytest.raises(avdialog.InputError, match=r"1\.wav has been replaced"):
            run(**options)
    assert len(server.bodies) == 3
    replace(levels, "1.wav")
    assert run()["complete"]


def test_the_same_bytes_resume_from_a_moved_folder_and_from_parquet(run, levels, tmp_path):
    run(limit=1)
    moved = shutil.copytree(levels, tmp_path / "moved")
    run(data=moved, limit=2)
    avdialog.build("avi_bench", tmp_path / "built", source=moved)
    assert run(data=tmp_path / "built")["complete"]
    replace(moved, "0.wav")
    shutil.rmtree(tmp_path / "built")
    avdialog.build("avi_bench", tmp_path / "built", source=moved)
    with pytest.raises(avdialog.InputError, match=r"0\.wav"):
        run(data=tmp_path / "built")


def test_unchanged_parquet_is_not_read_again_to_resume(run, levels, tmp_path, monkeypatch):
    avdialog.build("avi_bench", tmp_path / "built", source=levels)
    settle()
    run(data=tmp_path / "built")
    monkeypatch.setattr(parquet._Media, "_load", lambda *_: pytest.fail("it was read"))
    assert run(data=tmp_path / "built")["complete"]


def test_a_large_file_is_hashed_once_for_all_its_items_and_commands(server, tmp_path, monkeypatch):
    rows = [row("yes", str(n), text=f"{n}?", audio_list=["./a.wav"]) for n in range(4)]
    levels, hashed, real = write_levels(tmp_path / "l", ASQA=rows), [], MediaFile.content_hash
    next(levels.rglob("a.wav")).write_bytes(tone(seconds=70))
    monkeypatch.setattr(MediaFile, "content_hash", lambda file: hashed.append(file) or real(file))
    settle()
    for limit in (3, 4):
        avdialog.run("avi", "openai:m", tmp_path / "run", data=levels, limit=limit, cache=True)
        hashes._cached_hash.cache_clear()
    assert len(hashed) == 1
    replace(levels, "a.wav")
    settle()
    with pytest.raises(avdialog.InputError, match=r"a\.wav"):
        avdialog.run("avi", "openai:m", tmp_path / "run", data=levels)


def test_a_damaged_file_may_be_replaced_and_its_dialogue_starts_again(server, tmp_path):
    cast, item = Cast(server, tmp_path), dialogue(0, turns=2)
    for number, line in enumerate(item["script"]):
        line["audio"] = f"{number}.wav"
    data = write_items(tmp_path / "data", [item])
    (data / "0.wav").write_bytes(tone(200))
    (data / "1.wav").write_bytes(b"damaged")
    options = {"data": data, "settings": cast.settings}
    assert not avdialog.run("multi", cast.speaker, tmp_path / "run", **options)["complete"]
    (data / "0.wav").write_bytes(tone(300))
    (data / "1.wav").write_bytes(tone(400))
    assert avdialog.run("multi", cast.speaker, tmp_path / "run", **options)["complete"]
    old, new, last = map(sounds_in, cast.asked("model"))
    assert old != new == last[:1]
    replies = Run.open(tmp_path / "run").replies
    first = replies.get("dialogue/d0").output["turns"][0]["user_audio"]
    assert replies.get("dialogue/d0", step="voice-1").output["audio"] == first


@pytest.mark.slow
def test_a_judge_is_not_shown_other_media_than_the_model_was(server, tmp_path):
    cast, data = Cast(server, tmp_path), tmp_path / "data"
    film(data / "talk.mp4", 3, marked_from=2)
    (data / "real.wav").write_bytes(tone(700))
    write_items(data, [turn_row(0)])
    avdialog.run("partner", cast.speaker, tmp_path / "run", data=data)
    shutil.copytree(data, tmp_path / "earlier")
    (data / "talk.mp4").unlink()
    film(data / "talk.mp4", 3, marked_from=1)
    with pytest.raises(avdialog.InputError, match=r"talk\.mp4 has been replaced"):
        avdialog.judge(tmp_path / "run", "openai:j")
    assert not cast.asked("judge")
    assert avdialog.judge(tmp_path / "run", "openai:j", data=tmp_path / "earlier")["complete"]
    # Its Parquet holds the video as this machine cuts it.
    avdialog.build("partner_bench", tmp_path / "built", source=tmp_path / "earlier")
    resumed = avdialog.run("partner", cast.speaker, tmp_path / "run", data=tmp_path / "built")
    assert resumed["complete"]


def test_compare_the_page_and_the_tables_notice(run, levels, tmp_path):
    run("first")
    run("same")
    replace(levels, "2.wav")
    run("second")
    assert not avdialog.compare(tmp_path / "first", tmp_path / "same")["settings"]
    compared = avdialog.compare(tmp_path / "first", tmp_path / "second")
    assert [each["name"] for each in compared["settings"]] == ["media.ASQA"]
    assert any("other media" in note and "2.wav" in note for note in compared["notes"])
    page, table = tmp_path / "page.html", tmp_path / "table.md"
    cli("report", tmp_path / "first", tmp_path / "second", "--html", page, "--table", table)
    assert "differ in media" in table.read_text()
    assert page.read_text().count("2.wav: has been replaced") == 1


def test_a_board_takes_only_entries_that_were_given_its_bytes(run, levels, tmp_path):
    assert cli("data", "withhold", levels, "--out", tmp_path / "blind").exit_code == 0
    run(data=tmp_path / "blind")
    file = submitted(tmp_path / "run", tmp_path / "board")
    assert len(open_board(tmp_path / "board", [levels]).entries("avi")) == 1
    replace(levels, "2.wav")
    board = open_board(tmp_path / "board", [levels])
    assert (board.entries("avi"), len(board.skipped)) == ([], 1)
    with pytest.raises(avdialog.InputError, match="other media"):
        board.submit(file)


def test_a_suite_that_another_machine_built_resumes_and_is_ranked(
    run, levels, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(Avi, "open_suite", "avi_layout")
    run(limit=2)
    replace(levels, "0.wav")
    assert run()["complete"]
    assert "was built again" in capsys.readouterr().err
    run("second")
    compared = avdialog.compare(tmp_path / "run", tmp_path / "second")
    assert (compared["settings"], "two builds" in str(compared)) == ([], True)
    submitted(tmp_path / "run", tmp_path / "board")
    assert len(open_board(tmp_path / "board", [levels]).entries("avi")) == 1


def test_a_run_of_0_1_0_goes_on_and_its_new_replies_are_tied(server, tmp_path):
    folder = shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    data = SAMPLES / "dataset-1"
    report = avdialog.run("avi", "openai:m", folder, data=data, repeats=3, judge="none")
    assert report["complete"]
    newest = max((folder / "replies").iterdir()).read_text().splitlines()
    assert all(json.loads(line)["output"]["media"] for line in newest)
