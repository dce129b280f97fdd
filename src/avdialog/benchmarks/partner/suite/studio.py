"""A pair's script as video and sound."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from avdialog.benchmarks.partner.suite.script import FPS, SPEAKERS, Pair, Twin
from avdialog.media.encode import encode_video
from avdialog.models.speech import Voice
from avdialog.synth.backdrops import Backdrop
from avdialog.synth.dubbing import Dubber
from avdialog.synth.marks import pictures
from avdialog.synth.scene import RATE

#: The height of the strip under the slide, of the 336 pixels that are drawn.
STRIP = 40
_SHRINK = 2
# The video ends with the last turn, whose last sound must not be lost to the codec.
_TAIL = RATE // 10


@dataclass(frozen=True)
class _Screen(Backdrop):
    """A backdrop with a strip that names the speaker. It has no colour for a reply to mention."""

    speaking: str = ""

    def paint(self, width: int, height: int) -> Image.Image:
        return _screen(self.speaking, width, height)


@cache
def _screen(speaking: str, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(STRIP * 3 // 4)
    pen.rectangle((0, height - STRIP, width, height), "#303030")
    for number, name in enumerate(SPEAKERS):
        middle = width * (2 * number + 1) / 4, height - STRIP / 2
        text, ink = (f"{name} speaks", "white") if name == speaking else (name, "#909090")
        pen.text(middle, text, ink, font, anchor="mm")
    return image


class Studio:
    """The renderer of a pair's videos and reference replies, with one TTS voice."""

    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        # Enough for all the small talk in both voices.
        self._dubber = Dubber(voice, kept=512)

    def videos(self, pair: Pair) -> list[bytes]:
        """Render each twin's MP4 file, both with the same audio."""
        lines = (
            (each.start, each.end, each.text, pair.voices[each.speaker]) for each in pair.turns
        )
        sound = self._dubber.track(pair.cut, lines, _TAIL)
        return [encode_video(_frames(pair, twin), FPS, sound) for twin in pair.twins]

    def reply(self, pair: Pair, twin: Twin) -> bytes:
        """Speak the reference reply as a WAV file.

        No label depends on its length, so it keeps its pace.
        """
        sound = self._voice.speak(twin.reply, speaker=pair.voices[pair.role])
        return sound.mono().resampled(RATE).wav()


def _frames(pair: Pair, twin: Twin) -> Iterator[NDArray[np.uint8]]:
    marks = twin.slide.marks
    ends = [*(turn.start for turn in pair.turns[1:]), pair.cut]
    for turn, end in zip(pair.turns, ends, strict=True):
        screen, drawn = _Screen(speaking=turn.speaker), None
        for number in range(round(turn.start * FPS), round(end * FPS)):
            boxes = [mark.box(number / FPS) for mark in marks]
            if boxes != drawn:
                (picture,) = pictures(screen, marks, [number / FPS])
                frame, drawn = np.asarray(picture.reduce(_SHRINK)), boxes
            yield frame
