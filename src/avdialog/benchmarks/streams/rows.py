"""The fields that every stream's row has: its media, its times and its cued events."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from avdialog.base.errors import InputError
from avdialog.data.dataset import DataProblem, MediaInfo, media_name
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields
from avdialog.scoring.cues import (
    CUED_EVENTS,
    EVENT_STARTS,
    MAX_EVENTS,
    MIN_DELAY,
    CuedEvent,
    Timeline,
)
from avdialog.scoring.timing import milliseconds

#: The limit on an instance's duration, and on any time in its row.
MAX_SECONDS = 86_400
#: The limit on the utterances in a transcript or a prediction.
MAX_ENTRIES = 50_000
#: Seconds by which a file's length may differ from `duration`, as frames and codecs make it.
SLACK = 0.5

_ENTRY = ("start", "end", "text")
Parts = dict[str, Any]


def read_inputs(fields: RowFields, hidden: Mapping[str, Any], media: Sequence[str]) -> Parts:
    """Parse what the duplex protocol plays, given the row's `lang` and events in `hidden`."""
    duration = read_seconds(fields, "duration")
    if not milliseconds(duration):
        raise fields.wrong("duration", "the length of the instance in seconds, above 0")
    paths = {name: fields.text(name, "") for name in media}
    transcript = None if fields.get("transcript") is None else read_utterances(fields, "transcript")
    return {
        "lang": hidden["lang"],
        "duration": duration,
        "instruction": fields.text("instruction", ""),
        **{name: media_name(".", path) if path else None for name, path in paths.items()},
        "transcript": transcript and sorted(transcript, key=lambda line: line["start"]),
        **read_cued_events(fields, duration),
    }


def read_cued_events(fields: RowFields, duration: float = MAX_SECONDS) -> Parts:
    """Parse a row's cued events, as a field to add. A row that has none keeps its fingerprint."""
    if not fields.get(CUED_EVENTS):
        return {}
    events: list[CuedEvent] = []
    for number, written in enumerate(
        read_list(fields, CUED_EVENTS, CuedEvent._fields, MAX_EVENTS), 1
    ):
        entry = RowFields(written, CuedEvent._fields, f"cued event {number}")
        event = CuedEvent(*(round(read_seconds(entry, name), 3) for name in CuedEvent._fields))
        if event.after < MIN_DELAY:
            raise entry.wrong("after", f"{MIN_DELAY:g} s or more")
        if events and event.listen_from < events[-1].start:
            raise entry.wrong(
                "listen_from", f"{events[-1].start:g} s or more, after the last event"
            )
        earliest = round(event.listen_from + event.after, 3)
        if not earliest <= event.start < duration:
            raise entry.wrong(
                "start",
                f"the event's time in the media: from {earliest:g} s, and before the media's end",
            )
        events.append(event)
    return {CUED_EVENTS: [event._asdict() for event in events]}


def refuse_skippable(hidden: Mapping[str, Any], name: str, start: float) -> None:
    """Raise if something that is scored starts in the wait before a cued event."""
    for event in Timeline.of(hidden).events:
        if event.due(event.listen_from) <= start < event.start:
            raise InputError(
                f"{name} starts at {start:g} s, in the wait that is skipped when the cued event at "
                f"{event.start:g} s comes early.",
                f"start it before {event.due(event.listen_from):g} s, or with the event.",
            )


def read_event_starts(fields: RowFields, item: Item) -> Parts:
    """Parse when a saved prediction's cued events were played, as a field to add to it."""
    if not (times := read_times(fields, EVENT_STARTS, MAX_EVENTS)):
        return {}
    try:
        Timeline.of(item.hidden or item.inputs, {EVENT_STARTS: times})
    except ValueError as error:
        raise InputError(
            f'"{EVENT_STARTS}" is wrong: {error}.',
            "give the second at which each cued event began.",
        ) from None
    return {EVENT_STARTS: times}


def read_times(fields: RowFields, name: str, most: int) -> list[float]:
    """Parse an optional field that lists times in seconds."""
    written = fields.get(name) or ()
    if not isinstance(written, list | tuple) or len(written) > most:
        raise fields.wrong(name, f"a list of up to {most:,} times in seconds")
    return [read_seconds(RowFields({name: each}, (name,)), name) for each in written]


def read_utterances(fields: RowFields, name: str, latest: int = MAX_SECONDS) -> list[Parts]:
    """Parse a field that lists timed speech. An entry may have no length and no text."""
    utterances = []
    for number, written in enumerate(read_list(fields, name, _ENTRY, MAX_ENTRIES), 1):
        place = f"{name}, entry {number}"
        entry = RowFields(written, _ENTRY, place)
        start, end = read_seconds(entry, "start", latest), read_seconds(entry, "end", latest)
        if end < start:
            raise InputError(
                f'"{place}" ends at {end} s, before it starts at {start} s.',
                'give "end" as a time on the input\'s clock, not as a length.',
            )
        utterances.append({"start": start, "end": end, "text": entry.text("text", "")})
    return utterances


def read_seconds(fields: RowFields, name: str, latest: int = MAX_SECONDS) -> float:
    """Parse a field as a time in seconds, no later than `latest`."""
    if (value := fields.seconds(name)) > latest:
        raise fields.wrong(name, f"a number of seconds within the limit of {latest:,}")
    return value


def read_list(fields: RowFields, name: str, parts: Sequence[str], most: int) -> Sequence[Any]:
    """Return a field that lists up to `most` objects, each with these `parts`."""
    written = fields.get(name)
    if not isinstance(written, list | tuple):
        raise fields.wrong(name, f"a list of objects with {', '.join(parts)}, or [] for none")
    if len(written) > most:
        raise InputError(
            f'"{name}" has {len(written):,} entries, past the limit of {most:,}.',
            "split the instance.",
        )
    return written


def length_findings(item: Item, media: Mapping[str, MediaInfo]) -> Iterator[DataProblem]:
    """Yield the ways in which an instance's media or transcript disagree with its duration."""
    duration = float(item.inputs["duration"])
    for kind in ("audio", "video"):
        facts = media.get(item.inputs.get(kind) or "")
        if facts and facts.duration and abs(facts.duration - duration) > SLACK:
            cause = f'its {kind} lasts {facts.duration:.2f} s, and its "duration" is {duration} s.'
            yield DataProblem(item, cause, 'correct "duration", or the file.')
    if late := [s for s in item.inputs["transcript"] or () if s["end"] > duration + SLACK]:
        cause = f"its transcript goes on to {late[-1]['end']} s, past its {duration} s."
        yield DataProblem(item, cause, "give times in seconds from its start.")
