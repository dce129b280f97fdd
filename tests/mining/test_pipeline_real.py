"""Planted faults through the real VAD, Whisper and speaker model, and the items that come out."""

import json

import numpy as np
import pytest

import avdialog
from avdialog.media.sound import Sound
from avdialog.mining.folder import MiningFolder
from avdialog.models.registry import open_voice
from support.commands import cli, journal
from support.media import needs_ffmpeg
from support.mined import ASK, RED, SUBTITLES, Llm, counts, drops, film, heard_in, holds

pytestmark = [pytest.mark.slow, needs_ffmpeg]
RATE = 16_000
HELLO, SHOW = "Good morning, I have made us some tea.", "Thank you, I brought my new cup today."
TOLD, SELL = "Thank you, I brought my red cup today.", "Order it now and get a big discount."


@pytest.fixture(scope="module")
def said():
    """A line in the woman's voice, or in the man's. Each is spoken once."""
    pytest.importorskip("piper")
    voices = [open_voice(f"piper:en_US-{name}-medium") for name in ("ljspeech", "john")]
    lines = {}

    def say(who, text):
        if (who, text) not in lines:
            lines[who, text] = voices[who].speak(text).resampled(RATE)
        return lines[who, text]

    return say


def test_each_fault_is_dropped_for_its_reason_and_a_cascade_answers_the_rest(
    tmp_path, said, server, monkeypatch
):
    import datasets

    def spoken(*turns):
        pause = np.zeros((1, RATE // 2), np.float32)
        parts = [part for turn in turns for part in (said(*turn).samples, pause)]
        return Sound(np.concatenate([pause, *parts], axis=1), RATE)

    videos, out = tmp_path / "videos", tmp_path / "out"
    opening, ask, answer = [(0, HELLO), (1, SHOW)], (0, ASK), (1, RED)
    good = spoken(*opening, ask, answer)
    film(videos / "good.mp4", good)
    film(videos / "answer_leak.mp4", good, filters=SUBTITLES)
    film(videos / "unanswerable.mp4", good, colour="black")
    film(videos / "no_speech.mp4", Sound(np.zeros((1, 6 * RATE), np.float32), RATE))
    film(videos / "one_speaker.mp4", spoken((0, HELLO), (0, SELL), ask))
    film(videos / "too_few_turns.mp4", spoken(*opening))
    film(videos / "advert.mp4", spoken(*opening, (0, SELL)))
    film(videos / "trivial_reply.mp4", spoken(*opening, ask, (1, "Completely purple.")))
    film(videos / "audio_suffices.mp4", spoken((0, HELLO), (1, TOLD), ask, answer))
    server.answer = Llm(giveaway=said(1, TOLD))
    settings = ("--set", "whisper=hf:openai/whisper-tiny", "--set", "min_duration_s=4")
    done = cli(
        "mine", videos, "--out", out, "--model", "openai:m", *settings, "--unreviewed", "--json"
    )

    faults = {path.name: path.stem for path in videos.iterdir() if path.stem != "good"}
    assert (done.exit_code, drops(out)) == (0, faults)
    assert counts(json.loads(done.stdout))["contrast turns"][:2] == (4, 1)
    sounds = [sound for body in server.bodies for sound in heard_in(body)]
    assert {(holds(each, said(*ask)), holds(each, said(*answer))) for each in sounds} == {(1, 0)}
    (candidate,) = MiningFolder.open(out).candidates()
    assert [turn["speaker"] for turn in candidate.row["history"]] == ["A", "B", "A"]

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    (row,) = datasets.load_dataset(str(out), "next_turn", split="test")
    assert "red" in json.loads(row["reference"])["reference"]
    assert avdialog.run("partner", "avqa2tts-small", tmp_path / "run", data=out)["complete"]
    lines = journal(tmp_path / "run" / "replies")
    (reply,) = (line for line in lines if (line["variant"], line["step"]) == ("", "final"))
    assert reply["output"]["text"]
    assert (tmp_path / "run" / reply["output"]["audio"]).stat().st_size > 1000
