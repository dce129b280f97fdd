"""A score names the model that really answered, and never blends two."""

import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.benchmarks.avi import paper
from avdialog.leaderboard.board import open_board
from avdialog.models.base import MEDIA_IGNORED
from avdialog.runs.folder import Run
from avdialog.runs.model_identity import (
    ModelIdentity,
    is_same_model,
    sanitise_model_name,
    signature_suffix,
)
from support.boards import edited, submitted
from support.cases import ROOT
from support.commands import cli, command, journal
from support.dialogues import Cast, counted, dialogue, spoken, tone, write_items
from support.levels import YES_NO, questions, row, write_levels
from support.server import chat_server, completion
from support.streams import layout, play

SAMPLES = ROOT / "tests" / "data" / "formats"
PRO, FLASH = "gemini-2.5-pro", "gemini-3.8-flash"


@pytest.fixture
def run(tmp_path, server):
    levels = questions(tmp_path / "levels", 6)

    def run(out="run", model=f"openai:{PRO}", **options):
        return avdialog.run("avi", model, tmp_path / out, data=levels, concurrency=1, **options)

    run.levels = levels
    return run


def answering(server, **names):
    """The server says that the model asked for by each name is answered by another."""
    inner = server.answer

    def answer(body):
        result = inner(body) if callable(inner) else inner
        result = completion(result) if isinstance(result, str) else result
        name = names.get(body["model"], body["model"])
        return {**result, "model": name} if isinstance(result, dict) and name else result

    server.answer = answer
    return names


@pytest.mark.parametrize(
    ("asked", "answered", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-11-20", True),
        ("gpt-4", "gpt-4-0613", True),
        ("gemini-2.0-flash", "models/gemini-2.0-flash-001", True),
        ("qwen-omni-turbo-latest", "qwen-omni-turbo-2025-03-26", True),
        ("claude-x", "claude-x@20250219", True),
        ("Qwen/Qwen2.5-Omni-7B", "qwen2.5-omni-7b", True),
        ("Qwen/Omni", "Qwen/Omni@main", True),
        ("llama3", "llama3:latest", True),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20", False),
        ("gpt-4o-2024-08-06", "gpt-4o", False),
        ("gpt-4", "gpt-4.1", False),
        ("llama-3", "llama-3-405", False),
        ("gemini-2.5-flash", "gemini-2.5-flash-lite", False),
        ("gemini-flash-latest", FLASH, False),
        ("ann/tuned", "bob/tuned", False),
    ],
)
def test_only_the_name_asked_for_or_its_snapshot_is_the_same_model(asked, answered, same):
    assert is_same_model(asked, answered) == same


@given(st.text(max_size=300), st.text(max_size=300))
def test_a_name_is_short_and_plain_and_stays_apart_from_another(one, other):
    plain = sanitise_model_name(one)
    assert len(plain) <= 100
    assert plain.isprintable()
    assert sanitise_model_name(plain) == plain
    assert plain != sanitise_model_name(f"{one}x{other}x")
    part = signature_suffix(ModelIdentity(asked="j", answered_by=[f"k{one}"]))
    assert not set(part.removeprefix(",answered_by=")) & set("|:,=+# ")


def test_another_model_is_named_wherever_the_model_is(run, server, tmp_path):
    server.model = f"{PRO}-001"
    plain = run("plain")
    assert (plain["model"], plain["answered_by"]) == (f"openai:{PRO}", {"model": [f"{PRO}-001"]})
    server.model = FLASH
    report = run()
    name = f"openai:{PRO} (answered by {FLASH})"
    assert (report["model"], report["signature"]) == (name, plain["signature"])
    files = [tmp_path / f"out.{ending}" for ending in ("html", "csv", "md", "tex")]
    tables = [word for file in files[1:] for word in ("--table", file)]
    shown = cli("report", tmp_path / "run", "--html", files[0], *tables).stdout
    compared = avdialog.compare(tmp_path / "plain", tmp_path / "run")
    for text in (shown, str(compared), *(file.read_text() for file in files)):
        assert name in text
    assert "answered_by.model" in [each["name"] for each in compared["settings"]]
    submitted(tmp_path / "run", tmp_path / "board", "Mine")
    (entry,) = open_board(tmp_path / "board", [run.levels]).entries("avi")
    assert entry.name == f"Mine (answered by {FLASH})"


def test_a_change_stops_the_run_and_its_paid_reply_is_kept_and_not_scored(run, server, tmp_path):
    def answer(body):
        first = len(server.bodies) <= 3  # by arrival, since a later item may be ready sooner
        return {**completion("yes" if first else "no"), "model": PRO if first else FLASH}

    server.answer = answer
    with pytest.raises(avdialog.InputError, match=f"{PRO} answered before, and {FLASH} answers"):
        run()
    paid, lines = len(server.bodies), journal(tmp_path / "run" / "replies")
    assert len(lines) == paid
    assert {line["output"]["text"] for line in lines if line["step"] != "final"} == {"no"}
    report = avdialog.report(tmp_path / "run", failed_as_wrong=True)
    task = report["tasks"]["ASQA"]
    assert (task["score"], task["failed"], task["pending"]) == (100, 0, 3)
    assert report["usage"]["model"]["input_tokens"] == 500 * paid
    assert "Set aside" in str(report)

    with pytest.raises(avdialog.InputError, match="new folder"):
        run()
    server.answer, server.model = "yes", PRO
    report = run()
    assert (report["complete"], report["model"]) == (True, f"openai:{PRO}")


def test_an_alias_may_become_one_snapshot_but_not_a_second(run, server):
    for limit, name in enumerate(("m", "m-2026-01-01", None, "m"), 1):
        server.model = name
        assert run(model="openai:m", limit=limit)["model"] == "openai:m"
    server.model = "m-2026-06-01"
    with pytest.raises(avdialog.InputError, match="m-2026-01-01 answered before"):
        run(model="openai:m")


def test_replies_that_name_no_model_resume_and_are_not_passed_off_as_the_new_ones(run, server):
    run(limit=3)
    server.model = FLASH
    report = run()
    assert report["model"] == f"openai:{PRO} (answered in part by {FLASH})"
    assert "stored without their model's name" in str(report)


def test_the_cache_keeps_who_answered_and_does_not_hold_up_the_new_model(run, server):
    server.model = "old"
    run("first", cache=True, limit=3)
    server.model = "new"
    assert run("again", cache=True, limit=3)["model"].endswith("(answered by old)")
    assert len(server.bodies) == 3
    with pytest.raises(avdialog.InputError, match="old answered before, and new"):
        run("mixed", cache=True)
    report = run("fresh", cache=True)
    assert (report["complete"], report["answered_by"]) == (True, {"model": ["new"]})
    assert report["usage"]["model"]["cached"] >= 1
    # The server has gone back, and the first run takes nothing of the other model's.
    server.model = "old"
    assert run("first", cache=True)["answered_by"] == {"model": ["old"]}


def test_a_judge_is_signed_by_who_answered_here_and_on_a_board(run, server, tmp_path):
    names = answering(server, j="j-2026-01-01")
    plain = run(judge="openai:j")["signature"]
    names["j"] = "/home/ann/big.gguf|scorer:9\n" + "x" * 5000
    shutil.rmtree(os.environ["AVDIALOG_CACHE"])
    report = run("other", judge="openai:j")
    (part,) = set(report["signature"].split("|")) - set(plain.split("|"))
    assert part.startswith("rewrite:openai:j#")
    assert ",answered_by=big.gguf_scorer_9" in part
    assert len(part) < 150
    assert "The rewrite judge is openai:j (answered by " in str(report).split("\n\n")[0]
    file = submitted(tmp_path / "other", tmp_path / "board")
    assert "/home/ann" not in file.read_text()
    (entry,) = open_board(tmp_path / "board", [run.levels]).entries("avi")
    assert part in str(entry.signature).split("|")

    def forge(record):
        answers = record["manifest"]["assessors"]["rewrite"]["answers"]["model"]
        answers["answered_by"] = ["x|failed:wrong"]

    forged = open_board(tmp_path / "board", [run.levels]).submit(
        edited(file, forge, tmp_path / "forged.json")
    )
    assert str(forged.signature).count("|") == str(entry.signature).count("|")


def test_a_boards_own_judge_is_signed_too_even_once_its_cache_is_gone(run, server, tmp_path):
    run()
    submitted(tmp_path / "run", tmp_path / "board")
    answering(server, j="k")
    for _ in range(2):
        done = cli("judge", tmp_path / "board", "--data", run.levels, "--judge", "openai:j")
        (entry,) = open_board(tmp_path / "board", [run.levels]).entries("avi")
        assert (done.exit_code, ",answered_by=k|" in str(entry.signature)) == (0, True)
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        shutil.move(os.environ["AVDIALOG_CACHE"], tmp_path / "cache")


def test_a_judge_that_changes_stops_and_the_fix_that_is_named_works(run, server, tmp_path):
    names = answering(server, j="first")
    run(judge="openai:j", limit=3)
    names["j"] = "second"
    with pytest.raises(avdialog.InputError, match="the judge has changed") as stop:
        run(judge="openai:j")
    assert ",answered_by=first|" in avdialog.report(tmp_path / "run")["signature"]
    (folder,) = (tmp_path / "run" / "verdicts").iterdir()
    assert f"delete {folder}" in stop.value.fix
    shutil.rmtree(folder)
    report = run(judge="openai:j")
    assert (report["complete"], report["answered_by"]["rewrite"]) == (True, ["second"])
    assert sum(body["model"] == PRO for body in server.bodies) == 6


@pytest.mark.parametrize(("now", "reused"), [(FLASH, False), ("my-deployment", True)])
def test_a_cached_verdict_that_names_no_model_is_not_used_after_a_redirect(
    run, server, now, reused
):
    judged = {"model": "openai:m", "judge": f"openai:{PRO}"}
    run("old", limit=3, **judged)
    answering(server, **{PRO: now})
    assert f",answered_by={now}+unknown|" in run("mixed", **judged)["signature"]
    report = run("next", **judged)
    assert (f",answered_by={now}|" in report["signature"]) != reused
    assert (report["usage"]["rewrite"]["cached"] == 6) == reused


def test_each_stage_of_a_cascade_is_named_and_held_to_its_model(server, tmp_path):
    rows = [
        row("yes", str(n), text=f"{n}?", options=YES_NO, image_list=["./a.jpg"]) for n in range(3)
    ]
    levels, model = write_levels(tmp_path / "levels", VSQA_I=rows), tmp_path / "cascade.toml"
    model.write_text(
        'model = "cascade"\nname = "c"\n[see]\nmodel = "openai:eyes"\n[answer]\nmodel = "openai:a"'
    )
    names = answering(server, eyes="eyes-2", a="b")
    for out in ("run", "cached"):
        report = avdialog.run("avi", model, tmp_path / out, data=levels, limit=2, cache=True)
        assert report["model"] == "c (answered by b; captioned by eyes-2)"
    assert len(server.bodies) == 4
    names["eyes"] = "eyes-3"
    with pytest.raises(avdialog.InputError, match="the captioner has changed"):
        avdialog.run("avi", model, tmp_path / "cached", data=levels)
    assert len(server.bodies) == 5


def test_a_simulated_user_is_signed_and_held_to_its_model(server, tmp_path):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "data", map(dialogue, range(2)))
    names = answering(server, user="actor")
    options = {"data": data, "user": "openai:user", "settings": {**cast.settings, "turns": 2}}
    report = avdialog.run("multi", cast.speaker, tmp_path / "run", limit=1, **options)
    assert ",answered_by=actor,emotion_answered_by=actor|" in report["signature"]
    assert report["model"] == "openai:model"
    names["user"] = "understudy"
    with pytest.raises(avdialog.InputError, match="the simulated user has changed"):
        avdialog.run("multi", cast.speaker, tmp_path / "run", **options)


def test_a_change_inside_one_polled_stream_stops_it(server, tmp_path):
    layout(tmp_path)
    server.answer = lambda body: {**completion("Hi."), "model": "ab"[len(server.bodies) == 2]}
    with pytest.raises(avdialog.InputError, match="a answered before, and b"):
        play(tmp_path, "openai:m")


@pytest.mark.slow
def test_two_processes_that_meet_two_models_stop(run, server, tmp_path):
    server.model = "one"
    arguments = command(
        "run", "avi", "--data", run.levels, "--model", "openai:m", "--out", tmp_path / "run"
    )
    with chat_server("no", model="two") as other:
        ranks = [
            subprocess.Popen(
                arguments,
                env=os.environ
                | {"RANK": n, "LOCAL_RANK": n, "WORLD_SIZE": "2", "OPENAI_BASE_URL": each.url},
            )
            for n, each in zip("01", (server, other), strict=True)
        ]
        assert [each.wait(120) for each in ranks] == [2, 0]
    lines = journal(tmp_path / "run" / "replies")
    assert len({line["output"]["answered_by"] for line in lines if line["step"] == "final"}) == 1
    assert len(lines) == len(server.bodies) + len(other.bodies)


def deaf(text):
    response = completion(text)
    response["usage"]["prompt_tokens"] = 12
    return response


def test_dropped_sound_is_in_the_signature_the_name_and_on_a_board(run, server, tmp_path):
    for file in run.levels.rglob("*.wav"):
        file.write_bytes(tone(seconds=20))
    server.answer = deaf("yes")
    report = run(model="openai:m", cache=True)
    assert "|dropped:audio|dropped_by:server|" in report["signature"]
    assert str(report).startswith("Model: openai:m (its server dropped the audio)\n")
    submitted(tmp_path / "run", tmp_path / "board")
    (entry,) = open_board(tmp_path / "board", [run.levels]).entries("avi")
    assert "|dropped:audio|dropped_by:server|" in str(entry.signature)
    assert entry.name == report["model"]
    server.answer = counted("yes")
    assert "dropped" not in run("mended", model="openai:m", cache=True)["signature"]


def test_a_judge_that_was_meant_to_hear_and_did_not_is_signed_so(server, tmp_path):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "data", [dialogue(0, turns=1)])
    heard = server.answer
    cast.model = lambda body: spoken("Go on.", tone(seconds=20))
    server.answer = lambda body: deaf(cast.judge(body)) if body["model"] == "j" else heard(body)
    report = avdialog.run(
        "multi", cast.speaker, tmp_path / "run", data=data, judge="openai:j", settings=cast.settings
    )
    parts = dict(part.partition(":")[::2] for part in report["signature"].split("|"))
    assert parts["acoustic"].endswith(",dropped=audio")
    assert "dropped" not in parts["text"]
    assert "acoustic judge is openai:j (its server dropped the audio)" in str(report)


def test_a_run_that_has_only_the_note_of_0_1_0_is_signed_too(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    (file,) = (folder / "replies").iterdir()
    lines = journal(folder / "replies")
    lines[0]["output"]["notes"] = [MEDIA_IGNORED]
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    report = avdialog.report(folder)
    assert "|dropped:audio|dropped_by:server|" in report["signature"]
    submitted(folder, tmp_path / "board")
    (entry,) = open_board(tmp_path / "board", [SAMPLES / "dataset-1"]).entries("avi")
    assert "|dropped:audio|" in str(entry.signature)


def test_agreement_and_an_earlier_judges_note_name_who_answered(server, tmp_path):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "data", [dialogue(0, turns=1)])
    answering(server, j="k")
    folder = tmp_path / "run"
    avdialog.run("multi", cast.speaker, folder, data=data, judge="openai:j", settings=cast.settings)
    assert "(answered by k) (text)" in str(avdialog.judge(folder, "openai:second"))
    sides = avdialog.agreement(folder, "openai:j")["roles"]["text"]
    assert (sides["against"].endswith(",answered_by=k"), "," in sides["judge"]) == (True, False)


def test_the_papers_judge_is_not_claimed_when_another_answered():
    manifest = Run.open(SAMPLES / "answered-1" / "run").manifest
    manifest.assessors["rewrite"].settings["judge"]["model"] = f"gemini:{paper.JUDGE}"
    assert any("answered by j-next" in each for each in paper.differences(manifest, "official"))


def test_drafted_profiles_name_who_wrote_them(server, tmp_path):
    (corpus := tmp_path / "corpus.csv").write_text("text\nI cannot sleep.")
    fields = dict.fromkeys(("scenario", "goal", "character", "opening"), "I am tired.")
    server.answer, server.model = json.dumps({**fields, "emotion": "sad"}), "other"
    options = {"model": "openai:m", "settings": {"lang": "en", "text": "text"}}
    avdialog.build("multi_profiles", tmp_path / "built", source=corpus, **options)
    assert "openai:m (answered by other)" in (tmp_path / "built" / "avdialog.json").read_text()
