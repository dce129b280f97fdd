"""What a model does at each of the user's turns and sounds, by the rules of tau-voice.

Speech is a list of spans in whole milliseconds, which are half-open, in order and apart.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal, Protocol

#: To stop within this time of an interruption's start is to yield.
YIELD_MS = 2000
#: A model talks through a sound if it goes on this long, and ignores it if it is silent this long.
TALK_ON_MS, KEEP_SILENT_MS = 1000, 2000

#: What a model was doing when an event that waited for its speech began.
Floor = Literal["talking", "finished", "never spoke"]


class Interval(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


def first_start(speech: Sequence[Interval], since: int) -> int | None:
    """Return the first start at or after `since`."""
    at = bisect_left(speech, since, key=lambda span: span.start)
    return speech[at].start if at < len(speech) else None


def starts_within(speech: Sequence[Interval], since: int, until: int) -> bool:
    start = first_start(speech, since)
    return start is not None and start < until


def yield_latency(speech: Sequence[Interval], time: int) -> int | None:
    """Return how long the speech goes on past `time`, or None if there is none then."""
    at = bisect_right(speech, time, key=lambda span: span.start)
    return speech[at - 1].end - time if at and time < speech[at - 1].end else None


def speaks_within(speech: Sequence[Interval], since: int, until: int) -> bool:
    return yield_latency(speech, since) is not None or starts_within(speech, since, until)


def response_latency(speech: Sequence[Interval], turn_end: int) -> int | None:
    """Return the wait for the speech that follows a turn, or None if it does not follow."""
    start = first_start(speech, turn_end)
    is_early = start != turn_end and yield_latency(speech, turn_end) is not None
    return None if start is None or is_early else start - turn_end


def yields(speech: Sequence[Interval], time: int) -> bool:
    """Return whether speech that is interrupted at `time` stops soon enough."""
    latency = yield_latency(speech, time)
    return latency is not None and latency < YIELD_MS


def ignores(speech: Sequence[Interval], sound: Interval, talks_until: int) -> bool:
    """Return whether a sound that is no turn leaves the model talking, or leaves it silent."""
    if (latency := yield_latency(speech, sound.start)) is not None:
        return sound.start + latency >= talks_until
    return not starts_within(speech, sound.start, sound.end + KEEP_SILENT_MS + 1)


def talk_overs(speech: Sequence[Interval], user: Sequence[Interval]) -> int:
    """Count the times that the model starts while the user is speaking."""
    return sum(yield_latency(user, span.start) is not None for span in speech)


def floor_at(speech: Sequence[Interval], asked: int, event: int) -> Floor:
    """Return what had become of the answer to a request that ended at `asked`."""
    if yield_latency(speech, event) is not None:
        return "talking"
    return "finished" if speaks_within(speech, asked, event) else "never spoke"
