"""Test media, made and read back with the ffmpeg command, which shares none of our code."""

import io
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")

H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -g 10"
_BITS = 12


def ffmpeg(*parts: str | Path, stdin: bytes = b"") -> bytes:
    """Run ffmpeg and return its output. Strings are split into arguments, paths are not."""
    arguments = [a for p in parts for a in (shlex.split(p) if isinstance(p, str) else [str(p)])]
    done = subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *arguments], input=stdin, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def media(path: Path) -> MediaFile:
    return MediaFile(path.name, path)


def numbered_frames(count: int, first: int = 0) -> np.ndarray:
    """96x64 RGB frames whose stripes spell their own number."""
    bits = np.arange(first, first + count)[:, None] >> np.arange(_BITS) & 1
    rows = (bits * 255).astype(np.uint8).repeat(8, axis=1)
    return np.broadcast_to(rows[:, None, :, None], (count, 64, 96, 3)).copy()


def frame_number(image: Image.Image) -> int:
    """The number that a frame of `numbered_frames` spells, at any size."""
    row = np.asarray(image.convert("L"))[image.height // 2]
    return sum(1 << i for i in range(_BITS) if row[int((i + 0.5) * image.width / _BITS)] > 127)


def numbered_video(path: Path, options: str = H264, *, count: int = 40, first: int = 0) -> Path:
    """Numbered frames at 10 a second. `options` may begin with more inputs, such as `beep()`."""
    source = "-f rawvideo -pix_fmt rgb24 -s 96x64 -r 10 -i -"
    ffmpeg(source, options, path, stdin=numbered_frames(count, first).tobytes())
    return path


def beep(at: float = 2, duration: float = 4, rate: int = 48_000) -> str:
    """An ffmpeg input that is silent but for 0.2 s from `at`."""
    wave = f"0.5*sin(2*PI*880*t)*between(t,{at},{at + 0.2})"
    return f"-f lavfi -i \"aevalsrc='{wave}':d={duration}:s={rate}\""


def onsets(sound: Sound) -> list[float]:
    """When each beep begins."""
    loud = np.flatnonzero(np.abs(sound.samples).max(axis=0) > 0.15) / sound.rate
    return loud[np.diff(loud, prepend=-1) > 0.1].tolist()


def babble(seed: int = 0, seconds: float = 3, rate: int = 16_000) -> Sound:
    """A voice-like mono sound: harmonics of a wandering pitch, in syllables."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    knots = np.arange(0, seconds + 0.2, 0.15)
    phase = 2 * np.pi * np.interp(time, knots, random.uniform(100, 250, len(knots))).cumsum() / rate
    loudness = np.interp(time, knots, random.uniform(0, 0.3, len(knots)))
    wave = loudness * sum(np.sin(k * phase) / k for k in range(1, 12))
    return Sound(wave.astype(np.float32)[None], rate)


def ffmpeg_picture(path: Path, number: int = 0, filters: str = "null") -> Image.Image:
    """Frame `number` of a file, as ffmpeg shows it."""
    chosen = f"-vf \"select='eq(n,{number})',{filters}\" -frames:v 1 -pix_fmt rgb24"
    return Image.open(io.BytesIO(ffmpeg("-i", path, chosen, "-c:v ppm -f image2pipe -")))


def ffmpeg_samples(path: Path, channels: int) -> np.ndarray:
    return np.frombuffer(ffmpeg("-i", path, "-vn -f f32le -"), "<f4").reshape(-1, channels).T


def difference(a: Image.Image, b: Image.Image) -> float:
    """The mean difference of two images of one size, from 0 to 255."""
    assert a.size == b.size
    return float(np.abs(np.asarray(a, float) - np.asarray(b, float)).mean())
