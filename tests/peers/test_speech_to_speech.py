"""`realtime:` against Hugging Face's speech-to-speech server, through the command line."""

import json
from dataclasses import replace

import numpy as np
import pytest

from avdialog.models.live.realtime_vad import BY_VAD
from avdialog.models.tts.espeak import Espeak
from support import dialogues
from support.commands import journal, model_file, process
from support.speech_to_speech import speech_to_speech

pytestmark = [pytest.mark.peer, pytest.mark.slow]

#: A CPU takes its time, and the server and the test share it.
SECONDS, MAX_LAG = 30, 1


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with speech_to_speech(tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture
def model(url, tmp_path):
    def write(**settings):
        settings |= {"base_url": url, "takes": ["audio"]}
        return model_file(tmp_path / "model.toml", "realtime:speech-to-speech", **settings)

    return write


def avdialog(*words):
    ran = process(*words)
    print("\n$ avdialog", *words, f"\n{ran.stderr}{ran.stdout}")
    return ran


def finals(run):
    return [line for line in journal(run / "replies") if line["step"] == "final"]


def question(folder, count=1, seconds=SECONDS):
    """DIVE instances in which the user asks at once, and the rest is the slot."""
    sound = Espeak().speak("Hello. What is the capital of France?")
    asked, silence = sound.duration, round((seconds - sound.duration) * sound.rate)
    samples = np.pad(sound.samples, ((0, 0), (0, silence)))
    slot = {"start": asked, "end": seconds, "expect": "speak", "reference": "Paris"}
    row = {"task": "CQI", "duration": seconds, "instruction": "Answer in one sentence."}
    row |= {"audio": "a.wav", "slots": [slot | {"checks": {"accept": [["Paris"]]}}]}
    dialogues.write_items(folder, [row | {"id": f"i{number}"} for number in range(count)])
    (folder / "a.wav").write_bytes(replace(sound, samples=samples).wav())
    return folder


def test_the_doctor_names_the_vad_and_passes_once_it_ends_turns(model):
    stopped = avdialog("doctor", "--model", model())
    assert stopped.returncode != 0
    assert all(words in stopped.stderr for words in ("turn_detected", 'turn_end = "vad"'))
    passed = avdialog("doctor", "--model", model(turn_end="vad"))
    assert passed.returncode == 0
    assert ["audio", "arrived"] in [line.split()[:2] for line in passed.stdout.splitlines()]


def test_a_spoken_dialogue_of_two_turns(model, tmp_path):
    script = [{"text": f"What is the capital of {land}?"} for land in ("France", "Italy")]
    data = dialogues.write_items(tmp_path / "data", [dialogues.dialogue(0, script=script)])
    words = ["--data", data, "--model", model(turn_end="vad"), "--out", tmp_path / "run"]
    ran = avdialog("run", "multi", *words, "--set", "recogniser=none", "--set", "mos=none")
    assert (ran.returncode, BY_VAD in ran.stdout) == (0, True)
    (final,) = finals(tmp_path / "run")
    print(json.dumps(final["output"], indent=1))
    first, second = (turn["reply"] for turn in final["output"]["turns"])
    assert ("Paris" in first, "Rome" in second) == (True, True)
    assert len(list((tmp_path / "run" / "audio").rglob("reply-*.wav"))) == 2


def test_dive_instances_wait_for_the_one_session_and_are_answered_aloud(model, tmp_path):
    words = ["--data", question(tmp_path / "data", 2), "--out", tmp_path / "run"]
    words += ["--set", "recogniser=none", "--set", f"max_lag={MAX_LAG}", "--set", "reruns=0"]
    assert avdialog("run", "dive", *words, "--model", model()).returncode == 0
    first, second = (final["output"] for final in finals(tmp_path / "run"))
    print(json.dumps(first, indent=1))
    for output in (first, second):
        assert output["audio"]
        assert "Paris" in " ".join(each["text"] for each in output["utterances"])


def test_a_tick_stops_the_run(model, tmp_path):
    words = ["--data", question(tmp_path / "data"), "--out", tmp_path / "run"]
    ran = avdialog("run", "dive", *words, "--set", f"max_lag={MAX_LAG}", "--model", model(tick=1))
    assert (ran.returncode != 0, "remove tick" in ran.stderr) == (True, True)
    assert not finals(tmp_path / "run")
