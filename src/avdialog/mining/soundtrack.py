"""Reading a long soundtrack in bounded memory, and arithmetic on time spans."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from avdialog.media.sound import Samples
from avdialog.models.audio.vad import RATE, Span


class SoundtrackReader:
    """A forward-only reader of a streamed soundtrack."""

    def __init__(self, pieces: Iterable[Samples]) -> None:
        self._pieces = iter(pieces)
        self._buffer = np.zeros(0, np.float32)
        self._offset = 0

    def read(self, start: int, end: int) -> Samples:
        """Return samples `start` to `end`, padded with silence. `start` must never decrease."""
        if start < self._offset:
            raise ValueError(f"sample {start} has been passed")
        while True:
            passed = min(start - self._offset, len(self._buffer))
            self._buffer, self._offset = self._buffer[passed:], self._offset + passed
            is_buffered = self._offset + len(self._buffer) >= end
            if is_buffered or (piece := next(self._pieces, None)) is None:
                samples = self._buffer[: end - start]
                return np.pad(samples, (0, end - start - len(samples)))
            self._buffer = np.concatenate([self._buffer, piece])


def to_samples(seconds: float) -> int:
    return round(seconds * RATE)


def overlaps(spans: Sequence[Span], start: float, end: float) -> Iterator[tuple[int, float]]:
    """Yield the index of each span that overlaps `start` to `end`, and the seconds shared.

    The spans must be sorted and disjoint.
    """
    for at in range(bisect_right(spans, start, key=lambda span: span[1]), len(spans)):
        if spans[at][0] >= end:
            return
        yield at, min(end, spans[at][1]) - max(start, spans[at][0])


def seconds_in(spans: Sequence[Span], start: float, end: float) -> float:
    """Return how many seconds of the sorted, disjoint spans lie between `start` and `end`."""
    return sum(shared for _, shared in overlaps(spans, start, end))
