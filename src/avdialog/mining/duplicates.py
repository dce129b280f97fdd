"""Detection of re-encoded copies of a video, as opposed to ones with only its picture or sound.

A small fingerprint finds likely pairs, and only their soundtracks are compared in full.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound, same_sound

VideoFingerprint = Mapping[str, Any]
_FRAMES, _CELLS = 24, 16
#: On a scale to 255. Heavy compression moves a saturated cell by up to 45.
_CELL_CHANGE, _MEAN_CHANGE = 56, 20
_SAME_MOMENT = 0.002
_RATE, _STEP = 8000, 1600
#: In bins of 5 Hz. Every codec keeps what lies between 100 and 3400 Hz.
_BANDS = (20, 80, 160, 340, 680)
_STEPS_A_BLOCK = 5
_BLOCK_CHANGE = 0.3
_OUTLINE_PARTS, _OUTLINE_CHANGE = 8, 0.25
_LENGTH_CHANGE = 0.5
_MINUTE = 60 * _RATE


def fingerprint(file: MediaFile, progress: Callable[[float], None]) -> dict[str, Any]:
    """Return a video's thumbnails, and the loudness of four bands five times a second.

    `progress` is called with the seconds read.
    """
    from avdialog.media.video import sample_frames, stream_soundtrack

    clip = sample_frames(file, _FRAMES, 8 * _CELLS)
    cells = [frame.resize((_CELLS, _CELLS), Image.Resampling.BOX) for frame in clip.frames]
    levels, left, seconds = [np.zeros((1, len(_BANDS) - 1))], np.zeros(0, np.float32), 0.0
    for piece in stream_soundtrack(file, _RATE):
        left = np.concatenate([left, piece])
        whole = len(left) // _STEP * _STEP
        power = np.abs(np.fft.rfft(left[:whole].reshape(-1, _STEP))) ** 2
        levels.append(np.add.reduceat(power, _BANDS, axis=1)[:, :-1])
        left, seconds = left[whole:], seconds + len(piece) / _RATE
        progress(seconds)
    power = np.nan_to_num(np.concatenate([*levels, levels[0], levels[0]]))
    # Smoothing makes up for the few hundredths of a second that a codec may put in front.
    loudness = np.sqrt(power[:-2] + 2 * power[1:-1] + power[2:])
    loudness /= max(float(np.sqrt(np.square(loudness).mean())), 1e-3)
    parts = np.array_split(loudness, _OUTLINE_PARTS)
    return {
        "times": clip.times,
        "picture": _pack(np.stack([np.asarray(cell) for cell in cells])),
        "sound": _pack(np.sqrt(loudness).clip(0, 255 / 64) * 64),
        "outline": [round(float(part.sum()) / max(part.size, 1), 3) for part in parts],
    }


def same_soundtrack(a: MediaFile, b: MediaFile, progress: Callable[[float], None]) -> bool:
    """Return whether two soundtracks match, minute by minute.

    A tenth of the minutes may differ, since a codec rewrites one that is all hiss.
    """
    same = []
    for x, y in zip_longest(_minutes(a), _minutes(b)):
        same.append(x is not None and y is not None and same_sound(x, y))
        progress(60.0 * len(same))
    return same.count(False) <= len(same) // 10


def _minutes(file: MediaFile) -> Iterator[Sound]:
    """Yield the soundtrack in minutes. The last may be half as long again, to leave no sliver."""
    from avdialog.media.video import stream_soundtrack

    left = np.zeros(0, np.float32)
    for piece in stream_soundtrack(file, _RATE):
        left = np.concatenate([left, piece])
        # Not at a round length, which a codec's padding would put to one side for one copy.
        while len(left) > 1.537 * _MINUTE:
            yield Sound(left[None, :_MINUTE], _RATE)
            left = left[_MINUTE:]
    yield Sound(left[None], _RATE)


class DuplicateFinder:
    """A finder of likely duplicates. It caches its last result, which every stage asks for."""

    def __init__(self) -> None:
        self._last: tuple[list[str], list[list[int]]] = [], []

    def of(self, videos: Sequence[VideoFingerprint]) -> list[list[int]]:
        """Return for each video the indices of similar earlier ones, omitting identical files."""
        hashes = [video["sha256"] for video in videos]
        if hashes != self._last[0]:
            self._last = hashes, list(_find_similar(videos))
        return self._last[1]


def _find_similar(videos: Sequence[VideoFingerprint]) -> Iterator[list[int]]:
    lengths = np.array([video["duration"] for video in videos])
    outlines = np.array([video["outline"] for video in videos])
    hashes, first = set(), np.zeros(len(videos), bool)
    for index, video in enumerate(videos):
        new = video["sha256"] not in hashes
        near = np.flatnonzero(new & first & (np.abs(lengths - lengths[index]) <= _LENGTH_CHANGE))
        near = near[np.abs(outlines[near] - outlines[index]).max(axis=1) <= _OUTLINE_CHANGE]
        alike = (int(n) for n in near if _sounds_alike(videos[n], video))
        yield [n for n in alike if _looks_alike(videos[n], video)]
        hashes.add(video["sha256"])
        first[index] = new


def _looks_alike(a: VideoFingerprint, b: VideoFingerprint) -> bool:
    x, y = (_unpack(each["picture"]).reshape(len(each["times"]), -1) for each in (a, b))
    apart = np.abs(np.subtract.outer(a["times"], b["times"]))
    change, together = x - y[apart.argmin(axis=1)], apart.min(axis=1) < _SAME_MOMENT
    if together.mean() > 0.75:
        return bool(np.abs(change[together]).max() <= _CELL_CHANGE)
    # At another frame rate the frames show other moments, and what moves evens out over them.
    lasting = np.abs(change.mean(axis=0)).max()
    return bool(lasting <= _CELL_CHANGE and np.abs(change).mean() <= _MEAN_CHANGE)


def _sounds_alike(a: VideoFingerprint, b: VideoFingerprint) -> bool:
    x, y = (np.square(_unpack(each["sound"]) / 64) for each in (a, b))
    block = _STEPS_A_BLOCK * (len(_BANDS) - 1)
    size = -(-max(len(x), len(y)) // block) * block
    x, y = (np.pad(each, (0, size - len(each))).reshape(-1, block) for each in (x, y))
    # The last term keeps a codec's noise in a pause from counting.
    scale = np.linalg.norm(x, axis=1) + np.linalg.norm(y, axis=1) + 1
    changed = np.linalg.norm(x - y, axis=1) / scale > _BLOCK_CHANGE
    return bool(changed.mean() <= 0.05)


def _pack(values: NDArray[Any]) -> str:
    return b64encode(zlib.compress(np.rint(values).astype(np.uint8).tobytes())).decode()


def _unpack(text: str) -> NDArray[Any]:
    return np.frombuffer(zlib.decompress(b64decode(text)), np.uint8).astype(np.float32)
