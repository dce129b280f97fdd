import asyncio
import json
import subprocess
import threading

import pytest
from aiohttp import web

import avdialog
from avdialog.runs.folder import lock_run
from support.commands import cli, command, journal, model_file
from support.levels import GOLDEN, YES_NO, folder_path, questions, row, rows, write_levels
from support.server import completion, text_of


@pytest.fixture
def run(tmp_path, server):
    levels = questions(tmp_path / "levels", 12)

    def call(model="openai:m", **options):
        return avdialog.run("avi", model, tmp_path / "run", **{"data": levels, **options})

    return call


def asked(server):
    return sorted(text_of(body).split("\n")[1] for body in server.bodies)


def test_requests_overlap_up_to_the_concurrency(run, server):
    async def slowly(body):
        await asyncio.sleep(0.1)
        return "yes"

    server.answer = slowly
    assert run(concurrency=4)["tasks"]["ASQA"]["score"] == 100
    assert server.peak == 4


def test_repeating_a_finished_run_sends_nothing(run, server, tmp_path):
    first = run()
    assert run() == first == avdialog.report(tmp_path / "run")
    assert len(server.bodies) == 12


def test_a_failed_request_is_left_out_counted_and_retried(run, server, tmp_path):
    server.answer = lambda body: web.Response(status=400) if "n 3?" in text_of(body) else "yes"
    report = run()
    task = report["tasks"]["ASQA"]
    assert (report["complete"], task["score"], task["failed"], task["scored"]) == (
        False,
        100,
        1,
        11,
    )
    assert cli("report", tmp_path / "run").exit_code == 1
    for rules in ("strict", "official"):
        counted = avdialog.report(tmp_path / "run", rules=rules, failed_as_wrong=True)
        assert counted["tasks"]["ASQA"]["score"] == pytest.approx(100 * 11 / 12, abs=0.001)
        assert counted["complete"]
        assert "failed:wrong" in counted["signature"]
        assert "count as wrong" in str(counted)
    server.answer, server.bodies = "yes", []
    assert run()["complete"]
    assert asked(server) == ["Question 3?"]


def test_an_incomplete_task_gives_no_aggregate(tmp_path, server):
    data = {folder: rows(["yes", "no"]) for folder in ("ASQA", "VSQA_I", "AVSQA")}
    data["AVSQA"][1]["input"]["audio_list"] = ["./absent.wave"]
    report = avdialog.run(
        "avi", "openai:m", tmp_path / "r", data=write_levels(tmp_path / "l", **data)
    )
    assert report["tasks"]["AVSQA"]["score"] == 100
    assert report["summary"]["sensation"] is None
    assert avdialog.report(tmp_path / "r", failed_as_wrong=True)["summary"]["sensation"] == 50


def test_a_formal_row_waits_for_its_failed_check_and_a_void_check_is_not_sent(tmp_path, server):
    entries = [
        row("yes", "0"),
        row("yes", "pre_0", text="Check?"),
        row("no", "1"),
        row(None, "pre_1"),
    ]
    server.answer = lambda body: web.Response(status=400) if "Check" in text_of(body) else "yes"
    levels = write_levels(tmp_path / "l", ASQA=entries)
    task = avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)["tasks"]["ASQA"]
    assert (task["score"], task["scored"], task["pending"], len(server.bodies)) == (0, 1, 0, 3)


def test_a_refusal_is_wrong_under_both_rules_and_is_not_retried(run, server):
    server.answer = completion("yes", finish="content_filter")
    for rules in ("strict", "official"):
        task = run(rules=rules)["tasks"]["ASQA"]
        assert (task["score"], task["refused"], task["failed"]) == (0, 12, 0)
    assert len(server.bodies) == 12


@pytest.mark.parametrize("content", [None, b"", b"RIFF\x10\0\0\0WAVEjunk"])
def test_a_bad_file_fails_its_item_by_name_and_the_run_goes_on(tmp_path, server, content):
    entries = [row("yes", name, audio_list=[f"./input/{name}.wav"]) for name in ("good", "bad")]
    levels = write_levels(tmp_path / "levels", ASQA=entries)
    bad = folder_path(levels, "ASQA") / "input" / "bad.wav"
    good = bad.read_bytes()
    bad.unlink() if content is None else bad.write_bytes(content)
    arguments = ("run", "avi", "--data", levels, "--model", "openai:m", "--out", tmp_path / "r")
    done = cli(*arguments)
    assert (done.exit_code, len(server.bodies)) == (1, 1)
    assert "ASQA/1 failed: sensation/ASQA/input/bad.wav" in done.stdout
    bad.write_bytes(good)
    assert cli(*arguments).exit_code == 0


def test_media_outside_the_dataset_is_sent_only_when_allowed(tmp_path, server, monkeypatch):
    levels = write_levels(tmp_path / "l", ASQA=[row("yes", audio_list=["../../../private.wav"])])
    assert "outside the dataset" in str(
        avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)
    )
    monkeypatch.setenv("AVDIALOG_ALLOW_OUTSIDE_MEDIA", "1")
    assert avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)["complete"]


def test_replies_survive_a_kill_and_are_not_asked_again(run, server, tmp_path):
    stalled = threading.Event()

    async def five_then_stall(body):
        if len(server.bodies) > 5:
            stalled.set()
            await asyncio.sleep(60)
        return "yes"

    server.answer = five_then_stall
    arguments = ("--data", tmp_path / "levels", "--model", "openai:m", "--out", tmp_path / "run")
    launch = command("run", "avi", *arguments, "--concurrency", 1)
    with subprocess.Popen(launch, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert stalled.wait(60)
            assert avdialog.report(tmp_path / "run")["tasks"]["ASQA"]["pending"] == 7
        finally:
            child.kill()
        assert "Traceback" not in child.communicate(timeout=30)[1]
    server.answer, server.bodies = "yes", []
    assert run()["complete"]
    assert len(server.bodies) == 7


def test_a_torn_last_line_is_asked_again_and_other_damage_is_named(run, server, tmp_path):
    run()
    (path,) = (tmp_path / "run" / "replies").iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    assert run()["complete"]
    assert len(server.bodies) == 13
    path.write_bytes(b"junk\n" + path.read_bytes())
    with pytest.raises(avdialog.InputError, match="line 1: not a journal line"):
        run()


def test_settings_that_change_replies_are_refused_by_name(run, server, tmp_path):
    run(limit=2)
    (tmp_path / "p.toml").write_text('system = "Hi."')
    for options, name in [
        ({"model": "openai:other"}, 'model was "openai:m", now "openai:other"'),
        ({"model": model_file(tmp_path / "m.toml", frames=4)}, "frames was 16, now 4"),
        ({"prompts": tmp_path / "p.toml"}, "prompts was"),
        ({"data": questions(tmp_path / "other", 13)}, "data.ASQA was"),
    ]:
        with pytest.raises(avdialog.InputError, match=name):
            run(**options)
    assert len(server.bodies) == 2
    moved = (tmp_path / "levels").rename(tmp_path / "moved")
    assert (
        run(model_file(tmp_path / "m.toml", timeout=5, name="Mine"), data=moved)["model"] == "Mine"
    )


def test_a_mistyped_model_can_be_corrected_while_nothing_is_answered(run, server):
    server.answer = lambda body: "yes" if body["model"] == "m" else web.Response(status=400)
    assert not run("openai:typo")["complete"]
    assert run()["complete"]


def test_the_selection_may_change_and_finished_work_stays_in_the_report(tmp_path, server):
    levels = write_levels(tmp_path / "l", ASQA=rows(["yes"] * 4), AVQA=rows(["1"] * 4))

    def sizes(**options):
        report = avdialog.run("avi", "openai:m", tmp_path / "r", data=levels, **options)
        assert report["complete"]
        return {name: task["items"] for name, task in report["tasks"].items()}, report["signature"]

    first, signature = sizes(tasks="ASQA", limit=2)
    assert (first, "|tasks:ASQA=2|" in signature) == ({"ASQA": 2}, True)
    assert sizes(tasks=["AVQA"])[0] == {"AVQA": 4, "ASQA": 2}
    assert sizes(limit=3)[0] == {"AVQA": 4, "ASQA": 3}
    assert len(server.bodies) == 7


def test_a_run_in_use_and_a_folder_of_other_files_are_refused(run, tmp_path):
    with lock_run(tmp_path / "run"), pytest.raises(avdialog.InputError, match="in use"):
        run()
    (tmp_path / "run" / "thesis.tex").write_text("")
    with pytest.raises(avdialog.InputError, match="is not a run"):
        run()


def test_a_newer_format_is_refused(run, tmp_path):
    run(limit=1)
    path = tmp_path / "run" / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 99}))
    with pytest.raises(avdialog.InputError, match="upgrade avdialog"):
        avdialog.report(tmp_path / "run")


def test_media_that_the_model_cannot_take_is_reported(run, server, tmp_path):
    report = run(model_file(tmp_path / "m.toml", takes=["image"]))
    assert isinstance(server.bodies[0]["messages"][1]["content"], str)
    assert "|dropped:audio|" in report["signature"]
    assert "given no audio" in str(report)


def test_it_runs_inside_a_running_event_loop(run):
    async def cell():
        return run()

    assert asyncio.run(cell())["complete"]


def test_official_rules_without_a_judge_carry_a_warning(run):
    assert "expect rewritten replies" in str(run(rules="official"))


def test_the_random_baseline_is_seeded_and_well_formed(tmp_path):
    reports = [
        avdialog.run("avi", "baseline:random", tmp_path / n, data=GOLDEN / "levels") for n in "ab"
    ]
    assert reports[0] == reports[1]
    assert all(
        task["unanswered"] == 0 for name, task in reports[0]["tasks"].items() if "Q" not in name
    )
    assert 30 < reports[0]["tasks"]["AVM"]["score"] < 70
    assert len({line["output"]["text"] for line in journal(tmp_path / "a" / "replies")}) > 100


def test_the_model_is_never_sent_the_label(tmp_path, server):
    levels = write_levels(tmp_path / "l", ASQA=[row("zebra", options=YES_NO)])
    avdialog.run("avi", "openai:m", tmp_path / "r", data=levels)
    assert "zebra" not in json.dumps(server.bodies)
