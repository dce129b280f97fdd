"""Faults that evaluation tools are known for, and the tests that rule each one out."""

import gc
import shutil
import socket
import sys
from base64 import b64decode

import numpy as np
import pytest
from aiohttp import web

import avdialog
from avdialog.media import decoder, files
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from support import streams
from support.commands import cli, journal, model_file
from support.dialogues import sounds_in
from support.levels import folder_path, questions, row, write_levels, write_predictions
from support.media import H264, beep, needs_ffmpeg, numbered_video
from support.server import chat_server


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
        monkeypatch.setattr(files, "MAX_DECODE_SECONDS", -1)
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
