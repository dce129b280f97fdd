import numpy as np
import pytest

from avdialog.base.errors import InputError, UnavailableError
from avdialog.models.tts.espeak import Espeak


def test_rate_pitch_and_speaker_change_the_speech():
    voice, text = Espeak(), "The kettle is on the table."
    usual = voice.speak(text)
    assert 1 < usual.duration < 3
    assert usual.samples.dtype == np.float32
    assert 0.1 < np.abs(usual.samples).max() <= 1
    assert voice.speak(text, rate=1.6).duration < 0.8 * usual.duration
    assert voice.speak(text, pitch=1.4).wav() != usual.wav()
    assert len({voice.speak(text, speaker=n).wav() for n in range(6)}) == 6


@pytest.mark.parametrize("text", ["--version", "-w out.wav", "café\nnaïve"])
def test_any_text_is_spoken_and_never_obeyed(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Espeak().speak(text).duration > 0.3
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments", [{"text": " "}, {"text": "a", "pitch": 0}, {"text": "a", "rate": float("nan")}]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        Espeak().speak(**arguments)


def test_a_missing_program_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match=r"apt install espeak-ng.*brew install espeak-ng"):
        Espeak().speak("nothing has said this before")


def test_a_failing_program_is_quoted(tmp_path, monkeypatch):
    program = tmp_path / "espeak-ng"
    program.write_text("#!/bin/sh\necho 'no voice data' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="no voice data"):
        Espeak().speak("nor has anything said this")
