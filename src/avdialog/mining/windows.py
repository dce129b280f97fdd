"""Packing speech into Whisper's input windows, and mapping their times back to the video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from avdialog.media.sound import Samples
from avdialog.mining.tape import Tape, joined, overlaps, samples
from avdialog.models.vad import RATE, Span
from avdialog.models.whisper import split_at_pauses
from avdialog.models.whisper_words import Word

# Kept on both sides of speech, so that Whisper hears whole words, and pauses as pauses.
_MARGIN_SECONDS = 0.25


@dataclass(frozen=True)
class Window:
    """Stretches of speech that are joined into one input for Whisper."""

    #: Stretches of the soundtrack, each with the number of its first sample.
    parts: tuple[tuple[int, Samples], ...]

    @property
    def sound(self) -> Samples:
        return np.concatenate([part for _, part in self.parts])

    @property
    def start(self) -> float:
        return self.parts[0][0] / RATE

    @property
    def end(self) -> float:
        return (self.parts[-1][0] + len(self.parts[-1][1])) / RATE

    def clock(self, seconds: float) -> float:
        """Convert a time in `sound` to a time in the video."""
        at = samples(seconds)
        for first, part in self.parts:
            if at < len(part):
                return (first + at) / RATE
            at -= len(part)
        return self.end

    def split(self, time: float) -> tuple["Window", "Window"]:
        """Split into the windows before and after a time in the video."""
        at = samples(time)
        before = [(first, part[: at - first]) for first, part in self.parts if first < at]
        after = [
            (max(first, at), part[max(0, at - first) :])
            for first, part in self.parts
            if first + len(part) > at
        ]
        return Window(tuple(before)), Window(tuple(after))

    def halves(self) -> tuple["Window", "Window"]:
        """Split at a pause near the middle."""
        sound = self.sound
        first = next(split_at_pauses(sound, len(sound) * 3 // 5, RATE))
        return self.split(self.clock(len(first) / RATE))

    def placed(self, word: Word, speech: Sequence[Span]) -> Word:
        """Return a word with times in the video, inside the span of speech that holds most of it.

        Whisper counts a pause as part of the word beside it.
        """
        start, end = self.clock(word.start), self.clock(word.end)
        near = [at for at, _ in overlaps(speech, self.start, self.end)]
        if near:
            at = max(near, key=lambda at: min(end, speech[at][1]) - max(start, speech[at][0]))
            start, end = (min(max(time, speech[at][0]), speech[at][1]) for time in (start, end))
        return Word(round(start, 3), round(end, 3), word.text)


def pack(reader: Tape, speech: Sequence[Span], longest: int) -> Iterator[Window]:
    """Yield windows of at most `longest` samples. Whisper takes as long over 2 s as over 30."""
    parts: list[tuple[int, Samples]] = []
    for start, end in joined((max(0, a - _MARGIN_SECONDS), b + _MARGIN_SECONDS) for a, b in speech):
        at, last = samples(start), samples(end)
        while at < last:
            part = next(
                split_at_pauses(reader.read(at, min(last, at + longest + 1)), longest, RATE)
            )
            if sum(len(held) for _, held in parts) + len(part) > longest:
                yield Window(tuple(parts))
                parts = []
            parts.append((at, part))
            at += len(part)
    if parts:
        yield Window(tuple(parts))
