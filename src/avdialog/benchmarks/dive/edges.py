"""Where the speech in a recording begins and ends: a VAD says what is speech, its level when."""

import numpy as np

from avdialog.media.sound import Samples
from avdialog.models.vad import RATE, Vad
from avdialog.scoring.timing import Utterance, merged, milliseconds

#: Shorter sounds are not speech, and shorter silences are not pauses.
BLIP_MS = 100
_FRAME_MS = 10
_FRAME = RATE * _FRAME_MS // 1000
# The audibility threshold, as a fraction of the level of loud frames: 34 dB below them.
_AUDIBLE = 0.02
# How late a VAD may be with a soft sound.
_REACH_MS = 300


def speech_in(samples: Samples, vad: Vad) -> list[Utterance]:
    """Return the spans of speech in mono samples at `RATE`.

    A VAD's edges are off by several frames. Where the background is inaudible, as in a model's
    own output, the level places them better. Elsewhere they stay as they are.
    """
    if not samples.any():
        return []
    levels = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME).std(axis=1)
    spans = [Utterance(milliseconds(a), milliseconds(b)) for a, b in vad.spans([samples])]
    between = np.ones(len(levels), bool)
    for span in spans:
        between[_frame_slice(span.start, span.end)] = False
    # Twice the level of its quieter frames, since some of the others may be speech.
    background = 2 * float(np.quantile(levels[between], 0.25)) if between.any() else 0.0

    # Silero misses whole words in fast counting, but detects them when they are given alone.
    if (threshold := _AUDIBLE * float(levels.max())) > background:
        for run in _loud_spans(levels, threshold, 0):
            if run.end - run.start >= BLIP_MS and between[_frame_slice(run.start, run.end)].all():
                alone = samples[run.start * RATE // 1000 : run.end * RATE // 1000]
                spans += [run] if vad.spans([np.pad(alone, RATE // 4)]) else []

    found: list[Utterance] = []
    for span in spans:
        threshold = _AUDIBLE * float(np.quantile(levels[_frame_slice(span.start, span.end)], 0.95))
        around = _frame_slice(span.start - _REACH_MS, span.end + _REACH_MS)
        runs = (
            _loud_spans(levels[around], threshold, around.start)
            if threshold > background
            else [span]
        )
        found += [run for run in runs if run.start < span.end and run.end > span.start]
    return [run for run in merged(found, BLIP_MS) if run.end - run.start >= BLIP_MS]


def _frame_slice(start: int, end: int) -> slice:
    return slice(max(0, start // _FRAME_MS), -(-end // _FRAME_MS))


def _loud_spans(levels: Samples, threshold: float, first: int) -> list[Utterance]:
    """Return the spans louder than `threshold`, in levels that begin at frame `first`."""
    changes = np.flatnonzero(np.diff(levels > threshold, prepend=False, append=False))
    edges = ((first + changes) * _FRAME_MS).reshape(-1, 2).tolist()
    return merged((Utterance(start, end) for start, end in edges), BLIP_MS)
