"""Which moments of a video are sampled, and the pieces of its sound that lie between them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from avdialog.media.sound import Sound

#: Audio encoders make no token of a shorter sound, and some servers refuse it.
MIN_PIECE_SECONDS = 0.1


#: The half-open spans of an excerpt, in seconds.
Spans = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Sampling:
    """Which frames are taken from a video, and the size to which they are scaled down."""

    #: How many, or with `fps` or `interleaved`, the most.
    count: int
    max_side: int | None = None
    fps: float | None = None
    interleaved: bool = False

    def __post_init__(self) -> None:
        if self.count < 1 or (self.max_side is not None and self.max_side < 1):
            raise ValueError(
                f"count and max_side must be at least 1, not {self.count} and {self.max_side}"
            )


@dataclass(frozen=True)
class FrameGrid:
    """Evenly spaced times in a video, in seconds from its first frame."""

    times: tuple[float, ...]
    #: Frames a second, which is less than was asked for if `capped`.
    rate: float
    capped: bool


def frame_grid(
    duration: float, max_frames: int, fps: float | None, *, interleaved: bool = False
) -> FrameGrid:
    """Return a time every 1/`fps` seconds from 0 or, past `max_frames`, that many over the whole.

    Those are the middles of equal parts. Interleaved frames are at the parts' starts, since each
    one's sound follows it. Without `fps` there are `max_frames`, if each part is long enough.

    >>> frame_grid(2.5, 8, fps=1).times, frame_grid(12, 3, fps=1).times
    ((0.0, 1.0, 2.0), (2.0, 6.0, 10.0))
    """
    if fps is None:
        count = max(1, min(max_frames, int(duration / MIN_PIECE_SECONDS)))
    else:
        # A clip of 30 s often lasts a frame longer, which earns it no further sample.
        slack = min(MIN_PIECE_SECONDS, 0.5 / fps)
        count = max(1, math.ceil((duration - slack) * fps - 1e-6))
        if count <= max_frames:
            return FrameGrid(tuple(round(n / fps, 6) for n in range(count)), fps, capped=False)
        count = max_frames
    offset = 0 if interleaved else 0.5
    times = tuple(round((n + offset) * duration / count, 6) for n in range(count))
    return FrameGrid(times, count / duration, capped=fps is not None)


def split_sound(sound: Sound, times: Sequence[float]) -> list[Sound]:
    """Cut a soundtrack at each frame's time but the first. The pieces join to the whole.

    The last piece takes all that is left, so a sound that ends early has fewer pieces than frames.
    """
    total = sound.samples.shape[1]
    latest = total - round(MIN_PIECE_SECONDS * sound.rate)
    cuts = [cut for time in times[1:] if (cut := round(time * sound.rate)) <= latest]
    return [Sound(sound.samples[:, a:b], sound.rate) for a, b in pairwise([0, *cuts, total])]


def merge_spans(spans: Iterable[tuple[float, float]], gap: float = 0) -> list[tuple[float, float]]:
    """Sort the spans, and join those that are at most `gap` apart.

    >>> merge_spans([(1, 3), (0, 2), (4, 5)])
    [(0.0, 3.0), (4.0, 5.0)]
    """
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], float(end))
        else:
            merged.append((float(start), float(end)))
    return merged
