"""A model's sound in a stream, and which parts of it are speech."""

from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avdialog.media.sound import Samples, pcm_wav

#: In seconds. A shorter sound is not speech, and a shorter silence lies inside a word.
MIN_SPEECH_SECONDS = 0.1
#: Loudness is measured over this many seconds.
STEP = 0.005
#: In 16-bit samples: the threshold of audibility, -50 dBFS, and the loudest noise floor, -26 dBFS.
_AUDIBLE, _LOUDEST_FLOOR = (32768 * 10 ** (decibels / 20) for decibels in (-50, -26))
#: The steps in a frame, over which noise has a steady level.
_FRAME_STEPS = 10
#: A floor is looked for in windows of this many frames. A tone needs the longer, as a voice can
#: hold one.
_NOISE_FRAMES, _TONE_FRAMES = 20, 100
#: A window has a floor if this share of its frames are within `_SPREAD` times its lowest level.
_FLOOR_SHARE, _SPREAD = 0.3, 1.5
#: Speech is this many times the highest level that the floor reaches.
_MARGIN = 1.25
#: The share of a window that must have sound, and of a tone's power that lies at one frequency.
_FILLED, _TONAL = 0.8, 0.7
_IN_MEMORY, _FRAMES_AT_ONCE = 4 * 1024**2, 600

#: A half-open range of sample indices.
SampleSpan = tuple[int, int]
Flags = NDArray[np.bool_]


class SpeechTrack:
    """The model's sound on the stream's clock, as mono 16-bit samples. It spills to disk."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = 0
        self._step = round(STEP * rate)
        self._frame = self._step * _FRAME_STEPS
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 - until `close`

    def add(self, at: int, pcm: bytes) -> None:
        """Write samples, starting at sample `at`."""
        if 2 * at > _IN_MEMORY:
            self._file.rollover()  # before a long silence is made in memory
        self._file.seek(2 * at)
        self._file.write(pcm)
        self.length = at + len(pcm) // 2

    def cut(self, at: int) -> None:
        """Drop everything from sample `at` on."""
        if at < self.length:
            self._file.truncate(2 * at)
            self.length = at

    def converted(self, pcm: bytes, rate: int) -> bytes:
        """Resample to this track's rate. Interpolation is quick, and keeps timing and loudness."""
        if rate == self.rate or not pcm:
            return pcm
        samples = np.frombuffer(pcm, "<i2")
        slots = np.arange(round(len(samples) * self.rate / rate)) * (rate / self.rate)
        return bytes(np.interp(slots, np.arange(len(samples)), samples).astype("<i2").data)

    def speech(self, since: int = 0, until: int | None = None) -> list[SampleSpan]:
        """Return the spans of speech between two samples: no silence, noise floor or click."""
        until = self.length if until is None else min(until, self.length)
        blip, end_frame = round(MIN_SPEECH_SECONDS * self.rate), -(-until // self._frame)
        #: Each with the number of its samples that are loud.
        spans: list[tuple[int, int, int]] = []
        for first in range(since // self._frame, end_frame, _FRAMES_AT_ONCE):
            loud = self._loud_steps(first, min(first + _FRAMES_AT_ONCE, end_frame))
            changes = np.flatnonzero(np.diff(loud, prepend=False, append=False))
            edges = np.minimum(changes * self._step + first * self._frame, until)
            for start, end in edges.reshape(-1, 2).tolist():
                sounding = end - start
                if spans and start - spans[-1][1] < blip:
                    start, _, before = spans.pop()
                    sounding += before
                spans.append((start, end, sounding))
        return [(a, b) for a, b, sounding in spans if b - a >= blip and 2 * sounding >= blip]

    def has_audible_sound(self) -> bool:
        """Return whether any of it is above the threshold of audibility, be it speech or not."""
        firsts = range(0, -(-self.length // self._frame), _FRAMES_AT_ONCE)
        blocks = (self._frames(first, first + _FRAMES_AT_ONCE) for first in firsts)
        return any((_levels(frames) > _AUDIBLE).any() for frames in blocks)

    def wav(self) -> bytes:
        self._file.seek(0)
        return pcm_wav(self._file.read(), self.rate)

    def close(self) -> None:
        self._file.close()

    def _loud_steps(self, first: int, stop: int) -> Flags:
        """Return for each step of these frames whether it is audible and above the floor."""
        levels = _levels(self._frames(first, stop))
        if (levels > _AUDIBLE).any():
            before = min(first, _TONE_FRAMES)
            limits = _noise_limits(self._frames(first - before, stop + _TONE_FRAMES))
            levels *= levels > limits[before : before + len(levels), None]
        loud: Flags = levels.ravel() > _AUDIBLE
        return loud

    def _frames(self, first: int, stop: int) -> Samples:
        """Read frames as (frames, steps, samples), with each step's constant offset removed."""
        self._file.seek(2 * first * self._frame)
        raw = np.frombuffer(self._file.read(2 * (stop - first) * self._frame), "<i2")
        samples = np.pad(raw, (0, -len(raw) % self._frame)).astype(np.float32)
        steps = samples.reshape(-1, _FRAME_STEPS, self._step)
        # Zeros fill the gaps between chunks, and are no part of the sound or of its offset.
        sent = steps != 0
        counts = np.maximum(sent.sum(axis=2, keepdims=True, dtype=np.float32), 1)
        centred: Samples = (steps - steps.sum(axis=2, keepdims=True) / counts) * sent
        return centred


def append_span(spans: list[SampleSpan], start: int, end: int, gap: int = 1) -> None:
    """Append a later span, merged with the last if less than `gap` lies between them."""
    if spans and start - spans[-1][1] < gap:
        start = spans.pop()[0]
    spans.append((start, end))


def _levels(frames: Samples) -> Samples:
    levels: Samples = np.sqrt(np.einsum("fsn,fsn->fs", frames, frames) / frames.shape[2])
    return levels


def _noise_limits(frames: Samples) -> Samples:
    """Return for each frame the level that its noise floor may reach, or 0 if it has none.

    This is minimum statistics: speech keeps falling below any level, and a floor stays at its own.
    """
    steps = _levels(frames)
    filled = (steps > 0).sum(axis=1)
    levels = np.sqrt(np.square(steps).sum(axis=1) / np.maximum(filled, 1))
    levels[2 * filled < _FRAME_STEPS] = np.inf
    peaks, quiet = steps.max(axis=1), levels < _LOUDEST_FLOOR
    noisy = quiet.copy()
    noisy[quiet] = ~_is_tone(frames[quiet].reshape(-1, frames[0].size))
    limits: Samples = np.maximum(
        _window_limits(levels, peaks, noisy, _NOISE_FRAMES),
        _window_limits(levels, peaks, quiet, _TONE_FRAMES),
    )
    return limits


def _window_limits(levels: Samples, peaks: Samples, eligible: Flags, width: int) -> Samples:
    """Return for each frame the highest limit of the windows of `width` frames that hold it."""
    width, needed = min(width, len(levels)), _FLOOR_SHARE * width
    windows = sliding_window_view(levels, width)
    at_floor = windows <= _SPREAD * windows.min(axis=1, keepdims=True)
    at_floor &= sliding_window_view(eligible, width)
    has_floor = (at_floor.sum(axis=1) >= needed) & (np.isfinite(windows).mean(axis=1) >= _FILLED)
    limits = _MARGIN * has_floor * (sliding_window_view(peaks, width) * at_floor).max(axis=1)
    highest: Samples = sliding_window_view(np.pad(limits, width - 1), width).max(axis=1)
    return highest


def _is_tone(frames: Samples) -> Flags:
    power = np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1]).astype(np.float32))) ** 2
    strongest = (power[:, :-2] + power[:, 1:-1] + power[:, 2:]).max(axis=1)
    tones: Flags = strongest > _TONAL * power.sum(axis=1)
    return tones
