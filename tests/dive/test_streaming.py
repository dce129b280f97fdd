"""Duplex models, on each clock."""

import asyncio
import time
from itertools import pairwise
from unittest.mock import AsyncMock

import numpy as np
import pytest

import avdialog
from avdialog.base.errors import InputError, ItemError
from avdialog.media.wav import parse_wav
from avdialog.models.registry import read_settings
from support.commands import model_file
from support.levels import questions
from support.live import USAGE, answer, drop, live_server
from support.media import H264, beep, frame_number, needs_ffmpeg, numbered_video
from support.streams import Stepper, beeps, layout, lines, play, said, scripted, tone


def test_a_python_object_speaks_and_stops(tmp_path, monkeypatch):
    layout(tmp_path, audio=beeps(tmp_path / "a.wav", [(1, 1.2)], 4, rate=16_000))
    heard = []
    script = {
        2: {"text": "one two three four", "audio": tone(4), "sampling_rate": 16_000},
        4: {"stop": True},
        5: "Written words.",
        6.4: {"audio": tone(2), "sampling_rate": 16_000},
    }

    async def step(time, audio, frame):
        heard.append((time, len(audio), bool(np.abs(audio).max() > 0.1)))
        return script.get(time)

    model = Stepper(step)
    report, [line] = play(tmp_path, scripted(monkeypatch, model), settings={"recogniser": "none"})
    assert model.instructions == ["Watch."]
    assert [each[:2] for each in heard] == [(round(0.04 * n, 2), 640) for n in range(1, 176)]
    assert [each[0] for each in heard if each[2]] == [1.04, 1.08, 1.12, 1.16, 1.2]
    assert said(line) == [(2, 4, "one two"), (5, 5.8, "Written words."), (6.4, 8.4, "")]
    assert line["output"]["untranscribed"]
    assert parse_wav((tmp_path / "run" / line["output"]["audio"]).read_bytes()).duration == 8.4
    assert "|chunk:40ms|clock:virtual|trigger:own|" in report["signature"]


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("lost", [None, "audio", "video"])
def test_frames_and_the_soundtrack_come_in_time(tmp_path, monkeypatch, lost):
    numbered_video(tmp_path / "v.mp4", f"{beep(at=2.01)} {H264} -c:a alac")
    layout(tmp_path, video="v.mp4")
    frames, loud = [], []

    def step(time, audio, frame):
        frames.extend([(time, frame_number(frame))] if frame else [])
        loud.extend([time] * bool(np.abs(audio).max() > 0.1))

    report, _ = play(tmp_path, scripted(monkeypatch, Stepper(step, fps=0.8)), drop=lost)
    assert frames == [(0.04, 0), (1.28, 12), (2.52, 25), (3.76, 37)] * (lost != "video")
    assert loud[:1] == [2.04] * (lost != "audio")
    assert (f"dropped:{lost}" in report["signature"]) == bool(lost)


@pytest.mark.slow
def test_speech_alone_is_transcribed_once_the_stream_is_safe(tmp_path, monkeypatch):
    layout(tmp_path)
    spoken = {"audio": tone(1), "sampling_rate": 16_000}
    model = Stepper(lambda time, audio, frame: spoken if time in (1, 4) else None)
    spec, texts = scripted(monkeypatch, model), ["Second.", None, "First."]

    async def transcribe(sound, lang):
        if (text := texts.pop()) is None:
            raise ItemError("the recogniser is down.")
        return text

    listener = AsyncMock(transcribe=transcribe)
    monkeypatch.setattr("avdialog.judging.speech.open_recogniser", lambda _: listener)
    assert play(tmp_path, spec)[1][0]["status"] == "failed"
    assert said(play(tmp_path, spec)[1][0]) == [(1, 2, "First."), (4, 5, "Second.")]
    assert len(model.instructions) == 1


@pytest.mark.parametrize("result", [3, {"txt": "a"}, {"audio": [0.1]}, ZeroDivisionError()])
def test_a_broken_step_fails_its_instance(tmp_path, monkeypatch, result):
    def step(time, audio, frame):
        if isinstance(result, Exception):
            raise result
        return result

    layout(tmp_path)
    report, [line] = play(tmp_path, scripted(monkeypatch, Stepper(step)))
    assert (line["status"], report["complete"]) == ("failed", False)
    assert line["output"]["error"].startswith("python:scripted_stream:make r")


@pytest.mark.slow
def test_compute_time_counts_only_when_charged(tmp_path, monkeypatch):
    def step(now, audio, frame):
        time.sleep(0.2 * (now == 1))
        return {1: "Slow.", 1.04: "Next."}.get(now)

    layout(tmp_path)
    spec = scripted(monkeypatch, Stepper(step))
    free, charged = (play(tmp_path, spec, c, {"clock": c})[1][0] for c in ("virtual", "charged"))
    assert [each[0] for each in said(free)] == [1, 1.04]
    assert [each[0] >= 1.2 for each in said(charged)] == [True, True]


@pytest.mark.slow
def test_a_stall_of_ours_reruns_the_stream(tmp_path, monkeypatch):
    early = []

    def step(now, audio, frame):
        early.append(time.perf_counter() - model.began < now)
        if now == 0.2 and len(model.instructions) == 1:
            loop[0].call_soon_threadsafe(time.sleep, 1.1)
        return f"Try {len(model.instructions)}." if now == 0.12 else None

    async def start(instruction):
        loop[:], model.began = [asyncio.get_running_loop()], time.perf_counter()
        return Stepper.start(model, instruction)

    loop, model = [], Stepper(step, start=start)
    layout(tmp_path, duration=0.2)
    settings = {"clock": "real", "max_lag": 1}
    report, [line] = play(tmp_path, scripted(monkeypatch, model), settings=settings)
    assert [each[2] for each in said(line)] == ["Try 2."]
    assert "ms late in sending" in str(report)
    assert (line["output"]["tries"], any(early)) == (2, False)
    assert all(0 < lag["p99"] <= lag["max"] <= 1 for lag in line["output"]["lag"].values())
    assert lines(tmp_path)[0]["output"]["lag"]["receive"]["max"] > 1
    settings |= {"max_lag": 1e-6, "reruns": 1}
    _, [line] = play(tmp_path, scripted(monkeypatch, model), "strict", settings)
    assert "Lower --concurrency" in line["output"]["error"]
    assert len(model.instructions) == 4


def test_the_baselines(tmp_path):
    layout(tmp_path, duration=9, audio=beeps(tmp_path / "a.wav", [(1, 2), (2.2, 3), (5, 6)], 9))

    def spoken(name):
        return said(play(tmp_path, f"baseline:{name}", f"run-{name}")[1][0])

    assert spoken("silent") == []
    assert [(start, end > 12) for start, end, _ in spoken("endless")] == [(0.04, True)]
    assert spoken("rhythm@5") == [(5, 5.4, "Okay."), (10, 10.4, "Okay.")]
    assert [each[0] for each in spoken("pauses")] == [3.52, 6.52]
    quick = spoken("rhythm@0.6")
    assert len(quick) == 20
    assert all(after[0] - before[1] > 0.5 for before, after in pairwise(quick))


def test_baselines_elsewhere(tmp_path):
    assert read_settings(model_file(tmp_path / "m.toml", "baseline:rhythm", period=2)).seconds == 2
    for spec in ("rhythm@0", "rhythm@nan", "rhythm@", "silent@2", "chatty"):
        with pytest.raises(InputError):
            read_settings(f"baseline:{spec}")
    questions(tmp_path / "levels", 2)
    assert avdialog.run("avi", "baseline:silent", tmp_path / "a", data=tmp_path / "levels")[
        "complete"
    ]
    with pytest.raises(InputError, match="run it on dive"):
        avdialog.run("avi", "baseline:pauses", tmp_path / "b", data=tmp_path / "levels")


#: A busy machine must not set off a rerun that a test does not expect.
PATIENT = {"max_lag": 3}


def live_model(tmp_path, server, **more):
    layout(tmp_path, duration=0.3, audio=beeps(tmp_path / "a.wav", [(0.1, 0.2)], 0.3), **more)
    return model_file(tmp_path / "live.toml", **server.settings)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["openai", "gemini"])
def test_a_burst_of_ten_seconds_is_timed_as_ten(tmp_path, dialect):
    with live_server(dialect, on_marker=answer("A long story.", 10, after=0.2)) as server:
        model = live_model(tmp_path, server, count=3)
        report, finals = play(tmp_path, model, settings=PATIENT, concurrency=3)
    for line in finals:
        start, end, text = said(line)[0][0], said(line)[-1][1], " ".join(u[2] for u in said(line))
        assert (start > 0.29, text.split()) == (True, ["A", "long", "story."])
        assert sum(b - a for a, b, _ in said(line)) == pytest.approx(10, abs=0.2)
        assert end - start >= 9.99
    assert [peer.samples / peer.rate for peer in server.peers] == [3.32] * 3
    assert all(peer.instructions == "Watch." for peer in server.peers)
    assert "|clock:real|trigger:" in report["signature"]
    assert report["usage"]["model"]["input_tokens"] == 3 * USAGE["input"]


@pytest.mark.slow
def test_a_dropped_connection_is_never_silence(tmp_path):
    async def answer_and_drop(peer):
        await peer.say("Paid for.", 0.2)
        await asyncio.sleep(0.1)
        await drop(peer)

    with live_server(on_marker=answer_and_drop) as server:
        report, [line] = play(tmp_path, live_model(tmp_path, server), settings=PATIENT)
    task = report["tasks"]["CQI"]
    assert (line["status"], len(server.peers), report["complete"]) == ("failed", 3, False)
    assert (task["failed"], task["missed"], task["score"]) == (1, None, None)
    assert report["usage"]["model"]["input_tokens"] == 3 * USAGE["input"]


@pytest.mark.slow
def test_a_live_model_is_estimated_by_sessions_and_keeps_real_time(tmp_path):
    with live_server() as server:
        model = live_model(tmp_path, server, count=4)
        preview = avdialog.run("dive", model, tmp_path / "run", data=tmp_path, dry_run=True)
        assert (preview["estimate"]["model"]["requests"], server.handshakes) == (4, [])
        assert "one session" in str(preview)
        with pytest.raises(InputError, match="clock=virtual"):
            play(tmp_path, model, settings={"clock": "virtual"})
