"""From the rows of `items.jsonl` to items."""

import json
from collections.abc import Mapping
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.tables import fold
from avdialog.base.writing import digest
from avdialog.benchmarks.partner.tasks import IQ_TAGS, NEXT_TURN, TASKS
from avdialog.data.fields import Fields, key_and_group, terms
from avdialog.data.folder import media_name
from avdialog.data.items import Item
from avdialog.data.labels import UNDETERMINED, language
from avdialog.scoring.answers import MAX_SPELLINGS, Checks, are_spellings, names, read_checks

SPEECH = ("recorded", "synthetic")

_ROW_FIELDS = (
    *("id", "task", "group_id", "source", "licence", "license", "lang", "topic", "speech"),
    *("video", "cut_s", "history", "role", "persona"),
    *("iq_tags", "evidence", "reference", "reference_audio", "checks"),
    *("twin", "reviewed", "provenance"),
)
_TURN = ("speaker", "start", "end", "text")
_UNTIL = ".until-"
Parts = dict[str, Any]


def to_item(row: Any) -> Item:
    """Convert a row to an item, whose `video` names the excerpt up to the cut, not the source."""
    fields = Fields(row, _ROW_FIELDS)
    task = fields.one_of("task", TASKS, NEXT_TURN)
    identifier = fields.text("id")
    lang = language(fields.text("lang"))
    video, cut = media_name(".", fields.text("video")), fields.seconds("cut_s")
    history = _parse_history(fields, cut)
    inputs = {
        "lang": lang,
        "video": f"{video}{_UNTIL}{cut}s.mp4",
        "cut_s": cut,
        "history": history,
        "role": _parse_role(fields, history),
        "persona": fields.text("persona", ""),
    }
    hidden = _parse_hidden(fields, lang)
    for number, fact in enumerate(hidden["evidence"], 1):
        if fact["time_s"] >= cut:
            raise InputError(
                f"evidence {number} is at {fact['time_s']} s, and the model sees only what comes "
                f"before the cut at {cut} s.",
                'correct its "time_s", or remove it.',
            )
    # A digest, since a withheld copy keeps its groups, and a file's name can hold a label.
    group = fields.text("group_id", hidden["twin"] or f"video-{digest(video)}")
    return Item(f"{task}/{identifier}", task, f"{task}/{group}", inputs, hidden)


def source_video(item: Item) -> str:
    """Return the name of the row's original video, which may run past the cut."""
    return str(item.inputs["video"]).rpartition(_UNTIL)[0]


def from_reference(reference: Mapping[str, Any], position: int) -> Item:
    """Convert a metric's `reference`, which may be any part of a row, to an item with no inputs."""
    fields = Fields(reference, (*_ROW_FIELDS, "key", "group"))
    task = fields.one_of("task", TASKS, NEXT_TURN)
    hidden = _parse_hidden(fields, language(fields.text("lang", UNDETERMINED)))
    group_id = fields.text("group_id", hidden["twin"] or "")
    key, group = key_and_group(fields, task, position, group_id)
    return Item(key, task, group, {}, hidden)


def _parse_history(fields: Fields, cut: float) -> list[Parts]:
    written = fields.get("history")
    if not isinstance(written, list | tuple) or not written:
        raise fields.wrong("history", f"a list of turns, each with {', '.join(_TURN)}")
    turns: list[Parts] = []
    speakers: dict[str, str] = {}
    for number, entry in enumerate(written, 1):
        turn = Fields(entry, _TURN, f"history, turn {number}")
        start, end, name = turn.seconds("start"), turn.seconds("end"), turn.text("speaker")
        if end < start:
            raise InputError(
                f"turn {number} ends at {end} s, before it starts at {start} s.",
                'give "end" as a time in the video, not as a length.',
            )
        if end > cut or start >= cut:
            raise InputError(
                f"turn {number} ({start} to {end} s) is not over before the cut at {cut} s.",
                'move "cut_s" to where the next turn starts, and keep that turn out of "history".',
            )
        if turns and start < turns[-1]["start"]:
            raise InputError(
                f"turn {number} starts at {start} s, before turn {number - 1} at "
                f"{turns[-1]['start']} s.",
                "list the turns in the order in which they start.",
            )
        speaker = speakers.setdefault(name.casefold(), name)
        if len(speakers) > 2:
            raise InputError(
                f'turn {number} has a third speaker, "{name[:80]}".',
                "correct the name, or leave the item out: a conversation is between two.",
            )
        turns.append({"speaker": speaker, "start": start, "end": end, "text": turn.text("text")})
    return turns


def _parse_role(fields: Fields, history: list[Parts]) -> str:
    role = fields.text("role")
    speakers = {turn["speaker"].casefold(): turn["speaker"] for turn in history}
    # With one voice so far, the role may be the person who has only listened.
    if len(speakers) == 2 and role.casefold() not in speakers:
        either = " or ".join(f'"{name[:80]}"' for name in speakers.values())
        raise InputError(
            f'its role "{role[:80]}" is neither speaker.',
            f'make it {either}, and describe the person in "persona".',
        )
    return str(speakers.get(role.casefold(), role))


def _parse_hidden(fields: Fields, lang: str) -> Parts:
    return {
        "lang": lang,
        **terms(fields),
        "topic": fields.text("topic", "") or None,
        "speech": fields.one_of("speech", SPEECH, "recorded"),
        "iq_tags": _parse_tags(fields),
        "evidence": _parse_evidence(fields),
        **_parse_reference(fields),
        "checks": _parse_checks(fields),
        "twin": fields.text("twin", "") or None,
        "reviewed": fields.flag("reviewed", False),
        "provenance": _parse_provenance(fields),
    }


def _parse_tags(fields: Fields) -> list[str]:
    written = {fold(tag): tag for tag in fields.texts("iq_tags")}
    for tag, spelling in written.items():
        if tag not in IQ_TAGS:
            raise unknown("IQ tag", spelling[:80], IQ_TAGS)
    return [tag for tag in IQ_TAGS if tag in written]


def _parse_evidence(fields: Fields) -> list[Parts]:
    written = fields.get("evidence")
    if not isinstance(written, list | tuple | None):
        raise fields.wrong("evidence", "a list of objects with fact and time_s")
    entries = (
        Fields(entry, ("fact", "time_s"), f"evidence {number}")
        for number, entry in enumerate(written or (), 1)
    )
    return [{"fact": entry.text("fact"), "time_s": entry.seconds("time_s")} for entry in entries]


def _parse_reference(fields: Fields) -> Parts:
    written = fields.get("reference")
    plain = isinstance(written, str | None)
    turn = Fields({"text": written} if plain else written, ("text", "audio"), "reference")
    audio = turn.text("audio", "") or fields.text("reference_audio", "")
    return {
        "reference": turn.text("text", "") or None,
        "reference_audio": media_name(".", audio) if audio else None,
    }


def _parse_checks(fields: Fields) -> Parts | None:
    if fields.get("checks") is None:
        return None
    checks = Fields(fields.get("checks"), ("accept", "reject"), "checks")
    found = {name: checks.texts(name) for name in ("accept", "reject")}
    if not any(found.values()) and ("accept" in checks or not fields.get("checks")):
        return None
    if not found["accept"]:
        raise checks.wrong("accept", "a list of the spellings of the right answer")
    for name, values in found.items():
        if not are_spellings(values):
            raise checks.wrong(name, f"a list of up to {MAX_SPELLINGS} words, numbers or phrases")
    wanted = Checks.of(found["accept"], found["reject"])
    for value in found["accept"]:
        if names(value, found["reject"]) and not read_checks(value, wanted).right:
            raise InputError(
                f'the accepted "{value[:80]}" is rejected too, so it could never count.',
                'take that value out of "reject".',
            )
    return found


def _parse_provenance(fields: Fields) -> Parts | None:
    written = fields.get("provenance")
    if written is None:
        return None
    try:
        return dict(json.loads(json.dumps({**written}, allow_nan=False)))
    except (TypeError, ValueError):
        raise fields.wrong("provenance", "a JSON object that says who made the labels") from None
