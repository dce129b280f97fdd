"""Embeds a video's speech, and gives each stretch of it to one of two voices."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from avdialog.media.sound import Samples
from avdialog.mining.tape import Tape, joined, samples
from avdialog.mining.turns import Segment
from avdialog.mining.voices import WINDOW_SECONDS, Array, Embedded, Pair, best_path
from avdialog.models.speakers import Embedder
from avdialog.models.vad import Span
from avdialog.models.whisper_words import Word

_STEP_SECONDS = 0.25
# A window reaches over a pause of this length, which is seldom a change of speaker.
_BRIDGED_SECONDS = 0.3
_BATCH = 32
_SHORTEST_UNIT, _LONGEST_UNIT = 0.12, 1.0
# What a change of speaker costs, in seconds of speech that clearly is the other's.
_AT_PAUSE, _AT_SENTENCE, _ELSEWHERE = 0.1, 0.2, 0.6
_SENTENCE_ENDS = tuple(".?!。？！")
_LEVEL_SECONDS = 0.02
# How far before the VAD's onset a turn's first sound is looked for.
_LOOK_BACK_SECONDS = 0.5


def embed_speech(
    tape: Tape, speech: Sequence[Span], embedder: Embedder, progress: Callable[[float], None]
) -> Embedded:
    times = np.array(list(_windows(speech))).reshape(-1, 2)
    vectors = np.zeros((len(times), 0), np.float32)
    for first in range(0, len(times), _BATCH):
        sounds = [
            tape.read(samples(start), samples(start) + samples(end - start))
            for start, end in times[first : first + _BATCH].tolist()
        ]
        # Short speech is repeated to fill a window. Silence would become part of the voice.
        batch = embedder.embed(np.stack([np.resize(s, samples(WINDOW_SECONDS)) for s in sounds]))
        if not first:
            vectors = np.zeros((len(times), batch.shape[1]), np.float32)
        vectors[first : first + len(batch)] = batch
        progress((first + len(batch)) / len(times))
    return Embedded(times, vectors)


def _windows(speech: Sequence[Span]) -> Iterator[Span]:
    for start, end in joined(speech, _BRIDGED_SECONDS):
        spare = max(0.0, end - start - WINDOW_SECONDS)
        for first in np.linspace(start, start + spare, math.ceil(spare / _STEP_SECONDS) + 1):
            yield first, min(end, first + WINDOW_SECONDS)


def with_levels(pieces: Iterable[Samples], levels: list[Samples]) -> Iterator[Samples]:
    """Passes the pieces on, and adds the loudness of each 20 ms to `levels`."""
    size, held = samples(_LEVEL_SECONDS), np.zeros(0, np.float32)
    for piece in pieces:
        whole, held = np.split(
            np.concatenate([held, piece]), [(len(held) + len(piece)) // size * size]
        )
        levels.append(whole.reshape(-1, size).std(axis=1))
        yield piece


def label(
    windows: Embedded, pair: Pair, speech: Sequence[Span], words: Sequence[Word]
) -> list[Segment]:
    """The speech, by voice "0" or "1". It changes only at a pause or between two words."""
    units = list(_units(speech, words))
    starts, ends = windows.times.T
    leans, totals = pair.lean(windows.vectors), []
    for start, end, _ in units:
        near = slice(np.searchsorted(ends, start, "right"), np.searchsorted(starts, end))
        shared = np.minimum(ends[near], end) - np.maximum(starts[near], start)
        totals.append((end - start) * np.average(leans[near], weights=shared**2))
    sides = best_path(np.array(totals), np.array([cost for *_, cost in units]))
    segments: list[Segment] = []
    for (start, end, _), side in zip(units, map(str, sides), strict=True):
        if segments and segments[-1][1:] == (start, side):
            start = segments.pop().start
        segments.append(Segment(start, end, side))
    return segments


def _units(speech: Sequence[Span], words: Sequence[Word]) -> Iterator[tuple[float, float, float]]:
    """Start, end, and the cost of a change of speaker at the start."""
    onsets, last = [word.start for word in words], -math.inf
    for start, end in speech:
        costs = {start: _AT_PAUSE * max(0.0, 1 - (start - last))}
        for at in range(bisect_right(onsets, start), bisect_left(onsets, end - _SHORTEST_UNIT)):
            if onsets[at] - max(costs) >= _SHORTEST_UNIT:
                ended = at > 0 and words[at - 1].text.endswith(_SENTENCE_ENDS)
                costs[onsets[at]] = _AT_SENTENCE if ended else _ELSEWHERE
        for first, until in pairwise([*costs, end]):
            edges = np.linspace(first, until, math.ceil((until - first) / _LONGEST_UNIT) + 1)
            for edge, following in pairwise(edges.tolist()):
                yield edge, following, costs.get(edge, _ELSEWHERE)
        last = end


def widened(segments: Sequence[Segment], levels: Array) -> list[Segment]:
    """Each turn starts at its first sound. The VAD can miss a short or soft first word, which
    would then lie before a cut.
    """
    result = list(segments[:1])
    for before, segment in pairwise(segments):
        earliest = max(before.end, segment.start - _LOOK_BACK_SECONDS)
        first, onset = math.ceil(earliest / _LEVEL_SECONDS), int(segment.start / _LEVEL_SECONDS)
        gap, own = levels[first:onset], levels[onset : int(segment.end / _LEVEL_SECONDS)]
        if before.speaker != segment.speaker and len(gap) and len(own):
            quietest = int(gap.argmin())
            loud = np.flatnonzero(gap[quietest:] > max(4 * gap[quietest], 0.1 * own.max()))
            if len(loud):
                onset = first + quietest + int(loud[0])
                segment = segment._replace(start=onset * _LEVEL_SECONDS)
        result.append(segment)
    return result
