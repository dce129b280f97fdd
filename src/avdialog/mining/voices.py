"""Speaker embeddings: clustering them into two voices, and labelling speech with those."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avdialog.media.sampling import merge_spans
from avdialog.media.sound import Samples
from avdialog.mining.soundtrack import SoundtrackReader, to_samples
from avdialog.mining.turns import SpeakerSegment
from avdialog.models.asr.whisper import TimedWord
from avdialog.models.audio.speaker_embeddings import SpeakerEmbedder
from avdialog.models.audio.vad import Span

Array = NDArray[Any]
WINDOW_SECONDS = 1.6
# Only this many windows are compared in pairs, so memory does not grow with the video.
_MOST_COMPARED = 800
_ROUNDS = 20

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


@dataclass(frozen=True)
class WindowEmbeddings:
    """Speaker embeddings of windows of speech."""

    #: Start and end of each window, in order.
    times: Array
    vectors: Array

    @property
    def weights(self) -> Array:
        """Each window's weight. A short window says much less about its speaker."""
        weights: Array = ((self.times[:, 1] - self.times[:, 0]) / WINDOW_SECONDS) ** 2
        return weights

    def only(self, which: Array | slice) -> "WindowEmbeddings":
        return WindowEmbeddings(self.times[which], self.vectors[which])


@dataclass(frozen=True)
class VoiceSplit:
    """The best split of some windows into two voices."""

    #: Each side's mean vector, of length 1.
    centres: Array
    #: The mean cosine between windows on one side.
    cohesion: float
    #: The mean cosine between the sides, as a share of `cohesion`. Near 1 for one voice.
    likeness: float
    #: The smaller side's share.
    share: float

    def lean(self, vectors: Array) -> Array:
        """Score each vector from -1 at the first centre to 1 at the second, clipped."""
        axis = self.centres[1] - self.centres[0]
        lean: Array = (vectors @ axis / max(axis @ self.centres[1], 1e-9)).clip(-1, 1)
        return lean


def split_voices(windows: WindowEmbeddings) -> VoiceSplit | None:
    """Split the windows into two voices. Return None for too little or too uniform speech.

    Windows that overlap are alike whoever speaks, so only those that share no sound are compared.
    Otherwise any one sentence passes for a speaker.
    """
    if len(windows.times) < 3:
        return None
    sample = windows.only(slice(None, None, -(-len(windows.times) // _MOST_COMPARED)))
    vectors, weights = sample.vectors, sample.weights / sample.weights.sum()
    apart = sample.times[:, :1] >= sample.times[:, 1] - 1e-6
    pairs = (apart | apart.T) * np.outer(weights, weights)
    if not pairs.any():
        return None
    centred = vectors - weights @ vectors
    spread, roots = centred @ centred.T, np.sqrt(weights)
    spread = (spread - np.average(spread, weights=pairs)) * pairs / np.outer(roots, roots)
    axis = (np.linalg.eigh(spread)[1][:, -1] * roots) @ centred
    second = _best_cut(centred @ axis, weights)
    for _ in range(_ROUNDS):
        sides = np.stack([~second, second]).astype(float)
        if not sides.any(axis=1).all():
            return None
        centres = sides * weights @ vectors
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
        second = vectors @ centres[1] > vectors @ centres[0]
    counts, sums = sides @ pairs @ sides.T, sides @ (pairs * (vectors @ vectors.T)) @ sides.T
    if not counts[0, 1] or np.trace(sums) <= 0:
        return None
    pooled = np.trace(sums) / np.trace(counts)
    # A side that is one short stretch has no pairs of its own.
    own = [sums[at, at] / counts[at, at] if counts[at, at] else pooled for at in (0, 1)]
    likeness = sums[0, 1] / counts[0, 1] / max(np.mean(own), 1e-9)
    return VoiceSplit(centres, float(pooled), float(likeness), float((sides @ weights).min()))


def _best_cut(values: Array, weights: Array) -> Array:
    """Return a mask of the values above the cut that leaves least variance. Their mean is 0."""
    order = values.argsort()
    share, total = weights[order].cumsum()[:-1], (weights * values)[order].cumsum()[:-1]
    above: Array = values > values[order[(total**2 / (share * (1 - share))).argmax()]]
    return above


def best_path(leans: Array, costs: Array) -> list[int]:
    """Return the side, 0 or 1, of each unit that fits `leans` best, by the Viterbi algorithm.

    A change of side just before a unit has that unit's cost.
    """
    leads = np.zeros(len(leans))  # of the best path that ends on side 1, over that on side 0
    for at, (lean, cost) in enumerate(zip(leans, costs, strict=True)):
        leads[at] = lean + (min(max(leads[at - 1], -cost), cost) if at else 0)
    sides = [int(lead > 0) for lead in leads]
    for at in range(len(sides) - 2, -1, -1):
        if abs(leads[at]) <= costs[at + 1]:
            sides[at] = sides[at + 1]
    return sides


def embed_speech(
    reader: SoundtrackReader,
    speech: Sequence[Span],
    words: Sequence[TimedWord],
    embedder: SpeakerEmbedder,
    progress: Callable[[float], None],
) -> tuple[WindowEmbeddings, Array]:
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
            reader.read(to_samples(start), to_samples(start) + to_samples(end - start))
            for start, end in times[first : first + _BATCH].tolist()
        ]
        # Short speech is repeated to fill a window. Silence would become part of the voice.
        batch = embedder.embed(np.stack([np.resize(s, to_samples(WINDOW_SECONDS)) for s in sounds]))
        if not first:
            vectors = np.zeros((len(times), batch.shape[1]), np.float32)
        vectors[first : first + len(batch)] = batch
        progress((first + len(batch)) / len(times))
    return WindowEmbeddings(times, vectors), np.array([span in even for span in spans], bool)


def _even_windows(speech: Sequence[Span]) -> Iterator[Span]:
    for start, end in merge_spans(speech, _BRIDGED_SECONDS):
        spare = max(0.0, end - start - WINDOW_SECONDS)
        for first in np.linspace(start, start + spare, math.ceil(spare / _STEP_SECONDS) + 1):
            yield round(float(first), 3), round(min(end, float(first) + WINDOW_SECONDS), 3)


def _phrases(speech: Sequence[Span], words: Sequence[TimedWord]) -> list[Span]:
    """Return the spans of speech, split also where a sentence ends without a pause."""
    phrases: list[Span] = []
    for start, end, cost in _units(speech, words):
        phrases.append((phrases.pop()[0] if cost == _ELSEWHERE else start, end))
    return phrases


def record_levels(pieces: Iterable[Samples], levels: list[Samples]) -> Iterator[Samples]:
    """Yield the pieces unchanged, appending the loudness of each 20 ms to `levels`."""
    size, held = to_samples(_LEVEL_SECONDS), np.zeros(0, np.float32)
    for piece in pieces:
        samples = np.concatenate([held, piece])
        whole, held = np.split(samples, [len(samples) // size * size])
        levels.append(whole.reshape(-1, size).std(axis=1))
        yield piece


def label_speakers(
    windows: WindowEmbeddings, pair: VoiceSplit, speech: Sequence[Span], words: Sequence[TimedWord]
) -> list[SpeakerSegment]:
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
    segments: list[SpeakerSegment] = []
    for (start, end, _), side in zip(units, map(str, sides), strict=True):
        if segments and segments[-1][1:] == (start, side):
            start = segments.pop().start
        segments.append(SpeakerSegment(start, end, side))
    return segments


def _units(
    speech: Sequence[Span], words: Sequence[TimedWord]
) -> Iterator[tuple[float, float, float]]:
    """Yield each unit's start, end, and the cost of a change of speaker at its start."""
    onsets, last = [word.start for word in words], -math.inf
    for start, end in speech:
        spoken = bisect_left(onsets, start)
        ended = not spoken or words[spoken - 1].text.endswith(_SENTENCE_ENDS)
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


def uncertain_turn_ends(
    segments: Sequence[SpeakerSegment],
    windows: WindowEmbeddings,
    pair: VoiceSplit,
    speech: Sequence[Span],
    words: Sequence[TimedWord],
) -> Iterator[Span]:
    """Yield short phrases that end a turn, follow no pause and are not clearly in its voice."""
    ends = {one.end: one.speaker for one, two in pairwise(segments) if one.speaker != two.speaker}
    for (_, before), (start, end) in pairwise(_phrases(speech, words)):
        if before == start and end in ends and end - start < _LONGEST_UNIT:
            own = windows.vectors[np.abs(windows.times - (start, end)).sum(axis=1).argmin()]
            if pair.lean(own) * (1 if ends[end] == "1" else -1) < _CLEAR:
                yield start, end


def extend_to_onsets(segments: Sequence[SpeakerSegment], levels: Array) -> list[SpeakerSegment]:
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
