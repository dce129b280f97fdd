"""Cued events, which follow the model's speech, and the timeline that playing them gives.

An instance's media holds each event at its latest time. Once the model speaks, the event is due a
stated time later, and the wait that is left before it is skipped. Times are seconds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

#: The field of an item that lists its events, and that of a reply with the times they began.
CUED_EVENTS, EVENT_STARTS = "cued_events", "event_starts"
#: Speech takes a moment to be told from a click, so no event can follow it sooner.
MIN_DELAY = 0.5
MAX_EVENTS = 100

Span = tuple[float, float]


class CuedEvent(NamedTuple):
    """An event that starts `after` seconds into the first speech that goes past `listen_from`."""

    listen_from: float
    after: float
    #: Where it is in the media, and so when it plays if the model has not spoken in time.
    start: float

    def due(self, onset: float | None) -> float:
        """Return when it plays, if the model's speech becomes audible at `onset`."""
        if onset is None:
            return self.start
        return round(min(max(onset, self.listen_from) + self.after, self.start), 3)


@dataclass(frozen=True)
class Timeline:
    """The map between an instance's media and the stream's clock.

    >>> timeline = Timeline([CuedEvent(listen_from=2, after=1, start=10)], [4])
    >>> [timeline.played(time) for time in (3, 6, 10, 11)], timeline.media_spans(3, 5)
    ([3, 4, 4, 5], [(3, 4), (10, 11)])
    """

    events: Sequence[CuedEvent] = ()
    #: When each of the first events began. The rest are where the media has them.
    starts: Sequence[float] = ()

    @classmethod
    def of(cls, fields: Mapping[str, Any], output: Mapping[str, Any] | None = None) -> "Timeline":
        """Return an item's timeline as a reply's `output` says that it was played.

        `fields` are the item's inputs or hidden part. Raise `ValueError` for impossible times.
        """
        timeline = cls([CuedEvent(**event) for event in fields.get(CUED_EVENTS, ())])
        starts = (output or {}).get(EVENT_STARTS) or ()
        if starts and len(starts) != len(timeline.events):
            raise ValueError(f"it has {len(starts)} times for {len(timeline.events)} cued events")
        for start in (round(start, 3) for start in starts):
            event = timeline.next_event()
            assert event is not None
            if not (first := event.due(event.listen_from)) <= start <= event.start:
                raise ValueError(f"{start:g} s is not from {first:g} to {event.start:g} s")
            timeline = timeline.with_start(start)
        return timeline

    def next_event(self) -> CuedEvent | None:
        """Return the first event that has no start yet, on the stream's clock."""
        if len(self.starts) == len(self.events):
            return None
        listen_from, after, start = self.events[len(self.starts)]
        return CuedEvent(round(self.played(listen_from), 3), after, round(self.played(start), 3))

    def with_start(self, start: float) -> "Timeline":
        return replace(self, starts=[*self.starts, start])

    def following(self, speech: Iterable[Span]) -> "Timeline":
        """Return the timeline that is played to a model whose speech is known beforehand."""
        timeline, spans = self, sorted(speech)
        while event := timeline.next_event():
            onset = next((start for start, end in spans if end > event.listen_from), None)
            timeline = timeline.with_start(event.due(onset))
        return timeline

    def played(self, time: float) -> float:
        """Return when a moment of the media is played. A skipped one goes to its event's start."""
        shift: float = 0
        for event, start in zip(self.events, self.starts, strict=False):
            if time < event.start:
                return min(round(time - shift, 6), start)
            shift = event.start - start
        return round(time - shift, 6)

    def is_skipped(self, time: float) -> bool:
        return any(first <= time < stop for first, stop in self.skips())

    def skips(self) -> Iterator[Span]:
        """Yield the stretch of the media that was skipped before each event."""
        shift: float = 0
        for event, start in zip(self.events, self.starts, strict=False):
            yield round(start + shift, 6), event.start
            shift = event.start - start

    def media_spans(self, start: float, end: float) -> list[Span]:
        """Return the stretches of the media that are played between two times."""
        spans = []
        shift: float = 0
        for event, at in zip(self.events, self.starts, strict=False):
            if at >= end:
                break
            if at > start:
                spans.append((round(start + shift, 6), round(at + shift, 6)))
            start, shift = max(start, at), event.start - at
        return [*spans, (round(start + shift, 6), round(end + shift, 6))]
