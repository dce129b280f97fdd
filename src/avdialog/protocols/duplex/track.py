"""The model's speech as it would come out of a loudspeaker, on the input's clock."""

from tempfile import SpooledTemporaryFile

import numpy as np

from avdialog.models.spoken import pcm_wav

#: In seconds. A shorter sound is not speech, and a shorter silence lies inside a word.
BLIP = 0.1
#: Loudness is measured over this many seconds.
STEP = 0.005
#: The threshold of audibility, in 16-bit samples: -50 dBFS.
_AUDIBLE = 32768 * 10 ** (-50 / 20)
_IN_MEMORY, _STEPS_AT_ONCE = 4 * 1024**2, 2000

#: A half-open range of sample indices.
Span = tuple[int, int]


class Track:
    """The model's speech on the input's clock, as mono 16-bit samples. It spills to disk."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = 0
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
        places = np.arange(round(len(samples) * self.rate / rate)) * (rate / self.rate)
        return bytes(np.interp(places, np.arange(len(samples)), samples).astype("<i2").data)

    def audible(self) -> list[Span]:
        """Return the spans of speech, without silence and very short sounds."""
        step, blip = round(STEP * self.rate), round(BLIP * self.rate)
        found: list[Span] = []
        self._file.seek(0)
        for at in range(0, self.length, step * _STEPS_AT_ONCE):
            samples = np.frombuffer(self._file.read(2 * step * _STEPS_AT_ONCE), "<i2")
            steps = np.pad(samples, (0, -len(samples) % step)).astype(np.float32).reshape(-1, step)
            loud = np.square(steps).mean(axis=1) > _AUDIBLE**2
            edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)) * step + at
            for start, end in edges.reshape(-1, 2).tolist():
                extend(found, start, min(end, self.length), blip)
        return [(start, end) for start, end in found if end - start >= blip]

    def wav(self) -> bytes:
        self._file.seek(0)
        return pcm_wav(self._file.read(), self.rate)

    def close(self) -> None:
        self._file.close()


def extend(spans: list[Span], start: int, end: int, gap: int = 1) -> None:
    """Append a later span, merged with the last if less than `gap` lies between them."""
    if spans and start - spans[-1][1] < gap:
        start = spans.pop()[0]
    spans.append((start, end))
