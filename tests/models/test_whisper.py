import asyncio
import shutil
import subprocess

import numpy as np
import pytest

from avdialog.base.errors import InputError, ItemError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.models.asr.whisper import WhisperRecogniser, split_at_pauses
from avdialog.models.registry import open_recogniser, read_recogniser
from avdialog.models.settings import RecogniserSettings
from support.media import babble
from support.tiny_models import tiny_text_model

pytestmark = pytest.mark.slow


def load(name="openai/whisper-tiny", **settings):
    return WhisperRecogniser(RecogniserSettings(model=f"hf:{name}", device="cpu", **settings))


@pytest.fixture(scope="module")
def whisper():
    recogniser = load(language="en")
    yield recogniser
    asyncio.run(recogniser.close())


@pytest.fixture
def say(tmp_path):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")

    def speak(text):
        path = tmp_path / "speech.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", path, text], check=True)
        return load_sound(MediaFile(path.name, path))

    return speak


def test_speech_in_a_detected_language(say):
    recogniser = load()
    text = asyncio.run(recogniser.transcribe(say("Good morning. Thank you very much.")))
    assert "thank you" in text.lower()
    assert len(recogniser.facts()["revision"]) == 40


def test_a_call_names_the_language_unless_the_settings_do(whisper, monkeypatch):
    sound, asked = babble(0, 0.2), []
    free = open_recogniser(read_recogniser("hf:openai/whisper-tiny"))
    for recogniser in (whisper, free):
        monkeypatch.setattr(recogniser._model, "generate", lambda _, **o: asked.append(o) or [[]])
        asyncio.run(recogniser.transcribe(sound, "zh"))
    assert [options["language"] for options in asked] == ["en", "zh"]


def test_a_language_is_known_under_any_of_its_codes(whisper):
    codes = {
        "nb-NO": "no",
        "nn": "nn",
        "jv": "jw",
        "jw": "jw",
        "fil": "tl",
        "deu": "de",
        "tlh": None,
    }
    assert {tag: whisper.code_for(tag) for tag in codes} == codes


def test_near_silence_has_no_words_and_quiet_or_opposed_speech_has(whisper, say):
    speech = say("Good morning. Thank you very much.")
    hiss = np.random.default_rng(0).normal(0, 3e-4, speech.samples.shape).astype(np.float32)
    opposed = speech.samples * np.float32([[1], [-1]])
    heard = [
        asyncio.run(whisper.transcribe(Sound(samples, speech.rate))).lower()
        for samples in (hiss, speech.samples / 100, opposed)
    ]
    assert heard[0] == ""
    assert all("morning" in text for text in heard[1:])


def test_an_english_checkpoint_refuses_chinese(whisper, tmp_path, monkeypatch):
    monkeypatch.setattr(whisper._model.generation_config, "is_multilingual", False)
    for part in (whisper._model, whisper._processor):
        part.save_pretrained(tmp_path)
    with pytest.raises(ItemError, match='cannot hear the language "zh"'):
        asyncio.run(load(tmp_path).transcribe(Sound(np.ones((1, 800), np.float32), 8000), "zh"))


def test_speech_past_thirty_seconds(whisper, say):
    first, last = say("Good morning, how are you?"), say("Thank you very much.")
    gap = np.zeros((1, 31 * first.rate), np.float32)
    sound = Sound(np.hstack([first.samples, gap, last.samples]), first.rate)
    text = asyncio.run(whisper.transcribe(sound)).lower()
    assert text.index("morning") < text.index("thank you")


def test_silence_does_not_run_the_model(whisper, monkeypatch):
    monkeypatch.setattr(whisper._model, "generate", None)
    assert asyncio.run(whisper.transcribe(Sound(np.zeros((2, 8000), np.float32), 8000))) == ""


def test_a_loop_is_bounded(whisper):
    [word] = whisper._processor.tokenizer.encode(" no", add_special_tokens=False)

    def repeat(module, inputs, output):
        output[..., word] = 1e4

    with whisper._model.proj_out.register_forward_hook(repeat):
        text = asyncio.run(whisper.transcribe(babble(0, 1)))
    assert text.split() == ["no"] * 31


def test_windows_end_in_pauses_and_lose_nothing():
    samples = np.ones(7000, np.float32)
    samples[2500:2540] = 0
    windows = list(split_at_pauses(samples, 3000, 100))
    assert 2500 < len(windows[0]) < 2540
    assert max(map(len, windows)) <= 3000
    assert np.array_equal(np.concatenate(windows), samples)


def test_bad_settings(tmp_path):
    with pytest.raises(InputError, match="not a Whisper speech recogniser"):
        load(tiny_text_model(tmp_path))
    with pytest.raises(InputError, match='language "tlh"'):
        load(language="tlh")
