"""Which options the letters of a saved reply stand for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.choices import chance, picked_options
from avdialog.benchmarks.predictions import is_null
from avdialog.data.fields import Fields
from avdialog.data.items import Item

_LETTER = re.compile(r"^\(?[A-Z][.):、]\s*")
_LETTER_AND_TEXT = re.compile(r"[\s*(]*([A-Z])[.):、][\s*]*(.{1,500}?)[\s*.。]*")
#: In standard errors. Chance passes it once in a thousand times.
_BEYOND_CHANCE = 3.1
_FEWEST_CONFLICTS = 3
_STATE_THE_ORDER = 'give each reply its "options", in the order in which the model saw them.'


@dataclass(frozen=True)
class SavedChoice:
    """A saved reply to a choice question, with the order of options that its letters refer to."""

    item: Item
    text: str
    #: The item's option that each letter stands for, by its index.
    order: list[int]
    #: Whether the reply's own row gave that order.
    stated: bool


def saved_choice(
    item: Item, text: str, row: Mapping[str, Any], in_data: Sequence[str] | None
) -> SavedChoice:
    """Map a reply's letters by its row's `options`, else by those of the data's row or prompt."""
    options = item.hidden["options"]
    stated = _stated_options(row.get("options"), options)
    if stated and sorted(stated) != sorted(options):
        raise InputError(
            f'its "options" are not those of {item.key}.',
            "list the item's own options in the order that the model saw, or leave them out.",
        )
    order = [options.index(option) for option in stated or in_data or options]
    return SavedChoice(item, text, order, bool(stated))


def _stated_options(written: Any, options: Sequence[str]) -> list[str]:
    """Parse a row's `options`: texts, each perhaps after its letter, or a letter-to-text object."""
    if isinstance(written, dict):
        written = [written[letter] for letter in sorted(written, key=str)]
    texts = Fields({"options": None if is_null(written) else written}, ["options"]).texts("options")
    return [text if text in options else _LETTER.sub("", text) for text in texts]


def refuse_other_order(choices: Sequence[SavedChoice]) -> None:
    """Raise if the replies' letters clearly follow another order. No order is ever guessed."""
    assumed = [choice for choice in choices if not choice.stated]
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


def _letter_fits_text(choice: SavedChoice) -> bool | None:
    """Return whether a reply's letter and option text agree, or None unless it has both."""
    found = _LETTER_AND_TEXT.fullmatch(choice.text) if len(choice.text) < 600 else None
    texts = [choice.item.hidden["options"][n].casefold().rstrip(".。") for n in choice.order]
    if not found or found[2].casefold() not in texts:
        return None
    return texts.index(found[2].casefold()) == ascii_uppercase.index(found[1])


def _fit_shuffled_order(choices: Sequence[SavedChoice]) -> bool:
    """Return whether the letters, read in shuffled order, beat both chance and the row order."""
    gained = lost = 0
    above_chance = variance = 0.0
    for choice in choices:
        answer, odds = frozenset(choice.item.hidden["answer"]), chance(choice.item) / 100
        shuffled = picked_options(choice.item, choice.text)
        written = picked_options(choice.item, choice.text, choice.order)
        if shuffled != written:
            gained, lost = gained + (shuffled == answer), lost + (written == answer)
            above_chance += (shuffled == answer) - odds
            variance += odds * (1 - odds)
    beats_chance = above_chance > _BEYOND_CHANCE * sqrt(variance)
    return beats_chance and gained - lost > 2 * sqrt(gained + lost)
