"""Stored samples of each format, which every later version must open. Never regenerate them."""

import shutil
from base64 import b64decode

import avdialog
from avdialog.base.cache import ResponseCache
from avdialog.leaderboard.board import open_board
from support.cases import ROOT
from support.dialogues import LIGHT, Cast, sounds_in, tone

SAMPLES = ROOT / "tests" / "data" / "formats"


def scores(report):
    return report["complete"], {name: task["score"] for name, task in report["tasks"].items()}


def test_a_run_of_format_1_reports_and_resumes_without_a_request(tmp_path, server):
    stored = avdialog.report(SAMPLES / "run-1")
    assert scores(stored) == (True, {"AMIC": 100, "AVQA": 50})
    assert stored["usage"]["model"]["input_tokens"] == 3000
    folder = shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    resumed = avdialog.run("avi", "openai:m", folder, data=SAMPLES / "dataset-1", judge="openai:j")
    assert (scores(resumed), server.bodies) == (scores(stored), [])


def test_a_dataset_of_format_1_opens_with_its_media(tmp_path, server):
    assert avdialog.run("avi", "openai:m", tmp_path / "run", data=SAMPLES / "dataset-1")["complete"]
    kinds = sorted(body["messages"][1]["content"][0]["type"] for body in server.bodies)
    assert kinds == ["image_url", "image_url", "input_audio"]


def test_a_dataset_of_format_2_plays_the_lines_that_it_has_stored(tmp_path, server, monkeypatch):
    monkeypatch.setenv("PATH", "")  # and so no voice
    cast = Cast(server, tmp_path)
    report = avdialog.run(
        "multi", cast.speaker, tmp_path / "run", data=SAMPLES / "dataset-2", settings=LIGHT
    )
    recorded, spoken = map(b64decode, sounds_in(server.bodies[-1]))
    assert (report["complete"], len(server.bodies), recorded) == (True, 2, tone(220, 0.1))
    assert (len(spoken) > len(recorded), "left_out:" in report["signature"]) == (True, True)


def test_a_cache_entry_of_format_1_is_read(monkeypatch):
    monkeypatch.setenv("AVDIALOG_CACHE", str(SAMPLES / "cache-1"))
    (entry,) = (SAMPLES / "cache-1").rglob("*.json")
    assert ResponseCache().get(entry.stem)["usage"]["input_tokens"] == 500


def test_a_dialogue_run_of_format_1_reports_resumes_and_is_judged_again(tmp_path, server):
    cast, folder = Cast(server, tmp_path), tmp_path / "run"
    shutil.copytree(SAMPLES / "dialogue-run-1", folder)
    assert scores(avdialog.report(folder)) == (True, {"dialogue": 80})
    options = {"user": "openai:user", "settings": {**cast.settings, "turns": 2}}
    resumed = avdialog.run("multi", cast.speaker, folder, data=SAMPLES / "talks-1", **options)
    assert (scores(resumed), server.bodies) == ((True, {"dialogue": 80}), [])
    assert avdialog.judge(folder, "openai:another")["complete"]
    assert [len(sounds_in(body)) for body in server.bodies] == [0, 2, 2]


def test_a_stream_run_of_format_1_reports_and_resumes(tmp_path):
    folder = shutil.copytree(SAMPLES / "stream-run-1", tmp_path / "run")
    stored = avdialog.report(folder)
    assert (stored["summary"]["latency"], stored["summary"]["quality"]) == (1, 100)
    assert avdialog.run("dive", "baseline:rhythm@3", folder, data=SAMPLES / "streams-1") == stored
    assert len(list(folder.glob("replies/*"))) == 1


def test_submissions_and_an_owners_verdicts_of_format_1_are_scored():
    data = [SAMPLES / name for name in ("dataset-1", "talks-1", "streams-1")]
    board = open_board(SAMPLES / "board-1", data)
    (written,), (spoken,), (streamed,) = map(board.entries, ("avi", "multi", "dive"))
    assert (board.skipped, written.scores["AVQA"].value) == ([], 50)
    assert (spoken.scores["dialogue"].value, spoken.judged_by_owner) == (60, True)
    assert (streamed.scores["latency"].value, streamed.user) == (1, "ann")


def test_who_answered_and_the_medias_hashes_are_read_from_format_1(tmp_path, server, monkeypatch):
    sample, data = SAMPLES / "answered-1", SAMPLES / "dataset-1"
    folder = shutil.copytree(sample / "run", tmp_path / "run")
    report = avdialog.run("avi", "openai:m", folder, data=data, tasks="AMIC", judge="openai:j")
    assert (scores(report), server.bodies) == ((True, {"AMIC": 100}), [])
    assert report["answered_by"] == {"model": ["m-next"], "rewrite": ["j-next"]}
    assert "Set aside and not scored (1)" in str(report)
    (entry,) = open_board(shutil.copytree(sample / "board", tmp_path / "b"), [data]).entries("avi")
    assert entry.name == "openai:m (answered by m-next)"
    assert ",answered_by=j-next|" in str(entry.signature)
    monkeypatch.setenv("AVDIALOG_CACHE", str(sample / "cache"))
    (cached,) = (sample / "cache" / "responses").rglob("*.json")
    assert ResponseCache().get(cached.stem)["answered_by"] == "j-next"
