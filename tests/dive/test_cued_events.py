"""Events that follow the model's speech, and noise, on every clock."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.dive.data.rows import to_item
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.scoring.cues import CuedEvent, Timeline
from support.commands import cli, model_file
from support.live import answer, live_server
from support.media import H264, frame_number, needs_ffmpeg, numbered_video
from support.pages import path_of, rows_of
from support.streams import Stepper, beeps, layout, play, said, scripted, tone
from support.timelines import row, slot, write_rows

EVENT = {"listen_from": 1, "after": 1.01, "start": 8}
CHECKS = {"checks": {"accept": [["blue"]]}}
SLOTS = [slot(1, 4, **CHECKS), slot(8.5, 11, cue=8, **CHECKS)]


@pytest.fixture
def data(tmp_path):
    audio = beeps(tmp_path / "a.wav", [(0.5, 1), (8, 8.5)], 9)
    lines = [{"start": 0.5, "end": 1, "text": "Ask."}, {"start": 8, "end": 8.5, "text": "No."}]
    layout(
        tmp_path,
        duration=9,
        task="ORA",
        audio=audio,
        transcript=lines,
        slots=SLOTS,
        cued_events=[EVENT],
    )
    return tmp_path


class Agent:
    """Gives `first` at a time, stops at the next sound, and says "blue" after it."""

    clock = "virtual"

    def __init__(self, at, first):
        self.at, self.first = at, first

    def start(self, instruction):
        self.heard, self.is_loud = [], False
        return self

    async def step(self, time, audio, frame):
        self.heard.append(audio)
        was_loud, self.is_loud = self.is_loud, bool(np.abs(audio).max() > 0.2)
        if time > 1.5 and was_loud != self.is_loud:
            return {"stop": True} if self.is_loud else "blue"
        return self.first if time == self.at else None

    def event_start(self):
        return 1.5 + np.flatnonzero(np.concatenate(self.heard)[24_000:])[0] / 16_000


def speech(seconds, lead=0):
    samples = np.concatenate([np.zeros(round(lead * 16_000)), tone(seconds)])
    return {"audio": samples, "sampling_rate": 16_000, "text": "blue " * 4}


@pytest.mark.parametrize("clock", ["virtual", "charged"])
@pytest.mark.parametrize(
    ("at", "first", "start", "floor"),
    [
        (2, speech(6), 3.01, "talking"),
        (2, "blue " * 10, 3.01, "talking"),
        (1.2, speech(6, lead=2), 4.21, "talking"),
        (0.4, speech(6), 2.01, "talking"),
        (7.6, speech(6), 8, "talking"),
        (2, "blue", 3.01, "finished"),
        (2, speech(0.05), 8, "never spoke"),
        (2, "<think>It is blue, so I will wait.</think>", 8, "never spoke"),
        (0.2, "Hello.", 8, "never spoke"),
        (None, None, 8, "never spoke"),
    ],
)
def test_an_event_follows_the_onset_and_the_rest_moves_with_it(
    data, monkeypatch, clock, at, first, start, floor
):
    agent = Agent(at, first)
    report, [line] = play(data, scripted(monkeypatch, agent), settings={"clock": clock})
    [played] = line["output"]["event_starts"]
    if clock == "virtual":
        assert played == start
    assert played >= start
    assert agent.event_start() == pytest.approx(played, abs=0.001)
    assert len(agent.heard) == np.ceil(round((played + 4) / 0.04, 6))
    assert said(line)[-1][0] >= played + 0.5
    assert report["details"]["cued_events"]["rows"]["ORA"][floor]["value"] == 100
    assert (report["summary"]["yield_latency"] is not None) == (floor == "talking")
    if (at, clock) == (2, "virtual") and floor != "never spoke":
        assert report["tasks"]["ORA"]["score"] == 100


def test_text_that_is_then_spoken_cues_from_its_sound(data, monkeypatch):
    script = {2: "blue " * 4, 2.6: {"audio": tone(4), "sampling_rate": 16_000}}
    _, [line] = play(data, scripted(monkeypatch, Stepper(lambda time, *_: script.get(time))))
    assert line["output"]["event_starts"] == [3.61]


def test_a_noise_floor_cues_nothing(data, monkeypatch):
    hiss = np.random.default_rng(0).standard_normal((400, 640)) / 100

    def step(time, audio, frame):
        return {
            "audio": hiss[round(time * 25)] + tone(0.04) * (3 <= time < 5),
            "sampling_rate": 16_000,
        }

    _, [line] = play(data, scripted(monkeypatch, Stepper(step)), settings={"recogniser": "none"})
    assert line["output"]["event_starts"] == [4.01]


@pytest.mark.parametrize("takes", [["audio"], []])
def test_a_polled_model_is_interrupted_too(data, monkeypatch, takes):
    prompts = []

    def model(messages):
        prompts.append(messages[-1]["content"])
        return "blue " * 8 if len(prompts) == 2 else "<silent>"

    model.takes = takes
    _, [line] = play(data, scripted(monkeypatch, model))
    assert (line["output"]["event_starts"], len(prompts)) == ([3.01], 7)
    if takes:
        [heard] = (part["audio"] for part in prompts[3] if part["type"] == "audio")
        assert np.flatnonzero(np.ravel(heard)[24_000:])[0] / 16_000 == pytest.approx(
            1.51, abs=0.001
        )
    else:
        assert ["No." in str(prompt) for prompt in prompts[2:4]] == [False, True]


@pytest.mark.slow
def test_a_live_model_hears_the_event_when_the_run_says(data):
    with live_server(on_marker=answer("blue " * 9, 4, after=0.6)) as server:
        model = model_file(data / "live.toml", **server.settings)
        _, [line] = play(data, model, settings={"max_lag": 3})
    [start], [peer] = line["output"]["event_starts"], server.peers
    assert start == pytest.approx(said(line)[0][0] + 1.01, abs=0.002)
    heard = np.frombuffer(b"".join(peer.of("audio")), "<i2")
    assert np.flatnonzero(heard[36_000:])[0] / 24_000 + 1.5 == pytest.approx(start, abs=0.002)


@pytest.mark.slow
@needs_ffmpeg
def test_the_picture_comes_with_its_event(tmp_path, monkeypatch):
    numbered_video(tmp_path / "v.mp4", H264)
    layout(tmp_path, video="v.mp4", cued_events=[{"listen_from": 0, "after": 0.5, "start": 2.5}])
    frames = []

    def step(time, audio, frame):
        frames.extend([(time, frame_number(frame))] if frame else [])
        return "Blue." if time == 0.2 else None

    play(tmp_path, scripted(monkeypatch, Stepper(step)))
    assert frames == [(0.04, 0), (0.72, 25), (1.72, 35)]


@pytest.mark.slow
def test_the_page_plays_the_timeline_as_it_was(data, monkeypatch):
    play(data, scripted(monkeypatch, Agent(2, "blue")))
    assert cli("report", data / "run", "--html", data / "page.html").exit_code == 0
    [timeline] = re.findall(r'"skips":\s*\[\[([^]]*)', json.dumps(rows_of(data / "page.html")))
    assert timeline == "3.01, 8.0"
    [url] = re.findall(r'"url": "([^"]*\.flac)', json.dumps(rows_of(data / "page.html")))
    mix = load_sound(MediaFile(url, path_of(url))).samples[0]
    assert np.flatnonzero(np.abs(mix[24_000:]) > 0.2)[0] / 16_000 == pytest.approx(1.51, abs=0.002)


def test_saved_predictions_say_when_the_events_played(data):
    def score(**more):
        utterances = [
            {"start": 2, "end": 3, "text": "blue"},
            {"start": 3.6, "end": 4, "text": "blue"},
        ]
        file = write_rows(data / "said.jsonl", {"id": "i0", "utterances": utterances, **more})
        return avdialog.score("dive", data, file)

    cued, fixed = score(event_starts=[3.01]), score()
    assert (cued["tasks"]["ORA"]["missed"], fixed["tasks"]["ORA"]["missed"]) == (0, 50)
    assert ["events:not_cued" in each["signature"] for each in (cued, fixed)] == [False, True]
    for starts, cause in (
        ([1.5], "not from 2.01 to 8 s"),
        ([3, 4], "2 times for 1"),
        ("x", "a list"),
    ):
        with pytest.raises(InputError, match=f"(?s)line 1.*event_starts.*{cause}"):
            score(event_starts=starts)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cued_events": [EVENT | {"after": 0.2}]}, "0.5 s or more"),
        ({"cued_events": [EVENT | {"start": 1.5}]}, "from 2.01 s"),
        ({"cued_events": [EVENT | {"start": 10}]}, "before the media's end"),
        ({"cued_events": [EVENT, EVENT]}, "after the last event"),
        ({"cued_events": [{"start": 8, "after": 1}]}, '"listen_from" .*is missing'),
        ({"cued_events": [EVENT], "slots": [slot(5, 6)]}, "slot 1 starts at 5 s, in the wait"),
    ],
)
def test_a_faulty_event_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        to_item(row(**changes))


def test_a_benchmark_of_ones_own_has_cued_events(data, monkeypatch):
    class Yields(avdialog.Task):
        def score(self, response):
            return response.utterances[0].end - response.played(8) < 0.1

    class Own(avdialog.Benchmark):
        name, tasks = "own", (Yields("ORA", protocol="stream"),)

        def question(self, row):
            return avdialog.Question("Talk.", None, audio="a.wav", duration=9, cued_events=[EVENT])

    report, [line] = play(data, scripted(monkeypatch, Agent(2, speech(6))), benchmark="own")
    assert (report["tasks"]["ORA"]["score"], line["output"]["event_starts"]) == (100, [3.01])


TENTHS = st.integers(0, 40).map(lambda count: count / 10)


@given(st.lists(st.tuples(TENTHS, TENTHS, TENTHS), max_size=4), st.lists(TENTHS, max_size=6))
def test_a_timeline_plays_each_moment_once_and_in_order(gaps, onsets):
    events, end = [], 0
    for before, after, wait in gaps:
        events.append(
            CuedEvent(
                round(end + before, 1), after + 0.5, round(end + before + after + wait + 0.5, 1)
            )
        )
        end = events[-1].start
    timeline = Timeline(events).following((4 * at, 4 * at + 1) for at in onsets)
    fields = {"cued_events": [event._asdict() for event in events]}
    assert Timeline.of(fields, {"event_starts": timeline.starts}) == timeline
    moments = [count / 20 for count in range(round(20 * end) + 20)]
    assert sorted(map(timeline.played, moments)) == list(map(timeline.played, moments))
    for moment in (each for each in moments if not timeline.is_skipped(each)):
        at = timeline.played(moment)
        assert timeline.media_spans(at, at + 0.01)[0][0] == pytest.approx(moment)
    spans = timeline.media_spans(0, timeline.played(end + 1))
    assert sum(b - a for a, b in [*spans, *timeline.skips()]) == pytest.approx(end + 1)


@pytest.mark.parametrize("kind", ["room", "babble"])
@pytest.mark.parametrize("decibels", [0, 20])
def test_noise_is_seeded_signed_and_at_its_ratio(data, monkeypatch, kind, decibels):
    def heard(out, **settings):
        agent = Agent(None, None)
        report, _ = play(data, scripted(monkeypatch, agent), out, settings)
        return np.concatenate(agent.heard), report["signature"]

    clean, unsigned = heard("clean")
    noisy, signature = heard("noisy", noise=decibels, noise_kind=kind)
    assert ("noise" in unsigned, f"|noise:{kind}@{decibels}dB|" in signature) == (False, True)
    assert np.array_equal(noisy, heard("again", noise=decibels, noise_kind=kind)[0])
    for part in np.array_split(noisy - clean, 3):
        assert 20 * np.log10(clean[8000:16_000].std() / part.std()) == pytest.approx(
            decibels, abs=1
        )
    for settings in ({}, {"noise": 5, "noise_kind": kind}):
        with pytest.raises(InputError, match="noise was"):
            heard("noisy", **settings)
    with pytest.raises(InputError, match="needs a ratio"):
        heard("idle", noise_kind="babble")
