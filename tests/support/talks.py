"""Synthetic talks whose turns are known, and one listener for all tests."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest

from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.mining.transcribe import TranscriptionSettings, VideoTranscriber
from avdialog.models.audio.vad import RATE

MAN, WOMAN = "en-us+m3", "en-us+f3"
LJ, JOHN = "en_US-ljspeech-medium", "en_US-john-medium"
LINES = (
    "Good morning, did you have a look at the garden today?",
    "Yes, I went out early and watered all of the roses.",
    "What do you think we should plant next to the fence?",
    "I would like some tomatoes, and maybe a few beans.",
    "That sounds good, but they need a lot of sun.",
    "Then we could move the old bench to the other side.",
)


@cache
def listener():
    return VideoTranscriber(
        TranscriptionSettings(whisper="hf:openai/whisper-tiny", whisper_device="cpu")
    )


@cache
def _piper(name):
    from huggingface_hub import hf_hub_download

    file = f"en/{name.replace('-', '/')}/{name}.onnx"
    paths = [hf_hub_download("rhasspy/piper-voices", path) for path in (file, f"{file}.json")]
    return pytest.importorskip("piper").PiperVoice.load(*paths)


@cache
def say(voice, text):
    """Samples without silence at either end."""
    if voice.endswith("medium"):
        steady = pytest.importorskip("piper").SynthesisConfig(noise_scale=0, noise_w_scale=0)
        [chunk] = _piper(voice).synthesize(text, steady)
        sound = Sound(chunk.audio_float_array[None] / 2, chunk.sample_rate)
    else:
        if not shutil.which("espeak-ng"):
            pytest.skip("needs espeak-ng")
        command = ["espeak-ng", "-v", voice, "-s", "150", "--stdout", text]
        sound = load_sound(MediaFile("line.wav", subprocess.check_output(command)))
    samples = sound.resampled(RATE).samples[0]
    loud = np.flatnonzero(abs(samples) > 0.02 * abs(samples).max())
    return samples[loud[0] : loud[-1]]


def talk(*voices, lines=LINES, gap=0.4, gains=None):
    """The samples, and each line's start and end."""
    parts, spans = [np.zeros(RATE // 2, np.float32)], []
    for at, text in enumerate(lines):
        voice = voices[at % len(voices)]
        line, start = say(voice, text) * (gains or {}).get(voice, 1), sum(map(len, parts)) / RATE
        spans.append((start, start + len(line) / RATE))
        parts += [line, np.zeros(round(gap * RATE), np.float32)]
    return np.concatenate(parts), spans


def recording(samples):
    return MediaFile("talk.wav", Sound(samples.astype(np.float32)[None], RATE).wav())


def ignore(progress):
    pass
