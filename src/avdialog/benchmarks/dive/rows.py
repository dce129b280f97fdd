"""From the rows of `items.jsonl` to items."""

from collections.abc import Mapping, Sequence
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.data.fields import Fields, key_and_group, terms
from avdialog.data.folder import media_name
from avdialog.data.items import Item
from avdialog.data.labels import UNDETERMINED, language
from avdialog.scoring.answers import MAX_SPELLINGS, are_spellings
from avdialog.scoring.timing import milliseconds

#: The limit on an instance's duration, and on any time in its row.
MAX_SECONDS = 86_400
MAX_SLOTS = 1_000
#: The limit on the utterances in a transcript or a prediction.
MAX_ENTRIES = 50_000

_ROW_FIELDS = (
    *("id", "task", "scenario", "condition", "source", "licence", "license", "lang"),
    *("duration", "instruction", "audio", "video", "transcript", "slots"),
)
_SLOT = ("start", "end", "expect", "reference", "cue", "context", "checks")
_ENTRY = ("start", "end", "text")
Parts = dict[str, Any]


def to_item(row: Any) -> Item:
    """Convert a row of `items.jsonl` to an item."""
    fields = Fields(row, _ROW_FIELDS)
    task, identifier = fields.one_of("task", TASKS), fields.text("id")
    duration = seconds(fields, "duration")
    if not milliseconds(duration):
        raise fields.wrong("duration", "the length of the instance in seconds, above 0")
    hidden = _parse_hidden(fields)
    media = {name: fields.text(name, "") for name in ("audio", "video")}
    transcript = None if fields.get("transcript") is None else entries(fields, "transcript")
    inputs = {
        "lang": hidden["lang"],
        "duration": duration,
        "instruction": fields.text("instruction", ""),
        **{name: media_name(".", path) if path else None for name, path in media.items()},
        "transcript": transcript and sorted(transcript, key=lambda line: line["start"]),
    }
    group = fields.text("scenario", identifier)
    return Item(f"{task}/{identifier}", task, f"{task}/{group}", inputs, hidden)


def from_reference(reference: Mapping[str, Any], position: int) -> Item:
    """Convert a metric's `reference`, which needs `task` and `slots`, to an item with no inputs."""
    fields = Fields(reference, (*_ROW_FIELDS, "key", "group"))
    task = fields.one_of("task", TASKS)
    key, group = key_and_group(fields, task, position, fields.text("scenario", ""))
    return Item(key, task, group, {}, _parse_hidden(fields))


def entries(fields: Fields, name: str, latest: int = MAX_SECONDS) -> list[Parts]:
    """Parse a field that lists timed speech. An entry may have no length and no text."""
    found = []
    for number, written in enumerate(_list_field(fields, name, _ENTRY, MAX_ENTRIES), 1):
        place = f"{name}, entry {number}"
        entry = Fields(written, _ENTRY, place)
        start, end = seconds(entry, "start", latest), seconds(entry, "end", latest)
        if end < start:
            raise InputError(
                f'"{place}" ends at {end} s, before it starts at {start} s.',
                'give "end" as a time on the input\'s clock, not as a length.',
            )
        found.append({"start": start, "end": end, "text": entry.text("text", "")})
    return found


def seconds(fields: Fields, name: str, latest: int = MAX_SECONDS) -> float:
    """Parse a field as a time in seconds, no later than `latest`."""
    if (value := fields.seconds(name)) > latest:
        raise fields.wrong(name, f"a number of seconds within the limit of {latest:,}")
    return value


def _list_field(fields: Fields, name: str, parts: Sequence[str], most: int) -> Sequence[Any]:
    written = fields.get(name)
    if not isinstance(written, list | tuple):
        raise fields.wrong(name, f"a list of objects with {', '.join(parts)}, or [] for none")
    if len(written) > most:
        raise InputError(
            f'"{name}" has {len(written):,} entries, past the limit of {most:,}.',
            "split the instance.",
        )
    return written


def _parse_hidden(fields: Fields) -> Parts:
    return {
        "lang": language(fields.text("lang", UNDETERMINED)),
        "slots": _parse_slots(fields),
        "condition": fields.text("condition", "") or None,
        **terms(fields),
    }


def _parse_slots(fields: Fields) -> list[Parts]:
    slots = []
    starts: dict[int, int] = {}
    for number, written in enumerate(_list_field(fields, "slots", _SLOT[:4], MAX_SLOTS), 1):
        slot = Fields(written, _SLOT, f"slot {number}")
        start, end = seconds(slot, "start"), seconds(slot, "end")
        if milliseconds(end) <= milliseconds(start):
            raise InputError(
                f"slot {number} starts at {start} s and ends at {end} s, so it holds no time.",
                'give "end" as a time at least a millisecond after "start", not as a length.',
            )
        if (first := starts.setdefault(milliseconds(start), number)) != number:
            raise InputError(
                f"slots {first} and {number} both start at {start:.3f} s, so speech there would "
                "belong to either.",
                "join them, or move one: slots may overlap, but not share a start.",
            )
        slots.append(
            {
                "start": start,
                "end": end,
                "expect": slot.one_of("expect", ("speak", "silent")),
                "reference": slot.text("reference", ""),
                "cue": None if slot.get("cue") is None else seconds(slot, "cue"),
                "context": slot.text("context", "") or None,
                "checks": _parse_checks(slot.get("checks"), f"slot {number}, checks"),
            }
        )
    return slots


def _parse_checks(written: Any, place: str) -> Parts | None:
    if written is None:
        return None
    checks = Fields(written, ("accept", "reject"), place)
    things = checks.get("accept")
    # A flat list could mean all of these or any of them.
    if not _is_list(things) or not things or not all(map(_is_list, things)):
        shape = 'a list of spellings for each thing to be named, as in [["3", "three"], ["left"]]'
        raise checks.wrong("accept", shape)
    accept = [Fields({"accept": thing}, ("accept",), place).texts("accept") for thing in things]
    reject = checks.texts("reject")
    for name, values in (("reject", reject), *(("accept", thing) for thing in accept)):
        if not are_spellings(values) or (name == "accept" and not values):
            raise checks.wrong(name, f"up to {MAX_SPELLINGS} words, numbers or phrases a list")
    return {"accept": accept, "reject": reject}


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) <= MAX_SPELLINGS
