"""A long soundtrack, read forwards in bounded memory."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from avdialog.media.sound import Samples
from avdialog.models.vad import RATE, Span


class Tape:
    def __init__(self, pieces: Iterable[Samples]) -> None:
        self._pieces = iter(pieces)
        self._held = np.zeros(0, np.float32)
        self._at = 0

    def read(self, start: int, end: int) -> Samples:
        """Samples by number, and silence past the last. `start` may never go back."""
        if start < self._at:
            raise ValueError(f"sample {start} has been passed")
        while True:
            passed = min(start - self._at, len(self._held))
            self._held, self._at = self._held[passed:], self._at + passed
            if self._at + len(self._held) >= end or (piece := next(self._pieces, None)) is None:
                found = self._held[: end - start]
                return np.pad(found, (0, end - start - len(found)))
            self._held = np.concatenate([self._held, piece])


def samples(seconds: float) -> int:
    return round(seconds * RATE)


def overlaps(spans: Sequence[Span], start: float, end: float) -> Iterator[tuple[int, float]]:
    """The index of each span that meets a stretch, and the seconds that they share.

    The spans are in order and apart.
    """
    for at in range(bisect_right(spans, start, key=lambda span: span[1]), len(spans)):
        if spans[at][0] >= end:
            return
        yield at, min(end, spans[at][1]) - max(start, spans[at][0])


def seconds_in(spans: Sequence[Span], start: float, end: float) -> float:
    return sum(shared for _, shared in overlaps(spans, start, end))


def joined(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """The spans in order, with those at most `gap` apart made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start - result[-1][1] <= gap:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result
