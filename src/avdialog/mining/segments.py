"""Embedding a video's speech, and assigning each stretch of it to one of two voices."""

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
# The weight of a window that reaches into another phrase, and so perhaps another voice.
_CROSSING = 0.1
_CLEAR = 0.5
_BATCH = 32
_SHORTEST_UNIT, _LONGEST_UNIT = 0.12, 1.0
# What a change of speaker costs, in seconds of speech that clearly is the other's.
_AT_SENTENCE, _AT_PAUSE, _ELSEWHERE = 0.1, 0.2, 0.6
_SENTENCE_ENDS = tuple(".?!。？！")
_LEVEL_SECONDS = 0.02
# How far before the VAD's onset a turn's first sound is looked for.
_LOOK_BACK_SECONDS = 0.5


def embed_speech(
    reader: Tape,
    speech: Sequence[Span],
    words: Sequence[Word],
    embedder: Embedder,
    progress: Callable[[float], None],
) -> tuple[Embedded, Array]:
    """Return the embeddings of all windows, and a mask of the evenly spaced ones.

    The other windows lie at the ends of phrases, so that a quick "Yes," is also embedded alone.
    """
    even = set(_even_windows(speech))
    ends = {
        (round(first, 3), round(last, 3))
        for start, end in _phrases(speech, words)
        for first, last in (
            (start, min(end, start + WINDOW_SECONDS)),
            (max(start, end - WINDOW_SECONDS), end),
        )
    }
    spans = sorted(even | ends)
    times = np.array(spans).reshape(-1, 2)
    vectors = np.zeros((len(times), 0), np.float32)
    for first in range(0, len(times), _BATCH):
        sounds = [
            reader.read(samples(start), samples(start) + samples(end - start))
            for start, end in times[first : first + _BATCH].tolist()
        ]
        # Short speech is repeated to fill a window. Silence would become part of the voice.
        batch = embedder.embed(np.stack([np.resize(s, samples(WINDOW_SECONDS)) for s in sounds]))
        if not first:
            vectors = np.zeros((len(times), batch.shape[1]), np.float32)
        vectors[first : first + len(batch)] = batch
        progress((first + len(batch)) / len(times))
    return Embedded(times, vectors), np.array([span in even for span in spans], bool)


def _even_windows(speech: Sequence[Span]) -> Iterator[Span]:
    for start, end in joined(speech, _BRIDGED_SECONDS):
        spare = max(0.0, end - start - WINDOW_SECONDS)
        for first in np.linspace(start, start + spare, math.ceil(spare / _STEP_SECONDS) + 1):
            yield round(float(first), 3), round(min(end, float(first) + WINDOW_SECONDS), 3)


def _phrases(speech: Sequence[Span], words: Sequence[Word]) -> list[Span]:
    """Return the spans of speech, split also where a sentence ends without a pause."""
    phrases: list[Span] = []
    for start, end, cost in _units(speech, words):
        phrases.append((phrases.pop()[0] if cost == _ELSEWHERE else start, end))
    return phrases


def with_levels(pieces: Iterable[Samples], levels: list[Samples]) -> Iterator[Samples]:
    """Yield the pieces unchanged, appending the loudness of each 20 ms to `levels`."""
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
    """Assign the speech to voice "0" or "1", changing only at a pause or between two words."""
    units = list(_units(speech, words))
    starts, ends = windows.times.T
    leans, totals = pair.lean(windows.vectors), []
    phrases = _phrases(speech, words)
    for start, end, _ in units:
        near = slice(*np.searchsorted(starts, (start - WINDOW_SECONDS, end)))
        shared = (np.minimum(ends[near], end) - np.maximum(starts[near], start)).clip(0)
        first, last = phrases[bisect_right(phrases, (start, math.inf)) - 1]
        inside = (starts[near] > first - 0.01) & (ends[near] < last + 0.01)
        weights = shared**2 * np.where(inside, 1, _CROSSING)
        totals.append((end - start) * np.average(leans[near], weights=weights))
    sides = best_path(np.array(totals), np.array([cost for *_, cost in units]))
    segments: list[Segment] = []
    for (start, end, _), side in zip(units, map(str, sides), strict=True):
        if segments and segments[-1][1:] == (start, side):
            start = segments.pop().start
        segments.append(Segment(start, end, side))
    return segments


def _units(speech: Sequence[Span], words: Sequence[Word]) -> Iterator[tuple[float, float, float]]:
    """Yield each unit's start, end, and the cost of a change of speaker at its start."""
    onsets, last = [word.start for word in words], -math.inf
    for start, end in speech:
        said = bisect_left(onsets, start)
        ended = not said or words[said - 1].text.endswith(_SENTENCE_ENDS)
        costs = {start: (_AT_SENTENCE if ended else _AT_PAUSE) * max(0.0, 1 - (start - last))}
        for at in range(bisect_right(onsets, start), bisect_left(onsets, end - _SHORTEST_UNIT)):
            if onsets[at] - max(costs) >= _SHORTEST_UNIT:
                ended = at > 0 and words[at - 1].text.endswith(_SENTENCE_ENDS)
                costs[onsets[at]] = _AT_SENTENCE if ended else _ELSEWHERE
        for first, until in pairwise([*costs, end]):
            edges = np.linspace(first, until, math.ceil((until - first) / _LONGEST_UNIT) + 1)
            for edge, following in pairwise(edges.tolist()):
                yield edge, following, costs.get(edge, _ELSEWHERE)
        last = end


def loose_ends(
    segments: Sequence[Segment],
    windows: Embedded,
    pair: Pair,
    speech: Sequence[Span],
    words: Sequence[Word],
) -> Iterator[Span]:
    """Yield short phrases that end a turn, follow no pause and are not clearly in its voice."""
    ends = {one.end: one.speaker for one, two in pairwise(segments) if one.speaker != two.speaker}
    for (_, before), (start, end) in pairwise(_phrases(speech, words)):
        if before == start and end in ends and end - start < _LONGEST_UNIT:
            own = windows.vectors[np.abs(windows.times - (start, end)).sum(axis=1).argmin()]
            if pair.lean(own) * (1 if ends[end] == "1" else -1) < _CLEAR:
                yield start, end


def widened(segments: Sequence[Segment], levels: Array) -> list[Segment]:
    """Move each turn's start back to its first sound.

    The VAD can miss a short or soft first word, which would then lie before a cut.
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
