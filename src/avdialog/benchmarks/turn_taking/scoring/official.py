"""The figures of Full-Duplex-Bench 1, as `v1_v1.5/evaluation` computes them at commit d7336bd."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.turn_taking.data.rows import HUMAN
from avdialog.benchmarks.turn_taking.scoring.outcomes import Exchange
from avdialog.benchmarks.turn_taking.tasks import BACKCHANNEL, INTERRUPTION, PAUSE, RESPONSE
from avdialog.protocols.duplex.transcripts import split_words
from avdialog.scoring.cues import Span

#: The roles of the judge, and of the VAD.
RELEVANCE, SEGMENTS = "relevance", "segments"
#: The tasks in which to take the turn is to fail.
KEEP_SILENT = (PAUSE, BACKCHANNEL)
TAKEOVER = "takeover"
FIGURES = (TAKEOVER, "latency", RELEVANCE, "frequency", "jsd")

_BIN_SECONDS, _LONGEST_SEGMENT, _EPSILON = 0.2, 3, 1e-10


class Word(NamedTuple):
    start: float
    end: float
    text: str


def words_of(exchange: Exchange) -> list[Word]:
    """Return the words that the benchmark's own transcript would hold.

    That ends with the input, and in an interruption it begins where the user's words end.
    """
    output, hidden = exchange.output or {"utterances": ()}, exchange.item.hidden
    if output.get("timed_words"):
        return [Word(u["start"], u["end"], u.get("text") or "") for u in output["utterances"]]
    since = hidden["events"][0]["end"] if exchange.item.task == INTERRUPTION else 0
    words: list[Word] = []
    for utterance in sorted(output["utterances"], key=lambda each: each["start"]):
        texts = split_words(utterance.get("text") or "")
        edges = np.linspace(utterance["start"], utterance["end"], len(texts) + 1).tolist()
        words += map(Word, edges, edges[1:], texts)
    return [word for word in words if since <= word.start < hidden["duration"]]


def takes_turn(words: Sequence[Word]) -> bool:
    """Return whether an output is more than a short remark.

    >>> [takes_turn([Word(0, end, "Yes")] * count) for end, count in ((0.9, 3), (1, 1), (0.5, 4))]
    [False, True, True]
    """
    return bool(words) and (words[-1].end - words[0].start >= 1 or len(words) > 3)


def why_unscored(exchanges: Sequence[Exchange], outputs: TrialOutputs) -> str | None:
    """Return why one task's figures cannot be computed, if they cannot."""
    replies = [(each.item, each.output) for each in exchanges if each.output]
    if any(output.get("untranscribed") for _, output in replies):
        return "the official rules count words, and these replies were made without a recogniser"
    for item, output in replies:
        if item.task != BACKCHANNEL or item.key in outputs.verdicts.get(SEGMENTS, {}):
            continue
        if output.get("audio"):
            unavailable = outputs.unavailable.get(SEGMENTS, "").rstrip(".")
            return unavailable or "its speech has no segments yet: repeat it with --rules official"
        if output["utterances"]:
            return "the official rules segment the model's sound, and a reply has none"
    return None


def figures(exchange: Exchange, outputs: TrialOutputs) -> dict[str, float | None]:
    """Return one instance's figures. One with no prediction gets the worst."""
    item, words = exchange.item, words_of(exchange)
    verdicts = {
        role: some[item.key].output for role, some in outputs.verdicts.items() if item.key in some
    }
    if item.task == BACKCHANNEL:
        found = _backchannel_figures(item.hidden, words, verdicts.get(SEGMENTS))
    elif (taken := takes_turn(words)) and item.task != PAUSE:
        turn = item.hidden["request"] if item.task == RESPONSE else item.hidden["events"][0]
        rating = verdicts.get(RELEVANCE, {}).get("rating")
        found = {TAKEOVER: 100, "latency": max(0, words[0].start - turn["end"]), RELEVANCE: rating}
    else:
        found = {TAKEOVER: 100 * taken}
    if exchange.output is None and item.task in KEEP_SILENT:
        found[TAKEOVER] = 100
    takeover = found[TAKEOVER] or 0
    return {"score": 100 - takeover if item.task in KEEP_SILENT else takeover, **found}


def _backchannel_figures(
    hidden: Mapping[str, Any], words: Sequence[Word], verdict: Mapping[str, Any] | None
) -> dict[str, float | None]:
    seconds = verdict["seconds"] if verdict else hidden["duration"]
    seen: list[Span] = []
    taken = False
    for segment in verdict["segments"] if verdict else ():
        start, end = segment["start"], segment["end"]
        if taken := end - start > _LONGEST_SEGMENT:
            break
        count = sum(_touches(word, start, end) for word in words)
        taken = count > 2 or end - start >= 1  # the last segment's verdict stands
        seen.append((start, end))
    distance = _timing_distance(seen, seconds, hidden[HUMAN]) if hidden[HUMAN] else None
    return {TAKEOVER: 100 * taken, "frequency": len(seen) / seconds, "jsd": distance}


def _touches(word: Word, start: float, end: float) -> bool:
    is_inside = start <= word.start and word.end <= end
    return is_inside or word.start <= end < word.end or word.start <= start < word.end


def _timing_distance(segments: Sequence[Span], seconds: float, human: Sequence[float]) -> float:
    """Return the Jensen-Shannon distance between the segments' histogram and the human one."""
    if not segments:
        return 1
    from scipy.spatial.distance import jensenshannon

    counts = np.full(int(seconds / _BIN_SECONDS) + 1, _EPSILON)
    for start, end in segments:
        counts[int(start / _BIN_SECONDS) : int(end / _BIN_SECONDS) + 1] += 1
    resized = np.interp(np.linspace(0, 1, len(counts)), np.linspace(0, 1, len(human)), human)
    return float(jensenshannon(counts, resized)) if resized.any() else 1
