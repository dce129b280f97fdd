"""A script as a video with its sound."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from avdialog.benchmarks.dive.suite.script import FPS, HEIGHT, WIDTH, Script
from avdialog.media.encode import encode_video
from avdialog.media.sound import Sound
from avdialog.models.speech import Voice
from avdialog.synth.collage import collages
from avdialog.synth.dubbing import Dubber


class Studio:
    """The renderer of a script's video and sound, with one TTS voice."""

    def __init__(self, voice: Voice) -> None:
        self._dubber = Dubber(voice, kept=1024, dtype=np.float16)

    def video(self, script: Script) -> bytes:
        """Render an MP4 file. If nobody speaks, it has no sound track."""
        return encode_video(frames(script), FPS, self.sound(script) if script.lines else None)

    def sound(self, script: Script) -> Sound:
        return self._dubber.track(script.duration, script.lines)


def frames(script: Script) -> Iterator[NDArray[np.uint8]]:
    """Yield the RGB pixels of each frame of a script's video."""
    # Without colour, which a reply might mention.
    ground = Image.new("RGB", (WIDTH, HEIGHT), "#f6f6f6")
    return collages(ground, (script.view(n / FPS) for n in range(round(script.duration * FPS))))
