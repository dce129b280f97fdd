"""Combining speaker segments and timed words into conversations of alternating turns."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from avdialog.mining.soundtrack import seconds_in
from avdialog.models.asr.whisper import TimedWord, join_words
from avdialog.models.audio.vad import Span

# Less than this without a word is a laugh or a murmur, which takes no turn.
_UNWRITTEN_SECONDS = 1.5
_MAX_TIMES_LISTED = 5


class SpeakerSegment(NamedTuple):
    """A span of speech by one speaker."""

    start: float
    end: float
    speaker: str


class Doubt(NamedTuple):
    """A warning about the diarization or transcript, shown to the reviewer."""

    text: str
    #: Where it applies. None for the whole video.
    span: Span | None = None


@dataclass
class _Turn:
    start: float
    end: float
    speaker: str
    spoken: float = 0.0
    words: list[str] = field(default_factory=list)


def build_conversations(
    segments: Sequence[SpeakerSegment],
    words: Sequence[TimedWord],
    lost: Sequence[Span],
    doubts: Sequence[Doubt],
    max_silence: float,
) -> list[dict[str, Any]]:
    """Group the words into turns, and the turns into conversations.

    `segments` must be sorted and disjoint. No conversation reaches into a `lost` span.
    """
    parts: list[list[_Turn]] = []
    last = None
    for segment, assigned in zip(segments, _assign_words(segments, words), strict=True):
        for start, end in _outside(segment, lost):
            if last is None or start - last > max_silence or seconds_in(lost, last, start):
                parts.append([])
            last = end
            texts = [word.text for word in assigned if _belongs(word, (start, end), segment)]
            _append_turn(parts[-1], _Turn(start, end, segment.speaker, end - start, texts))
    return [
        _conversation_record(part, doubts) for part in parts if any(turn.words for turn in part)
    ]


def _assign_words(
    segments: Sequence[SpeakerSegment], words: Sequence[TimedWord]
) -> list[list[TimedWord]]:
    """Assign each word to the segment that is nearest to its middle."""
    assigned: list[list[TimedWord]] = [[] for _ in segments]
    if not segments:
        return assigned
    for word in words:
        middle = (word.start + word.end) / 2
        after = bisect_right(segments, middle, key=lambda segment: segment.start)
        near = range(max(0, after - 1), min(after + 1, len(segments)))
        distance, at = min(
            (max(segments[n].start - middle, middle - segments[n].end), n) for n in near
        )
        if distance <= _UNWRITTEN_SECONDS / 2:
            assigned[at].append(word)
    return assigned


def _outside(segment: SpeakerSegment, lost: Sequence[Span]) -> list[Span]:
    kept, start = [], segment.start
    for first, last in lost:
        if first < segment.end and last > start:
            kept.append((start, first))
            start = last
    return [(start, end) for start, end in (*kept, (start, segment.end)) if start < end]


def _belongs(word: TimedWord, span: Span, segment: SpeakerSegment) -> bool:
    middle = min(max((word.start + word.end) / 2, segment.start), segment.end)
    return span[0] <= middle <= span[1]


def _append_turn(turns: list[_Turn], turn: _Turn) -> None:
    if turns and turns[-1].speaker == turn.speaker:
        turns[-1].end = turn.end
        turns[-1].spoken += turn.spoken
        turns[-1].words += turn.words
    else:
        turns.append(turn)


def _conversation_record(part: list[_Turn], doubts: Sequence[Doubt]) -> dict[str, Any]:
    turns: list[_Turn] = []
    doubts = list(doubts)
    for turn in part:
        if turn.words:
            _append_turn(turns, turn)
        elif turn.spoken >= _UNWRITTEN_SECONDS:
            doubts.append(Doubt("A turn is missing from the transcript", (turn.start, turn.end)))
    places: dict[str, list[float]] = {}
    for text, span in doubts:
        if span is None:
            places[text] = []
        elif span[0] < turns[-1].end and span[1] > turns[0].start:
            places.setdefault(text, []).append(span[0])
    return {
        "turns": [
            {
                "speaker": turn.speaker,
                "start": round(turn.start, 3),
                "end": round(turn.end, 3),
                "text": join_words(turn.words),
            }
            for turn in turns
        ],
        "doubts": [f"{text}{_format_times(times)}." for text, times in places.items()],
    }


def _format_times(times: Sequence[float]) -> str:
    if not times:
        return ""
    first, rest = times[:_MAX_TIMES_LISTED], times[_MAX_TIMES_LISTED:]
    listed = ", ".join(f"{int(time // 60)}:{int(time % 60):02}" for time in first)
    more = f" and {len(rest)} more places" if rest else ""
    return f" (at {listed}{more} of the source video)"
