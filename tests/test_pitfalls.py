"""Faults that evaluation tools are known for, and the tests that rule each one out."""

import ast
import gc
import shutil
import socket
import sys
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web

import avdialog
from avdialog.media import decoder, limits
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from support import streams
from support.commands import cli, journal, model_file
from support.dialogues import sounds_in
from support.levels import folder_path, questions, row, write_levels, write_predictions
from support.media import H264, beep, needs_ffmpeg, numbered_video
from support.server import chat_server

TESTS = Path(__file__).parent
ANSWERS = "scoring/test_answers.py::test_stored_cases"
BAD_VERDICT = "multi/test_judges.py::test_a_bad_verdict_is_a_counted_failure_and_is_not_cached"
#: A name without a file is in this one.
COVERED = {
    "a letter is decorated, or ends a list": [ANSWERS],
    "a reply thinks aloud or changes its mind": [
        ANSWERS,
        "scoring/test_answers_properties.py::test_a_stated_option_is_read_whatever_was_thought",
    ],
    "a letter is a word, or an option is part of another": [ANSWERS],
    "a reply holds no answer": [
        ANSWERS,
        "avi/test_quirks.py::test_replies_without_an_answer_are_counted_apart_from_wrong_ones",
        "multi/test_choices.py"
        "::test_a_letter_or_a_text_counts_and_an_unclear_reply_is_wrong_and_counted",
    ],
    "a judge stalls or gives no score": [
        BAD_VERDICT,
        "runs/test_cost.py::test_a_judges_valid_verdicts_are_cached_unasked_and_invalid_ones_never",
    ],
    "a judge's number is no rating": [
        BAD_VERDICT,
        "judging/test_verdicts.py::test_anything_else_is_refused",
    ],
    "a judge is away, keyless or on another server": [
        "multi/test_judges.py::test_a_judge_that_cannot_be_used_stops_the_run_before_it_starts",
        "test_a_judge_has_its_own_server_and_key",
    ],
    "the decoder is absent or broken": ["test_without_a_decoder_only_decoding_is_refused"],
    "a video is silent": [
        "models/test_openai.py::test_it_goes_as_timed_frames_and_its_soundtrack",
        "models/test_openai.py::test_a_silent_one_goes_alone_with_a_note",
        "models/test_openai.py::test_a_silent_one_fails_a_question_about_its_soundtrack",
        "runs/test_run.py::test_media_that_the_model_cannot_take_is_reported",
    ],
    "a video is damaged or too costly": [
        "test_a_bad_video_fails_alone_and_is_closed",
        "media/test_failures.py::test_video_limits",
    ],
    "recordings differ in rate and channels": [
        "test_each_recording_keeps_its_length_and_unless_asked_its_channels"
    ],
    "a run is killed": [
        "runs/test_faults.py::test_fifty_kills_repeat_only_the_requests_in_flight",
        "runs/test_processes.py::test_a_run_begun_with_two_resumes_with_another_number",
    ],
    "processes get unequal shares": [
        "runs/test_processes.py::test_two_processes_through_accelerate_give_the_one_process_scores"
    ],
    "one process lags": [
        "runs/test_processes.py::test_a_process_that_lags_by_a_day_loses_nobodys_work"
    ],
    "two jobs use one metric": [
        "test_metrics.py::test_two_users_of_one_metric_share_no_file",
        "test_metrics.py::test_a_job_of_several_processes_must_name_itself",
    ],
    "the model dies": ["test_a_model_that_dies_ends_the_run_with_its_first_error"],
    "the machine is offline": [
        "test_local_work_makes_no_request",
        "test_metrics.py::test_modules_load_with_no_network",
    ],
    "only the replies are at hand": ["test_scoring_needs_neither_the_model_nor_the_media"],
    "two runs were set up differently": [
        "compare/test_comparisons.py::test_each_setting_that_differs_is_named",
        "compare/test_comparisons.py::test_other_questions_are_never_paired",
        "compare/test_comparisons.py::test_multi_compares_each_judges_part_and_names_another_judge",
    ],
    "a reference is empty or Chinese": [
        "scoring/test_wording.py::test_errors_are_counted",
        "test_error_rates_of_silence_and_of_chinese",
    ],
    "speech has a clock of its own, or never comes": ["test_latency_is_on_the_inputs_clock"],
    "both sides of a dialogue wait": [
        "multi/test_dialogue.py::test_a_closing_line_still_gets_its_reply",
        "multi/test_dialogue.py::test_a_side_that_waits_for_ever_is_recorded_as_a_timeout",
    ],
    "an entry skips tasks": [
        "leaderboard/test_board.py::test_a_partial_entry_has_no_aggregate_and_no_rank"
    ],
    "a column with gaps is sorted": [
        "leaderboard/test_page.py::test_an_upload_gets_its_row_which_sorts_and_outlasts_a_restart"
    ],
}


@pytest.mark.parametrize("situation", COVERED)
def test_its_tests_exist(situation):
    assert COVERED[situation]
    for test in COVERED[situation]:
        file, _, name = test.rpartition("::")
        tree = ast.parse((TESTS / (file or __file__)).read_text(encoding="utf-8"))
        assert name in {getattr(node, "name", None) for node in ast.walk(tree)}, test


@pytest.fixture
def unplug(monkeypatch):
    """Cuts the network, and gives a list of the attempts, which a library might swallow."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("there is no network")

    def cut():
        monkeypatch.setattr(socket.socket, "connect", refuse)
        monkeypatch.setattr(socket, "getaddrinfo", refuse)
        return attempts

    return cut


def run(data, out, *more, model="openai:m"):
    return cli("run", "avi", "--data", data, "--model", model, "--out", out, *more)


def test_a_judge_has_its_own_server_and_key(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "models-key")
    monkeypatch.setenv("JUDGE_KEY", "judges-key")
    server.answer = "Two dogs."
    data = write_levels(tmp_path / "l", AMIC=[row({"dog": 2})])
    with chat_server('{"dog": 2}') as other:
        judge = model_file(tmp_path / "j.toml", "openai:j", base_url=other.url, key_env="JUDGE_KEY")
        report = avdialog.run("avi", "openai:m", tmp_path / "r", data=data, judge=judge)
    assert report["tasks"]["AMIC"]["score"] == 100
    assert [[sent["Authorization"] for sent in each.headers] for each in (server, other)] == [
        ["Bearer models-key"],
        ["Bearer judges-key"],
    ]


@pytest.mark.parametrize("fault", ["absent", "broken"])
def test_without_a_decoder_only_decoding_is_refused(tmp_path, server, monkeypatch, fault):
    decoder._load.cache_clear()
    monkeypatch.setitem(sys.modules, "torchcodec", None)
    if fault == "broken":
        (tmp_path / "torchcodec.py").write_text("raise OSError('undefined symbol: from_blob')")
        monkeypatch.syspath_prepend(tmp_path)
        del sys.modules["torchcodec"]
    data = write_levels(
        questions(tmp_path / "l", 1),
        AVH=[row("yes", video="./v.mp4")],
        AVQA=[row("C", options=["A. one", "B. two"], audio_list=["./bad.wav"])],
    )
    (folder_path(data, "AVH") / "v.mp4").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0")
    (folder_path(data, "AVQA") / "bad.wav").write_bytes(b"")

    assert cli("list").exit_code == 0
    checked = cli("data", "check", data)
    assert checked.exit_code == 2
    for text in ("Items: 3.", "options", "bad.wav", "were not decoded", "pip install"):
        assert text in checked.stdout
    replies = write_predictions(tmp_path / "p", AVH=["yes"])
    assert avdialog.score("avi", data, replies, tasks="AVH")["tasks"]["AVH"]["score"] == 100
    refused = run(data, tmp_path / "r", "--tasks", "ASQA,AVH")
    assert (refused.exit_code, "pip install" in refused.stderr, server.bodies) == (2, True, [])


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("fault", ["cut", "stalled"])
def test_a_bad_video_fails_alone_and_is_closed(tmp_path, server, monkeypatch, fault):
    import psutil

    entries = [row("yes", video="./v.mp4"), row("yes", "1", audio_list=["./a.wav"])]
    data = write_levels(tmp_path / "l", AVH=entries)
    options = f"{beep()} {H264} -movflags faststart"
    video = numbered_video(folder_path(data, "AVH") / "v.mp4", options)
    if fault == "cut":
        video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    else:
        monkeypatch.setattr(limits, "MAX_DECODE_SECONDS", -1)
    gc.disable()  # which would close a forgotten file
    try:
        done = run(data, tmp_path / "r", "--concurrency", 1)
        held = [file.path for file in psutil.Process().open_files()]
    finally:
        gc.enable()
    assert (done.exit_code, len(server.bodies)) == (1, 1)
    assert "AVH/0 failed: reasoning/AVH/v.mp4" in done.stdout
    assert str(video.resolve()) not in held


@pytest.mark.parametrize("mono", [False, True])
def test_each_recording_keeps_its_length_and_unless_asked_its_channels(tmp_path, server, mono):
    data = write_levels(tmp_path / "l", ASQA=[row("yes", audio_list=["./a.wav", "./b.wav"])])
    for name, rate, seconds, pitches in (("a", 8000, 1, [440]), ("b", 44_100, 2, [300, 700])):
        time = np.arange(rate * seconds) / rate
        samples = np.float32([0.3 * np.sin(2 * np.pi * hertz * time) for hertz in pitches])
        (folder_path(data, "ASQA") / f"{name}.wav").write_bytes(Sound(samples, rate).wav())
    model = model_file(tmp_path / "m.toml", sample_rate=16_000, **({"mono": True} if mono else {}))
    assert run(data, tmp_path / "r", model=model).exit_code == 0

    def pitches_in(sound):
        spectra = np.abs(np.fft.rfft(sound.samples))
        return [(np.flatnonzero(s > s.max() / 2) / sound.duration).tolist() for s in spectra]

    sent = [load_sound(MediaFile("a.wav", b64decode(wav))) for wav in sounds_in(server.bodies[0])]
    assert [(each.rate, each.duration) for each in sent] == [(16_000, 1), (16_000, 2)]
    assert [*map(pitches_in, sent)] == [[[440]], [[300, 700]] if mono else [[300], [700]]]


def test_a_model_that_dies_ends_the_run_with_its_first_error(tmp_path, server):
    def answer(body):
        if len(server.bodies) > 6:
            server.request.transport.abort()
        return web.Response(status=500, text="out of memory") if len(server.bodies) > 5 else "yes"

    server.answer = answer
    model = model_file(tmp_path / "m.toml", retries=0)
    done = run(questions(tmp_path / "l", 300), tmp_path / "r", "--concurrency", 1, model=model)
    stop = next(line for line in done.stdout.splitlines() if "Stopped early" in line)
    assert (done.exit_code, "out of memory" in stop, len(server.bodies) < 80) == (1, True, True)
    assert sum(line["status"] == "ok" for line in journal(tmp_path / "r" / "replies")) == 5


@pytest.mark.slow
def test_local_work_makes_no_request(tmp_path, monkeypatch, unplug):
    import datasets
    import evaluate

    monkeypatch.chdir(tmp_path)
    questions(tmp_path / "levels", 3)
    attempts = unplug()
    for command in (
        "list",
        "data build avi_bench --source levels --out built",
        "data check built",
        "data show built",
        "run avi --data built --model baseline:random --out run",
        "report run --html page.html",
        "compare run run",
        "submit run --to board",
    ):
        assert (cli(*command.split()).exit_code, attempts) == (0, []), command
    rows = datasets.load_dataset("built", "ASQA", split="test", cache_dir=tmp_path / "cache")
    metric = evaluate.load(avdialog.metric_path("choice_accuracy"))
    found = metric.compute(predictions=["yes"] * 3, references=rows["reference"])
    assert (found["score"], attempts) == (100, [])


def test_scoring_needs_neither_the_model_nor_the_media(tmp_path, server, unplug):
    data, model = questions(tmp_path / "l", 4), model_file(tmp_path / "m.toml")
    expected = avdialog.run("avi", model, tmp_path / "r", data=data)
    attempts = unplug()
    model.unlink()
    shutil.rmtree(folder_path(data, "ASQA") / "input")
    replies = write_predictions(tmp_path / "p", ASQA=["yes"] * 4)
    assert avdialog.score("avi", data, replies)["tasks"]["ASQA"]["score"] == 100
    shutil.rmtree(data)
    assert (avdialog.report(tmp_path / "r"), attempts) == (expected, [])


@pytest.mark.slow
def test_error_rates_of_silence_and_of_chinese():
    import evaluate

    def rate(heard, texts, lang):
        metric = evaluate.load(avdialog.metric_path("speech_consistency"))
        return metric.compute(predictions=heard, references=texts, lang=lang)["score"]

    assert rate(["今天天汽很好"], ["今天天气很好"], "zh") == pytest.approx(100 / 6)
    # An empty text counts as one word, so that speech where there should be none is an error.
    assert (rate([""], [""], "en"), rate(["thank you"], [""], "en")) == (0, 200)


def test_latency_is_on_the_inputs_clock(tmp_path, monkeypatch):
    slot = {"start": 2, "end": 5, "expect": "speak", "reference": "Now."}
    streams.layout(tmp_path, duration=6, slots=[slot])
    clip = {"text": "Now.", "audio": streams.tone(1), "sampling_rate": 16_000}
    model = streams.scripted(monkeypatch, streams.Stepper(lambda time, *_: {3: clip}.get(time)))
    report, _ = streams.play(tmp_path, model, settings={"recogniser": "none"})
    assert report["summary"]["latency"] == report["summary"]["latency_median"] == 1
    report, _ = streams.play(tmp_path, "baseline:silent", "silent")
    assert report["summary"]["latency"] is report["summary"]["latency_median"] is None
    assert (report["tasks"]["CQI"].get("latency"), report["summary"]["missed"]) == (None, 100)
