"""Replies that were made elsewhere, as journal lines."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError
from avdialog.base.reading import read_records
from avdialog.benchmarks.interface import Predictions
from avdialog.benchmarks.multi.labels import emotion
from avdialog.benchmarks.multi.tasks import DIALOGUE, MEMORY, SPOKEN, TASKS
from avdialog.data.dataset import Dataset
from avdialog.data.fields import Fields
from avdialog.data.folder import ALLOW_OUTSIDE, file_in, media_name
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.protocols.dialogue.turns import MAX_TURNS, Turn, dialogue_output
from avdialog.protocols.emotions import NEUTRAL
from avdialog.runs.audio import audio_name
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line, imported_output

_SHAPE = 'write {"id", "task", "reply"} for a choice, and {"id", "task", "turns"} for a dialogue.'
_ROW = ("id", "key", "task", "reply", "reply_audio", "audio", "turns")
_TURN = ("reply", "reply_audio", "user", "user_audio", "emotion")


def read_predictions(path: Path, dataset: Dataset) -> Predictions:
    """JSON Lines, a JSON list, or a folder with `predictions.jsonl`. Sound is relative to it."""
    path = path / "predictions.jsonl" if path.is_dir() else path
    by_id: dict[str | int, list[Item]] = defaultdict(list)
    for item in dataset.items:
        name = item.key.partition("/")[2]
        # A data frame saves the id "007" as the number 7.
        for each in (item.key, name, *([int(name)] if _is_number(name) else ())):
            by_id[each].append(item)
    reader = _Reader(lambda written: _beside(path.parent, written))
    seen: dict[str, int] = {}
    for number, row in enumerate(read_records(path), 1):
        try:
            found = _item(row, by_id, dataset)
            if found is None:
                continue
            if seen.setdefault(found.key, number) != number:
                raise InputError(
                    f"{found.key} has a reply in row {seen[found.key]} already.",
                    "keep one of the two.",
                )
            reader.add(found, row)
        except InputError as error:
            raise error.at(f"{path}, row {number}") from None
    return reader.predictions()


def given(replies: Iterable[tuple[Item, Any]]) -> Predictions:
    """A metric's predictions: a reply, a dialogue's list of turns, or a row as in the file."""
    reader = _Reader(own_file)
    for number, (item, reply) in enumerate(replies):
        field = "turns" if item.task in SPOKEN and isinstance(reply, list) else "reply"
        is_row = isinstance(reply, dict) and (item.task in SPOKEN or reply.keys() & set(_ROW))
        try:
            if not _is_null(reply):
                reader.add(item, reply if is_row else {field: reply})
        except InputError as error:
            raise error.at(f"prediction {number}") from None
    return reader.predictions()


def own_file(written: str) -> MediaFile:
    """A path from the caller's own code, which may lie anywhere."""
    # Path's method raises on a "~name" that is nobody's.
    return MediaFile(written, Path(os.path.expanduser(written)))  # noqa: PTH111


def _item(row: Any, by_id: Mapping[str | int, list[Item]], dataset: Dataset) -> Item | None:
    """None for a row of a task that is not being scored."""
    if not isinstance(row, dict) or all(_is_null(row.get(name)) for name in ("id", "key")):
        raise InputError('it is not an object with an "id".', _SHAPE)
    fields = Fields(row, _ROW)
    field = "id" if _is_null(row.get("key")) else "key"
    name = fields.text(field)
    task = None if _is_null(fields.get("task")) else fields.one_of("task", TASKS)
    if (task or name.partition("/")[0]) in set(TASKS) - dataset.tasks.keys():
        return None
    numeric = not isinstance(row[field], str) and _is_number(name)
    alike = by_id.get(int(name) if numeric else name, ())
    found = [item for item in alike if task in (None, item.task)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f'the id "{name}" fits {found[0].key} and {found[1].key}.',
            'give its "task", and write the id as text.',
        )
    example = next(iter(dataset.tasks[task] if task else dataset.items)).key
    raise InputError(
        f'no item{f" of {task}" if task else ""} has the id "{name[:80]}".',
        f'check --data and its "task". Ids look like "{example.partition("/")[2]}" or "{example}".',
    )


def _beside(folder: Path, written: str) -> MediaFile:
    name = media_name(".", written)
    if Path(name).is_relative_to(folder.absolute()):
        name = Path(name).relative_to(folder.absolute()).as_posix()
    try:
        return file_in(folder, name)
    except MediaError:
        raise InputError(
            f"{written} lies outside the folder of the predictions.",
            f"move it in, or set {ALLOW_OUTSIDE}=1.",
        ) from None


class _Reader:
    def __init__(self, find: Callable[[str], MediaFile]) -> None:
        self._find = find
        self._lines: list[Line] = []
        self._dialogues: list[tuple[Item, list[Turn]]] = []
        self._audio: dict[str, MediaFile] = {}

    def add(self, item: Item, row: Mapping[str, Any]) -> None:
        if item.task not in SPOKEN:
            self._choice(item, row)
        elif (turns := _turns(item, row)) is not None:
            read = [self._turn(item, number, turn) for number, turn in enumerate(turns, 1)]
            self._dialogues.append((item, read))

    def predictions(self) -> Predictions:
        # By task, so that --tasks changes no line.
        spoken = {item.task for item, turns in self._dialogues if any(t.reply_audio for t in turns)}
        lines = list(self._lines)
        for item, turns in self._dialogues:
            output = dialogue_output(turns, "not stated", spoken=item.task in spoken)
            notes = _remarks(item, turns, item.task in spoken)
            lines.append(Line(item.key, output={**output, **({"notes": notes} if notes else {})}))
        return Predictions(lines, self._audio)

    def _choice(self, item: Item, row: Mapping[str, Any]) -> None:
        written = row.get("reply_audio")
        # A row that was copied from items.jsonl names the question's sound.
        if _is_null(written) and media_name(".", str(row.get("audio"))) != item.inputs.get("audio"):
            written = row.get("audio")
        if _is_null(written) and not row.keys() & {"reply", "reply_audio"}:
            raise InputError('it has no "reply" or "reply_audio".', _SHAPE)
        audio, reply = self._recording(item, "reply", written), row.get("reply")
        if _is_null(reply):
            reply = "" if audio else None
        if reply is not None:
            output = imported_output(reply) | ({"audio": audio} if audio else {})
            self._lines.append(Line(item.key, output=output))

    def _turn(self, item: Item, number: int, turn: Any) -> Turn:
        turn = {"reply": turn} if isinstance(turn, str) else turn
        if not isinstance(turn, dict) or not isinstance(turn.get("reply"), str):
            raise InputError(
                f'turn {number} has no "reply" text.',
                'transcribe a spoken reply, and write "" for an empty one.',
            )
        fields = Fields(turn, _TURN, f"turn {number}")
        if fields.get("audio") and not fields.get("reply_audio"):
            raise InputError(f'turn {number} has "audio".', 'say "reply_audio" or "user_audio".')
        script = _script(item)
        line = script[number - 1] if number <= len(script) else {}
        user = fields.text("user", line.get("text", ""))
        # A metric's references have no script, and without one nothing is judged.
        if item.inputs and not (user or line):
            raise InputError(f"turn {number} is not in the script.", 'give its "user" text.')
        intended = line.get("emotion") if user == line.get("text") else None
        return Turn(
            user,
            emotion(fields.text("emotion", intended or NEUTRAL)),
            turn["reply"],
            self._recording(item, f"user-{number}", fields.get("user_audio")),
            self._recording(item, f"reply-{number}", fields.get("reply_audio")),
        )

    def _recording(self, item: Item, step: str, written: Any) -> str | None:
        if _is_null(written) or written == "":
            return None
        if not isinstance(written, str):
            raise InputError("its audio is not a path.", "save the sound, and give its file.")
        try:
            file = self._find(written)
            name = audio_name(Job(item), step, load_sound(file).wav())
        except MediaError as error:
            raise InputError(str(error)) from error
        # Decoded again when it is needed, so that thousands are not held at once.
        self._audio[name] = MediaFile(file.name, lambda: load_sound(file).wav())
        return name


def _turns(item: Item, row: Mapping[str, Any]) -> list[Any] | None:
    """None for a dialogue that is marked as missing."""
    turns, asked = row.get("turns"), item.hidden["probe"]["turn"] if item.task == MEMORY else 1
    if _is_null(turns) and _is_null(row.get("reply")) and row.keys() & {"turns", "reply"}:
        return None
    if _is_null(turns) and item.task == MEMORY and "reply" in row:  # the reply to the question
        last = {name: row[name] for name in ("reply", "reply_audio") if name in row}
        turns = [*[""] * min(asked - 1, MAX_TURNS), last]
    if not isinstance(turns, list) or not 1 <= len(turns) <= MAX_TURNS:
        raise InputError(
            f'its "turns" are not a list of 1 to {MAX_TURNS}.',
            "list the dialogue's replies in order, or give null if it is missing.",
        )
    if len(turns) < asked:
        raise InputError(
            f"it ends at turn {len(turns)}, and the question is at turn {asked}.",
            'give all its turns, or only the answer as "reply", or null if it is missing.',
        )
    return turns


def _script(item: Item) -> Sequence[Mapping[str, Any]]:
    opening = item.inputs.get("opening")
    return item.inputs.get("script") or ([opening] if opening else [])


def _remarks(item: Item, turns: Sequence[Turn], spoken: bool) -> list[str]:
    """What the report counts, since it makes scores differ from those of a run."""
    script = [line["text"] for line in item.inputs.get("script") or ()][:MAX_TURNS]
    own = bool(script) and [turn.user for turn in turns] != script[: len(turns)]
    judged = item.task == DIALOGUE
    remarks = {
        "the user's lines are not the script's": own,
        "it stops before its script does": judged and not own and len(turns) < len(script),
        "a turn has no reply audio, and gets the lowest acoustic rating": (
            judged and spoken and not all(turn.reply_audio for turn in turns)
        ),
    }
    return [text for text, holds in remarks.items() if holds]


def _is_null(value: Any) -> bool:
    return value is None or value != value  # a data frame's blank is NaN


def _is_number(name: str) -> bool:
    return name.isdecimal() and len(name) < 20
