"""Reading rows of replies that were made elsewhere, and the recordings that they name."""

import os
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import find_json_file
from avdialog.base.readers import records_by_line
from avdialog.data.dataset import Dataset, media_name, resolve_input_file
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields, normalise_fields
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.protocols.dialogue.emotions import NEUTRAL
from avdialog.protocols.dialogue.turns import DialogueTurn, script_lines
from avdialog.runs.folder import audio_name
from avdialog.runs.journal import Job, JournalRecord, imported_output
from avdialog.scoring.json_parser import MAX_REPLY_CHARS

#: Stores the reply in a row, given with its item.
AddRow = Callable[[Item, Mapping[str, Any]], None]

#: The `transcribed` of a turn in speech alone, until a recogniser has written its text.
UNHEARD = "nobody yet"
STOPS_EARLY = "it stops before its script does"
_TURN = ("reply", "reply_audio", "user", "user_audio", "emotion")
CLIP_FORMS = 'give a path, a value of an Audio column, or {"array": ..., "sampling_rate": ...}.'


class Given(NamedTuple):
    """One of a metric's predictions, as a row of a predictions file. None is a missing one."""

    row: Mapping[str, Any] | None
    #: Its position and key, for errors.
    place: str


@dataclass(frozen=True)
class Predictions:
    """Replies that were made elsewhere, as journal records."""

    records: Sequence[JournalRecord]
    #: The WAV files that the records name.
    audio: Mapping[str, MediaFile] = field(default_factory=dict)
    #: What took part in making the records, such as a recogniser. The signature names each.
    conditions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RowShape:
    """The format of a benchmark's prediction rows.

    Each names its item by `key`, or by `id` and perhaps `task`.
    """

    tasks: Sequence[str]
    fields: Collection[str]
    #: How to write a row, for an error message.
    fix: str
    #: Whether errors name a row's line in the file, where rows are lines.
    by_line: bool = False


@dataclass(frozen=True)
class _TaskSelection(Dataset):
    """Some of a dataset's tasks. The others are read only if a reply names an unknown id."""

    read_skipped_keys: Callable[[], Collection[str]] = tuple


def part_of(whole: Callable[[], Dataset], chosen: Dataset) -> Dataset:
    """Return `chosen`, marked so that replies to the other tasks of `whole` are skipped."""

    def read_skipped_keys() -> list[str]:
        return [item.key for item in whole().items if item.task not in chosen.tasks]

    fields: dict[str, Any] = vars(chosen) | {"read_skipped_keys": read_skipped_keys}
    return _TaskSelection(**fields)


def predictions_file(path: Path) -> Path:
    """Return the file `path`, or the `predictions.jsonl` in that folder."""
    return find_json_file(path, "predictions.jsonl") if path.is_dir() else path


def read_rows(path: Path, dataset: Dataset, shape: RowShape, add: AddRow) -> None:
    """Call `add` with the item and normalised row of each reply in a JSON or JSON Lines file."""
    finder = Finder(dataset, shape)
    for number, (line, row) in enumerate(records_by_line(path), 1):
        place = f"line {line}" if line and shape.by_line else f"row {number}"
        try:
            row = reply_row(row, shape.fields) if isinstance(row, dict) else row
            if item := finder.claim(row, place):
                add(item, row)
        except InputError as error:
            raise error.at(f"{path}, {place}") from None


def read_given(replies: Iterable[tuple[Item, Given]], shape: RowShape, add: AddRow) -> None:
    """Call `add` with the item and row of each of a metric's predictions that is not missing."""
    for item, given in replies:
        try:
            if given.row is not None:
                add(item, reply_row(given.row, shape.fields))
        except InputError as error:
            raise error.at(given.place) from None


def reply_row(row: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Normalise a row's field names, and refuse a `known` field that is too long for a reply."""
    row = normalise_fields(row, known)
    for name in known:
        size, pending = 0, [row.get(name)]
        while pending and size <= MAX_REPLY_CHARS:
            value = pending.pop()
            if isinstance(value, dict | list | tuple):
                pending += value.values() if isinstance(value, dict) else value
            size += len(value) if isinstance(value, str) else 1
        if size > MAX_REPLY_CHARS:
            raise InputError(
                f'its "{name}" is past the limit of {MAX_REPLY_CHARS:,} characters.',
                "shorten it; a reply that long has usually run away.",
            )
    return row


class Finder:
    """Lookup of the item that a prediction row names. An item may be named only once."""

    def __init__(self, dataset: Dataset, shape: RowShape) -> None:
        self._dataset, self._shape = dataset, shape
        self._places: dict[str, str] = {}
        self._by_id: dict[str | int, list[Item]] = defaultdict(list)
        for item in dataset.items:
            name = item.key.partition("/")[2]
            self._by_id[item.key].append(item)
            self._by_id[name].append(item)
            # A data frame saves the id "007" as the number 7.
            if _is_number(name):
                self._by_id[int(name)].append(item)

    def claim(self, row: Any, place: str) -> Item | None:
        """Return the row's item and mark it as answered, or None if its task is not scored."""
        item = self._find(row)
        if item is None:
            return None
        if item.key in self._places:
            raise InputError(
                f"{item.key} has a reply in {self._places[item.key]} already.",
                "keep one of the two.",
            )
        self._places[item.key] = place
        return item

    def _find(self, row: Any) -> Item | None:
        dataset, shape = self._dataset, self._shape
        if not isinstance(row, dict) or all(is_null(row.get(name)) for name in ("id", "key")):
            raise InputError('it is not an object with an "id".', shape.fix)
        fields = RowFields(row, shape.fields)
        id_field = "id" if is_null(row.get("key")) else "key"
        name = fields.text(id_field)
        task = None if is_null(fields.get("task")) else fields.one_of("task", shape.tasks)
        if (task or name.partition("/")[0]) in set(shape.tasks) - dataset.tasks.keys():
            return None
        is_numeric = not isinstance(row[id_field], str) and _is_number(name)
        same_id = self._by_id.get(int(name) if is_numeric else name, ())
        matches = [item for item in same_id if task in (None, item.task)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f'the id "{name}" fits {matches[0].key} and {matches[1].key}.',
                'give its "task", and write the id as text.',
            )
        if (f"{task}/{name}" if task else name) in self._skipped_ids:
            return None
        key = next(iter(dataset.tasks[task] if task else dataset.items)).key
        raise InputError(
            f'no item{f" of {task}" if task else ""} has the id "{name[:80]}".',
            f'check --data and its "task". Ids look like "{key.partition("/")[2]}" or "{key}".',
        )

    @cached_property
    def _skipped_ids(self) -> set[str]:
        """The keys and ids of the items in tasks that were not chosen."""
        if not isinstance(self._dataset, _TaskSelection):
            return set()
        keys = self._dataset.read_skipped_keys()
        return {name for key in keys for name in (key, key.partition("/")[2])}


class Recordings:
    """The sound files that replies name. They must lie within `folder`, unless it is None."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        #: As WAV, by their names in a run.
        self.audio: dict[str, MediaFile] = {}

    def named(self, item: Item, step: str, written: Any) -> str | None:
        """Add the file or clip `written`. Return its name in the run, or None if there is none."""
        if is_null(written) or (isinstance(written, str) and not written.strip()):
            return None
        if self._folder is None:
            return self.take(Job(item), step, own_file(written))
        if not isinstance(written, str):
            raise InputError("its audio is not a path.", "save the sound, and give its file.")
        file = resolve_input_file(self._folder, media_name(".", written), "the predictions")
        return self.take(Job(item), step, file)

    def take(self, job: Job, step: str, file: MediaFile) -> str:
        """Add a sound file as the audio of a job's step. Return its name in the run."""
        try:
            name = audio_name(job, step, load_sound(file).wav())
        except MediaError as error:
            raise InputError(str(error)) from error
        # Decoded again when it is needed, so that thousands are not held at once.
        self.audio[name] = MediaFile(file.name, lambda: load_sound(file).wav())
        return name


def read_spoken_replies(
    recordings: Recordings, read: Callable[[AddRow], None]
) -> list[JournalRecord]:
    """Return the records of spoken turns. A reply in speech alone has None as its text."""
    outputs = []

    def add(item: Item, row: Mapping[str, Any]) -> None:
        audio, reply = recordings.named(item, "reply", row.get("reply_audio")), row.get("reply")
        if not (audio or "reply" in row):
            raise InputError('it has no "reply" text.', 'give "reply", "reply_audio" or both.')
        if audio or not is_null(reply):
            output = imported_output(None if is_null(reply) else reply)
            outputs.append((item, output | ({"audio": audio} if audio else {})))

    read(add)
    spoken = {item.task for item, output in outputs if "audio" in output}
    return [
        JournalRecord(item.key, output=output | {"spoken": item.task in spoken})
        for item, output in outputs
    ]


def read_turn(recordings: Recordings, item: Item, number: int, turn: Any) -> DialogueTurn:
    """Return a saved turn of a dialogue. What it does not say of the user is the script's."""
    turn = {"reply": turn} if isinstance(turn, str) else turn
    turn = normalise_fields(turn, _TURN, f"turn {number}") if isinstance(turn, dict) else {}
    if not is_null(turn.get("audio")) and not turn.get("reply_audio"):
        raise InputError(f'turn {number} has "audio".', 'say "reply_audio" or "user_audio".')
    audio = recordings.named(item, f"reply-{number}", turn.get("reply_audio"))
    reply = turn.get("reply")
    if not isinstance(reply, str) and not (audio and is_null(reply)):
        raise InputError(
            f'turn {number} has no "reply" text.',
            'give "reply", "reply_audio" or both, and write "" for an empty one.',
        )
    fields, script = RowFields(turn, _TURN, f"turn {number}"), script_lines(item)
    line = script[number - 1] if number <= len(script) else {}
    user = fields.text("user", line.get("text", ""))
    # A metric's references have no script, and without one nothing is judged.
    if item.inputs and not (user or line):
        raise InputError(f"turn {number} is not in the script.", 'give its "user" text.')
    intended = line.get("emotion") if user == line.get("text") else None
    return DialogueTurn(
        user,
        fields.text("emotion", intended or NEUTRAL),
        reply if isinstance(reply, str) else "",
        recordings.named(item, f"user-{number}", turn.get("user_audio")),
        audio,
        transcribed=None if isinstance(reply, str) else UNHEARD,
    )


def own_file(written: Any) -> MediaFile:
    """Return a clip that a metric has encoded, or the caller's file, which may lie anywhere."""
    if isinstance(written, Mapping) and isinstance(written.get("bytes"), str):
        return MediaFile("the clip", partial(b64decode, written["bytes"]))
    written = written.get("path") if isinstance(written, Mapping) else written
    if not isinstance(written, str):
        raise InputError("its audio is no sound.", CLIP_FORMS)
    # `Path.expanduser` raises on "~name" if there is no such user.
    return MediaFile(written, Path(os.path.expanduser(written)))  # noqa: PTH111


def is_null(value: Any) -> bool:
    return value is None or value != value  # a data frame's blank is NaN


def _is_number(name: str) -> bool:
    return name.isdecimal() and len(name) < 20
