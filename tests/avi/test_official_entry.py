import json
import re
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from aiohttp import web

import avdialog
from avdialog.benchmarks.avi.tasks import STAGES, TASK_OF, TASKS
from avdialog.models.audio import fense
from support.cases import ROOT
from support.clone import write_clone
from support.commands import cli, model_file
from support.levels import GOLDEN, folder_path, row, write_levels, write_predictions
from support.server import chat_server

ROWS = 2
FILLED = {
    "provider": "Acme",
    "model_release_date": "2026-01-02",
    "model_release_source_url": "https://acme.example/m",
    "source": {"type": "participant", "url": "https://acme.example/results"},
}


def answer(body):
    asked = json.dumps(body)
    return "[0]" if "JSON list" in asked else "{}" if "JSON object" in asked else "yes"


def small_levels(root):
    """Every folder, with a sound as the only media."""
    folders = {"AVC": [row("A dog barks.", str(n)) for n in range(ROWS)]}
    for folder in TASK_OF.keys() - {"AVC"}:
        entries = json.loads((folder_path(GOLDEN / "levels", folder) / "data.json").read_text())
        formal = [entry for entry in entries if not str(entry["id"]).startswith("pre_")]
        folders[folder] = [
            {**entry, "input": {"question": entry["input"]["question"]}} for entry in formal[:ROWS]
        ]
    folders["AVH"] = [
        row(label, label, options="options_yes_no", audio_list=["./input/a.wav"])
        for label in ("yes", "no")
    ]
    return write_levels(root, **folders)


@contextmanager
def small_release(similarity=0.4321):
    """Take two rows a folder for the official data, and stand in for FENSE's two models."""
    with pytest.MonkeyPatch.context() as patcher, patch.object(fense, "Fense") as models:
        models.return_value.measure.return_value = fense.FenseScores(similarity, 0.0)
        patcher.setattr(fense, "locate_fense_files", lambda *names: None)
        for folder, task in TASK_OF.items():
            patcher.setitem(TASKS[task].folders, folder, ROWS)
        yield


def run(root, *flags, model="openai:m", paper=True, similarity=0.4321, status=0):
    if not (root / "levels").exists():
        small_levels(root / "levels")
        write_clone(root / "clone")
    if paper:
        flags = ("--paper", "--prompts", root / "clone", "--judge", "openai:j", *flags)
    with small_release(similarity):
        data = ("--data", root / "levels", "--out", root / "run")
        done = cli("run", "avi", "--model", model, *data, *flags)
    assert done.exit_code == status, done.stderr
    return root / "run"


@pytest.fixture(scope="module")
def paper_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    with chat_server(answer) as server, pytest.MonkeyPatch.context() as patcher:
        patcher.setenv("AVDIALOG_CACHE", str(root / "cache"))
        patcher.setenv("OPENAI_BASE_URL", server.url)
        patcher.delenv("OPENAI_API_KEY", raising=False)
        return run(root)


@pytest.fixture
def server(server):
    server.answer = answer
    return server


def submit(folder, file, *flags):
    done = cli("submit", folder, "--avi-entry", file, *flags)
    assert done.exit_code == 0, done.stderr
    return json.loads(file.read_text()), done


def refusal(folder, tmp_path):
    """The error of a refused entry, once it is certain that no flag wrote anything."""
    out = tmp_path / "out"
    (out / "model").mkdir(parents=True, exist_ok=True)
    others = ("--to", out / "board", "--eval-results", out / "model", "--eval-dataset", "a/b")
    done = cli("submit", folder, "--avi-entry", out / "entry.json", *others)
    assert (done.exit_code, done.stdout, list(out.rglob("*"))) == (2, "", [out / "model"])
    assert all("Fix: " in cause for cause in done.stderr.split("\n- ")[1:])
    return done.stderr


def test_the_entry_has_the_official_fields_and_the_reports_exact_scores(paper_run, tmp_path):
    entry, done = submit(paper_run, tmp_path / "entry.json", "--name", "My Model 1.5")
    report = avdialog.report(paper_run)
    summary = {name: round(report["summary"][name], 2) for name in (*STAGES, "overall", "L1")}
    notes = entry.pop("notes")
    assert re.fullmatch(r"my-model-1-5-avdialog-[0-9a-f]{8}", entry.pop("id"))
    assert entry == {
        "model_name": "My Model 1.5",
        "provider": None,
        "model_id": "m",
        "model_release_date": None,
        "model_release_source_url": None,
        "benchmark_version": "paper-2606.07643",
        "source": {"type": "participant", "url": None},
        "evaluation_date": None,
        "coverage": {
            "status": "full",
            "tasks_completed": 14,
            "tasks_total": 14,
            "samples_completed": 30,
            "samples_total": 30,
        },
        "scores": {
            "overall": summary["overall"],
            "stages": {stage: summary[stage] for stage in STAGES},
            "taxonomy": {
                "l1_task": summary["L1"],
                **dict.fromkeys(("l2_modality", "l3_stage", "l4_domain")),
            },
            "tasks": {name: round(task["score"], 2) for name, task in report["tasks"].items()},
        },
        "submitter": None,
    }
    assert (entry["scores"]["tasks"]["AVC"], entry["scores"]["tasks"]["AVH"]) == (43.21, 50)
    for part in (report["signature"], "The judge is openai:j", "rewriting prompts", "row counts"):
        assert part in notes
    assert done.stdout == f"{tmp_path / 'entry.json'}\n"
    for part in ("provider:", "source.url:", "FudanCVL/AVI-Bench", "data/results.json"):
        assert part in done.stderr


@pytest.mark.parametrize("name", ["模型", "x" * 300, "-", " "])
def test_any_name_gives_an_id_that_the_leaderboard_accepts(paper_run, tmp_path, name):
    entry, _ = submit(paper_run, tmp_path / "entry.json", f"--name={name}")
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]{1,99}", entry["id"])
    assert entry["model_name"] == (name.strip() or "openai:m")


def test_it_goes_with_the_other_destinations(paper_run, tmp_path):
    others = ("--to", tmp_path / "board", "--eval-results", tmp_path, "--eval-dataset", "a/b")
    _, done = submit(paper_run, tmp_path / "entry.json", *others)
    assert [(tmp_path / line).is_file() for line in done.stdout.splitlines()] == [True] * 3


def test_repeating_it_keeps_what_was_filled_in_for_the_same_model(paper_run, tmp_path):
    file = tmp_path / "entry.json"
    file.touch()
    first, _ = submit(paper_run, file)
    assert submit(paper_run, file)[0] == first
    file.write_text(json.dumps(first | FILLED))
    again, done = submit(paper_run, file)
    assert again == first | FILLED
    assert "provider:" not in done.stderr

    file.write_text(text := json.dumps(again | {"model_id": "another"}))
    done = cli("submit", paper_run, "--avi-entry", file)
    assert (done.exit_code, file.read_text()) == (2, text)
    assert "filled in for another model" in done.stderr


def test_no_other_file_is_replaced(paper_run, tmp_path):
    entry, _ = submit(paper_run, tmp_path / "entry.json")
    contents = {
        "results.json": json.dumps({"schema_version": 2, "entries": [entry]}).encode(),
        "theirs.json": json.dumps(entry | {"notes": "From our paper."}).encode(),
        "extended.json": json.dumps(entry | {"todo": "Ask for the date."}).encode(),
        "half-edited.json": json.dumps(entry).encode()[:-1],
        "binary.json": b"\xff\x00\x80",
        "manifest.json": (paper_run / "manifest.json").read_bytes(),
    }
    for name, content in contents.items():
        (file := tmp_path / name).write_bytes(content)
        done = cli("submit", paper_run, "--avi-entry", file, "--to", tmp_path / "board")
        assert (done.exit_code, file.read_bytes()) == (2, content)
        assert "is not replaced" in done.stderr
    board = tmp_path / "board"
    for file in ("", tmp_path, paper_run / "replies" / "new.jsonl", board / "entry.json"):
        assert cli("submit", paper_run, "--avi-entry", file, "--to", board).exit_code == 2
    assert not board.exists()


def test_no_key_path_or_address_reaches_the_file(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdef")
    server.model = f"{tmp_path}/weights/served.gguf"
    model = model_file(tmp_path / "m.toml", f"openai:{tmp_path}/tuned", base_url=server.url)
    folder = run(tmp_path, "--judge", f"openai:{tmp_path}/judge", model=model)
    for flags in ((), ("--name", f"{tmp_path}/mine"), ("--name", key)):
        entry, _ = submit(folder, tmp_path / "entry.json", *flags)
        assert not re.search(rf"{tmp_path.parent.name}|127\.0\.0\.1|{key}", json.dumps(entry))
    assert entry["model_id"] == "served.gguf"
    assert "served.gguf" in entry["notes"]


def test_repeats_missing_senses_and_a_substitute_are_stated(tmp_path, server):
    server.model = "other-2"
    model = model_file(tmp_path / "m.toml", takes=["image", "video"])
    entry, _ = submit(run(tmp_path, "--repeats", 2, model=model), tmp_path / "entry.json")
    assert (entry["model_name"], entry["model_id"]) == ("openai:m (answered by other-2)", "other-2")
    assert entry["coverage"]["samples_total"] == 30
    for part in ("pool 2 trials", "not given audio", "answered by other-2"):
        assert part in entry["notes"]


def test_notes_that_do_not_fit_are_counted_and_printed(tmp_path, server):
    folder = run(tmp_path, "--judge", "openai:" + "j" * 250)
    entry, done = submit(folder, tmp_path / "entry.json")
    assert len(entry["notes"]) <= 1000
    assert "Signature: avi|" in entry["notes"]
    printed = done.stderr.partition("its description:\n")[2].splitlines()
    assert entry["notes"].endswith(f"do not fit: {len(printed)}.")
    assert "row counts" in printed[-1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--limit", 1), "does not cover all rows of AMIC, VMIC"),
        (("--tasks", "AMIC,AVH"), "does not cover all rows of VMIC, AVL"),
        (("--drop", "audio"), "an ablation (--drop audio)"),
    ],
)
def test_a_narrowed_run_is_refused(tmp_path, server, flags, cause):
    assert cause in refusal(run(tmp_path, *flags), tmp_path)


def test_other_fense_models_are_refused_and_the_fix_works(tmp_path, server):
    folder = run(tmp_path, "--set", "fluency=none")
    fix = re.search(r"on it with (--set .*)\.", refusal(folder, tmp_path))[1]
    with small_release():
        assert cli("judge", folder, *fix.split()).exit_code == 0
    assert "The judge is openai:j" in submit(folder, tmp_path / "entry.json")[0]["notes"]


def test_an_incomplete_run_is_refused_until_it_is_finished(tmp_path, server):
    server.answer = lambda b: web.Response(status=400) if "Track." in str(b) else answer(b)
    assert "incomplete: 2 failed" in refusal(run(tmp_path, status=1), tmp_path)
    server.answer = answer
    submit(run(tmp_path), tmp_path / "entry.json")


def test_a_server_that_dropped_media_is_refused(tmp_path, server):
    with patch("avdialog.models.http.model.RemoteModel.ignored", return_value=("audio",)):
        folder = run(tmp_path)
    assert "server dropped audio" in refusal(folder, tmp_path)


def test_a_score_below_zero_is_refused(tmp_path, server):
    assert "AVC scores -10.00" in refusal(run(tmp_path, similarity=-0.1), tmp_path)


def test_every_cause_is_named_at_once(tmp_path, server):
    small_levels(tmp_path / "levels")
    write_levels(tmp_path / "levels", AVM=[row("yes")])
    error = refusal(run(tmp_path, "--set", "embedding=none", paper=False), tmp_path)
    for cause in ("not a --paper run", "not the official set", "not rewritten", "AVC has no score"):
        assert cause in error


def test_replies_made_elsewhere_are_refused(paper_run, tmp_path):
    replies = write_predictions(tmp_path / "m", AVH=["yes", "no"])
    avdialog.score("avi", paper_run.parent / "levels", replies, tasks=["AVH"], out=tmp_path / "run")
    assert "made elsewhere" in refusal(tmp_path / "run", tmp_path)


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [("settings", {"rules": "strict"}, "are strict"), ("prompts", {"name": "own"}, "its prompts")],
)
def test_the_paper_setting_alone_is_not_trusted(paper_run, tmp_path, part, change, cause):
    file = shutil.copytree(paper_run, tmp_path / "run") / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest[part] |= change
    file.write_text(json.dumps(manifest))
    assert cause in refusal(file.parent, tmp_path)


def test_another_benchmark_is_refused(tmp_path):
    assert "not of avi" in refusal(ROOT / "tests" / "data" / "formats" / "stream-run-1", tmp_path)
