"""Speech from the espeak-ng program: robotic, but small, fast and in every package manager."""

import io
import math
import subprocess
import wave
from dataclasses import dataclass

import numpy as np

from avdialog.base.errors import UnavailableError, first_line
from avdialog.media.sound import Sound, to_float
from avdialog.models.speech.engine import Engine

_SPEAKERS = ("en-us", "en-us+f3", "en-us+m3", "en-us+f2", "en+m1", "en+f4")
_WORDS_A_MINUTE = 175
_STEPS_AN_OCTAVE = 62  # of the program's pitch scale, which runs from 0 to 99
_TIMEOUT_SECONDS = 60
_INSTALL = "run `sudo apt install espeak-ng`, or `brew install espeak-ng` on macOS."


@dataclass(frozen=True)
class Espeak(Engine):
    name: str = "espeak-ng"

    def check(self) -> None:
        """Raise, with the install command, unless the program works."""
        _run("a", _SPEAKERS[0], 50, _WORDS_A_MINUTE)

    def _say(self, text: str, speaker: int, pitch: float, rate: float) -> Sound:
        samples, sample_rate = _run(
            text,
            _SPEAKERS[speaker % len(_SPEAKERS)],
            min(max(round(50 + _STEPS_AN_OCTAVE * math.log2(pitch)), 0), 99),
            min(max(round(_WORDS_A_MINUTE * rate), 80), 450),
        )
        return Sound(to_float(np.frombuffer(samples, "<i2")[None]), sample_rate)


def _run(text: str, speaker: str, pitch: int, speed: int) -> tuple[bytes, int]:
    # The text goes through stdin so that it can never be read as an option.
    command = ["espeak-ng", "--stdin", "--stdout", "-b", "1", "-v", speaker]
    try:
        done = subprocess.run(
            [*command, "-p", str(pitch), "-s", str(speed)],
            input=text.encode(),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        raise UnavailableError(
            "speech needs espeak-ng, which is not installed.", _INSTALL
        ) from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"espeak-ng did not run ({first_line(error)}).", _INSTALL) from error
    if done.returncode or not done.stdout.startswith(b"RIFF"):
        said = done.stderr.decode(errors="replace").strip()[:300] or "no message"
        raise UnavailableError(f"espeak-ng made no sound ({said}).", _INSTALL)
    with wave.open(io.BytesIO(done.stdout)) as reader:
        # The header of a piped WAV cannot know its length.
        return reader.readframes(len(done.stdout) // 2), reader.getframerate()
