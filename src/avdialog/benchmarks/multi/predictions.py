"""Replies that were made elsewhere, as journal lines."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError
from avdialog.base.reading import read_records
from avdialog.benchmarks.interface import Predictions
from avdialog.benchmarks.multi.tasks import MEMORY, SPOKEN, TASKS
from avdialog.data.dataset import Dataset
from avdialog.data.folder import file_in, media_name
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.protocols.dialogue.turns import MAX_TURNS, Turn, dialogue_output
from avdialog.protocols.emotions import NEUTRAL
from avdialog.runs.audio import audio_name
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line, imported_output

_SHAPE = 'write {"id", "task", "reply"} for a choice, and {"id", "task", "turns"} for a dialogue.'


def read_predictions(path: Path, dataset: Dataset) -> Predictions:
    """A JSON Lines file, or a folder with `predictions.jsonl`. Sound is relative to it."""
    path = path / "predictions.jsonl" if path.is_dir() else path
    by_id: dict[str, list[Item]] = {}
    for item in dataset.items:
        by_id.setdefault(item.key.partition("/")[2], []).append(item)
        by_id.setdefault(item.key, []).append(item)
    reader, seen = _Reader(path.parent), set()
    for number, row in enumerate(read_records(path), 1):
        try:
            item = _item(row, by_id, dataset)
            if item is None:
                continue
            if item.key in seen:
                raise InputError(f"{item.key} has a reply already.", "keep one of the two.")
            seen.add(item.key)
            reader.add(item, row)
        except InputError as error:
            raise error.at(f"{path}, row {number}") from None
    return reader.predictions()


def given(replies: Iterable[tuple[Item, Any]]) -> Predictions:
    """A metric's predictions: a reply, or for a dialogue the list of its replies or turns."""
    reader = _Reader(Path.cwd())
    for number, (item, reply) in enumerate(replies):
        if item.task == MEMORY and isinstance(reply, str):  # just the reply to the question
            reply = [""] * (item.hidden["probe"]["turn"] - 1) + [reply]
        try:
            if reply is not None:
                reader.add(item, {"turns" if item.task in SPOKEN else "reply": reply})
        except InputError as error:
            raise error.at(f"prediction {number}") from None
    return reader.predictions()


def _item(row: Any, by_id: Mapping[str, list[Item]], dataset: Dataset) -> Item | None:
    """None for a row of a task that is not being scored."""
    name = row.get("id", row.get("key")) if isinstance(row, dict) else None
    if name is None:
        raise InputError('it is not an object with an "id".', _SHAPE)
    task = row.get("task") or str(name).partition("/")[0]
    if task in TASKS and task not in dataset.tasks:
        return None
    found = [item for item in by_id.get(str(name), ()) if row.get("task") in (None, item.task)]
    if len(found) != 1:
        problem = "items of several tasks have" if found else "no item has"
        raise InputError(f'{problem} the id "{name}".', 'give its "task", and check --data.')
    return found[0]


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lines: list[Line] = []
        self._dialogues: dict[str, list[Turn]] = {}
        self._audio: dict[str, MediaFile] = {}

    def add(self, item: Item, row: Mapping[str, Any]) -> None:
        if item.task not in SPOKEN:
            if "reply" not in row and "audio" not in row:
                raise InputError('it has no "reply".', _SHAPE)
            audio = self._recording(item, "reply", row.get("audio"))
            output = imported_output(row.get("reply") or "" if audio else row.get("reply"))
            self._lines.append(Line(item.key, output=output | ({"audio": audio} if audio else {})))
            return
        turns = row.get("turns")
        if not isinstance(turns, list) or not 1 <= len(turns) <= MAX_TURNS:
            raise InputError(f'"turns" is not a list of 1 to {MAX_TURNS} turns.', _SHAPE)
        self._dialogues[item.key] = [self._turn(item, n, turn) for n, turn in enumerate(turns, 1)]

    def predictions(self) -> Predictions:
        spoken = any(turn.reply_audio for turns in self._dialogues.values() for turn in turns)
        dialogues = (
            Line(key, output=dialogue_output(turns, "not stated", spoken=spoken))
            for key, turns in self._dialogues.items()
        )
        return Predictions([*self._lines, *dialogues], self._audio)

    def _turn(self, item: Item, number: int, turn: Any) -> Turn:
        turn = {"reply": turn} if isinstance(turn, str) else turn
        if not isinstance(turn, dict) or not isinstance(turn.get("reply"), str):
            raise InputError(f'turn {number} has no "reply" text.', "transcribe it, if need be.")
        # A metric's references have no script, and there nothing is judged.
        script = item.inputs.get("script") or ([] if item.inputs else [{"text": ""}] * number)
        if turn.get("user") is not None:
            line = {"text": str(turn["user"]), "emotion": turn.get("emotion")}
        elif number <= len(script):
            line = script[number - 1]
        else:
            raise InputError(f"turn {number} is not in the script.", 'give its "user" text.')
        return Turn(
            line["text"],
            str(line.get("emotion") or NEUTRAL),
            turn["reply"],
            self._recording(item, f"user-{number}", turn.get("user_audio")),
            self._recording(item, f"reply-{number}", turn.get("reply_audio")),
        )

    def _recording(self, item: Item, step: str, written: Any) -> str | None:
        if not written:
            return None
        try:
            file = file_in(self._folder, media_name(".", str(written)))
            name = audio_name(Job(item), step, load_sound(file).wav())
        except MediaError as error:
            raise InputError(str(error)) from error
        # Decoded again when it is needed, so that thousands are not held at once.
        self._audio[name] = MediaFile(file.name, lambda: load_sound(file).wav())
        return name
