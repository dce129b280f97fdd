"""Reading saved MULTI-Bench predictions, and mapping their letters to options."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.data.rows import canonical_emotion
from avdialog.benchmarks.multi.scoring.scores import LETTERED, chance_accuracy, picked_options
from avdialog.benchmarks.multi.tasks import DIALOGUE, SPOKEN, TASKS
from avdialog.benchmarks.predictions import (
    STOPS_EARLY,
    Given,
    Predictions,
    Recordings,
    RowShape,
    is_null,
    predictions_file,
    read_given,
    read_rows,
    read_turn,
)
from avdialog.data.dataset import Dataset, media_name
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields
from avdialog.protocols.dialogue.turns import DialogueTurn, dialogue_output
from avdialog.runs.journal import JournalRecord, imported_output
from avdialog.runs.outputs import MAX_TURNS

_LETTER = re.compile(r"^\(?[A-Z][.):、]\s*")
_LETTER_AND_TEXT = re.compile(r"[\s*(]*([A-Z])[.):、][\s*]*(.{1,500}?)[\s*.。]*")
#: In standard errors. Chance passes it once in a thousand times.
_BEYOND_CHANCE = 3.1
_FEWEST_CONFLICTS = 3
_STATE_THE_ORDER = 'give each reply its "options", in the order in which the model saw them.'

_SHAPE = RowShape(
    TASKS,
    ("id", "key", "task", "reply", "reply_audio", "audio", "turns", "options"),
    'write {"id", "task", "reply"} for a choice, and {"id", "task", "turns"} for a dialogue.',
)


def read_predictions(path: Path, dataset: Dataset) -> Predictions:
    """Read JSON Lines, a JSON list, or a folder with `predictions.jsonl`.

    Audio paths are relative to the file.
    """
    path = predictions_file(path)
    reader = _RowReader(Recordings(path.parent), dataset.row_options)
    read_rows(path, dataset, _SHAPE, reader.add)
    try:
        return reader.predictions()
    except InputError as error:
        raise error.at(str(path)) from None


def read_metric_predictions(replies: Iterable[tuple[Item, Given]]) -> Predictions:
    """Read a metric's predictions."""
    reader = _RowReader(Recordings(None), {})
    read_given(replies, _SHAPE, reader.add)
    return reader.predictions()


@dataclass(frozen=True)
class _SavedChoice:
    """A saved reply to a choice question, with the order of options that its letters refer to."""

    item: Item
    text: str
    #: The item's option that each letter stands for, by its index.
    order: list[int]
    #: Whether the reply's own row gave that order.
    stated: bool


def _saved_choice(
    item: Item, text: str, row: Mapping[str, Any], in_data: Sequence[str] | None
) -> _SavedChoice:
    """Map a reply's letters by its row's `options`, else by those of the data's row or prompt."""
    options = (item.hidden or item.inputs)["options"]
    stated = _stated_options(row.get("options"), options)
    if stated and sorted(stated) != sorted(options):
        raise InputError(
            f'its "options" are not those of {item.key}.',
            "list the item's own options in the order that the model saw, or leave them out.",
        )
    order = [options.index(option) for option in stated or in_data or options]
    return _SavedChoice(item, text, order, bool(stated))


def _stated_options(written: Any, options: Sequence[str]) -> list[str]:
    """Parse a row's `options`: texts, each perhaps after its letter, or a letter-to-text object."""
    if isinstance(written, dict):
        written = [written[letter] for letter in sorted(written, key=str)]
    fields = RowFields({"options": None if is_null(written) else written}, ["options"])
    texts = fields.texts("options")
    return [text if text in options else _LETTER.sub("", text) for text in texts]


def _refuse_other_order(choices: Sequence[_SavedChoice]) -> None:
    """Raise if the replies' letters clearly follow another order. No order is ever guessed."""
    assumed = [choice for choice in choices if not choice.stated and choice.item.hidden]
    fits = {c.item.key: fit for c in assumed if (fit := _letter_fits_text(c)) is not None}
    conflicts = [key for key, fit in fits.items() if not fit]
    if len(conflicts) >= _FEWEST_CONFLICTS and 2 * len(conflicts) > len(fits):
        raise InputError(
            f"{len(conflicts)} replies, from {conflicts[0]} on, give a letter with another "
            "option's text. A built dataset has the options shuffled, and items.jsonl has not.",
            f"give as --data the one that the model was asked from, or {_STATE_THE_ORDER}",
        )
    if _fit_shuffled_order([choice for choice in assumed if choice.order != sorted(choice.order)]):
        raise InputError(
            "the replies' letters fit the shuffled options that a run or a built dataset shows, "
            "and not the order in items.jsonl.",
            f"give as --data what `avdialog data build multi_bench` makes, or {_STATE_THE_ORDER}",
        )


def _letter_fits_text(choice: _SavedChoice) -> bool | None:
    """Return whether a reply's letter and option text agree, or None unless it has both."""
    match = _LETTER_AND_TEXT.fullmatch(choice.text) if len(choice.text) < 600 else None
    texts = [choice.item.hidden["options"][n].casefold().rstrip(".。") for n in choice.order]
    if not match or match[2].casefold() not in texts:
        return None
    return texts.index(match[2].casefold()) == ascii_uppercase.index(match[1])


def _fit_shuffled_order(choices: Sequence[_SavedChoice]) -> bool:
    """Return whether the letters, read in shuffled order, beat both chance and the row order."""
    gained = lost = 0
    above_chance = variance = 0.0
    for choice in choices:
        answer, odds = frozenset(choice.item.hidden["answer"]), chance_accuracy(choice.item) / 100
        shuffled = picked_options(choice.item, choice.text)
        written = picked_options(choice.item, choice.text, choice.order)
        if shuffled != written:
            gained, lost = gained + (shuffled == answer), lost + (written == answer)
            above_chance += (shuffled == answer) - odds
            variance += odds * (1 - odds)
    beats_chance = above_chance > _BEYOND_CHANCE * sqrt(variance)
    return beats_chance and gained - lost > 2 * sqrt(gained + lost)


class _RowReader:
    """A collector of prediction rows, which turns them into journal records."""

    def __init__(self, recordings: Recordings, row_options: Mapping[str, Sequence[str]]) -> None:
        self._recordings, self._row_options = recordings, row_options
        self._choices: list[_SavedChoice] = []
        self._records: list[JournalRecord] = []
        self._dialogues: list[tuple[Item, list[DialogueTurn]]] = []

    def add(self, item: Item, row: Mapping[str, Any]) -> None:
        if item.task not in SPOKEN:
            self._add_choice(item, row)
        elif (turns := _turns(item, row)) is not None:
            read = [read_turn(self._recordings, item, n, turn) for n, turn in enumerate(turns, 1)]
            read = [replace(turn, emotion=canonical_emotion(turn.emotion)) for turn in read]
            self._dialogues.append((item, read))

    def predictions(self) -> Predictions:
        _refuse_other_order(self._choices)
        # By task, so that --tasks changes no record.
        spoken = {item.task for item, turns in self._dialogues if any(t.reply_audio for t in turns)}
        records = list(self._records)
        for item, turns in self._dialogues:
            output = dialogue_output(turns, "not stated", spoken=item.task in spoken)
            if notes := _dialogue_notes(item, turns, item.task in spoken):
                output = {**output, "notes": notes}
            records.append(JournalRecord(item.key, output=output))
        return Predictions(records, self._recordings.audio)

    def _add_choice(self, item: Item, row: Mapping[str, Any]) -> None:
        written = row.get("reply_audio")
        # A row that was copied from items.jsonl names the question's sound.
        if is_null(written) and media_name(".", str(row.get("audio"))) != item.inputs.get("audio"):
            written = row.get("audio")
        if is_null(written) and not row.keys() & {"reply", "reply_audio"}:
            raise InputError('it has no "reply" or "reply_audio".', _SHAPE.fix)
        audio, reply = self._recordings.named(item, "reply", written), row.get("reply")
        if is_null(reply):
            reply = "" if audio else None
        if reply is not None:
            output = imported_output(reply) | ({"audio": audio} if audio else {})
            choice = _saved_choice(item, output["text"], row, self._row_options.get(item.key))
            if choice.order != sorted(choice.order):
                output[LETTERED] = choice.order
            self._choices.append(choice)
            self._records.append(JournalRecord(item.key, output=output))


def _turns(item: Item, row: Mapping[str, Any]) -> list[Any] | None:
    """Return a row's turns, or None for a dialogue that is marked as missing."""
    turns, probe = row.get("turns"), item.hidden.get("probe")
    asked = probe["turn"] if probe else 1
    answers = any(not is_null(row.get(name)) for name in ("reply", "reply_audio"))
    if is_null(turns) and not answers and row.keys() & {"turns", "reply"}:
        return None
    if is_null(turns) and probe and answers:  # the reply to the question
        last = {name: row[name] for name in ("reply", "reply_audio") if name in row}
        turns = [*[""] * min(asked - 1, MAX_TURNS), last]
    if not isinstance(turns, list) or not 1 <= len(turns) <= MAX_TURNS:
        raise InputError(
            f'its "turns" are not a list of 1 to {MAX_TURNS}.',
            'list its replies in order, as in ["Hello!", "I see."], or give null if it is missing.',
        )
    if len(turns) < asked:
        raise InputError(
            f"it ends at turn {len(turns)}, and the question is at turn {asked}.",
            'give all its turns, or only the answer as "reply", or null if it is missing.',
        )
    return turns


def _dialogue_notes(item: Item, turns: Sequence[DialogueTurn], spoken: bool) -> list[str]:
    """Return the report's notes on what makes a saved dialogue score differently from a run's."""
    script = [line["text"] for line in item.inputs.get("script") or ()][:MAX_TURNS]
    own = bool(script) and [turn.user for turn in turns] != script[: len(turns)]
    judged = item.task == DIALOGUE
    remarks = {
        "the user's lines are not the script's": own,
        STOPS_EARLY: judged and not own and len(turns) < len(script),
        "a turn has no reply audio, and gets the lowest acoustic rating": (
            judged and spoken and not all(turn.reply_audio for turn in turns)
        ),
    }
    return [text for text, holds in remarks.items() if holds]
