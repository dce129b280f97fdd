"""Stored samples of each format, which every later version must open. Never regenerate them."""

import shutil

import avdialog
from avdialog.runs.cache import ResponseCache
from support.cases import ROOT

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


def test_a_cache_entry_of_format_1_is_read(monkeypatch):
    monkeypatch.setenv("AVDIALOG_CACHE", str(SAMPLES / "cache-1"))
    (entry,) = (SAMPLES / "cache-1").rglob("*.json")
    assert ResponseCache().get(entry.stem)["usage"]["input_tokens"] == 500
