"""Finding the one JSON object that a judge, or any helping model, gave as its answer."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from avdialog.scoring.literals import json_value
from avdialog.scoring.loose_json import FoundObject, find_objects, without_conflicts

#: The field that explains a verdict. Its wording decides nothing.
REASON = "reason"

_SCALAR = r"""["'“]?(-?[0-9]+(?:\.[0-9]+)?|(?i:true|false)\b|(?<=["'“])[^"'”\n]{1,40}(?=["'”]))"""
_MEMBER = re.compile(rf"""["'“]([\w -]{{1,100}}+)["'”]\s*+[:：]\s*+{_SCALAR}""")
_REMARK = re.compile(r"\b(\w++)[* ]*+(?:[:=：]|is|should be)[* ]*+([0-9]+|(?i:true|false))\b")
_MAX_DEPTH = 20


class InvalidVerdictError(Exception):
    """The judge answered, but not in the form that was asked for, or in two ways."""


def json_answer(said: str, fields: Collection[str], shown: Sequence[str] = ()) -> dict[str, Any]:
    """The JSON object in `said` that has these fields, and is not quoted from `shown`.

    Keys are matched whatever their case. Of several objects that differ only in their reasons,
    the last is returned. A field that has another value elsewhere in `said` is in doubt.

    >>> json_answer('Here: {"result": {"Right": True, "Reason": "Says "red".",}}', ["right"])
    {'right': True, 'reason': 'Says "red".'}
    """
    if isinstance(decoded := json_value(said), str):  # encoded twice
        said = decoded
    spelling = {_folded(field): field for field in fields} | {field: field for field in fields}
    quotes = [
        inner
        for text in shown
        for found in find_objects(text)
        for inner in _objects_in(_respelt(found.value, spelling, lenient=True))
    ]
    every = find_objects(said)
    values = [(found, _respelt(found.value, spelling)) for found in every]
    own = [(found, value) for found, value in values if value not in quotes]
    if not own:
        raise InvalidVerdictError("it wrote no JSON object of its own")
    whole = [
        (found, inner)
        for found, value in own
        for inner in _objects_in(value, fields)
        if inner not in quotes
    ]
    if not whole:
        lacking = next(field for field in fields if field not in own[-1][1])
        raise InvalidVerdictError(f'its JSON object lacks "{lacking}"')
    last, answer = whole[-1]
    if any(_decision(other) != _decision(answer) for _, other in whole):
        raise InvalidVerdictError("it wrote several JSON objects that disagree")
    partial = [value for found, value in own if not any(_objects_in(value, fields))]
    _refuse_rivals(answer, partial, _unread(said, every), said[last.end : _next(every, last)])
    return answer


def truth(value: Any) -> bool | None:
    """A JSON boolean, also if it was put in quotes. None for anything else."""
    return {"true": True, "false": False}.get(str(value).strip().lower())


def _folded(key: str) -> str:
    return "_".join(key.casefold().replace("-", " ").split())


def _respelt(value: Any, spelling: dict[str, str], depth: int = 0, lenient: bool = False) -> Any:
    """`value` with the keys that were asked for in their own spelling, and the rest folded."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        return [_respelt(each, spelling, depth + 1, lenient) for each in value]
    if not isinstance(value, dict):
        return value
    pairs = [
        (
            spelling.get(key) or spelling.get(_folded(key), _folded(key)),
            _respelt(each, spelling, depth + 1, lenient),
        )
        for key, each in value.items()
    ]
    try:
        return dict(pairs) if lenient else without_conflicts(pairs)
    except ValueError as error:
        raise InvalidVerdictError("it gave one field two values") from error


def _objects_in(value: Any, fields: Collection[str] | None = None) -> Iterator[dict[str, Any]]:
    """Every object in `value` or, given `fields`, the outermost ones that have them."""
    if isinstance(value, dict):
        if all(field in value for field in fields or ()):
            yield value
            if fields is not None:
                return
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _objects_in(each, fields)


def _decision(value: Any) -> Any:
    """What two answers must share to agree."""
    if isinstance(value, dict):
        deciding = (key for key in value if key != REASON or isinstance(value[key], dict))
        return {key: _decision(value[key]) for key in deciding}
    if isinstance(value, list):
        return [_decision(each) for each in value]
    return str(value).strip().casefold().removesuffix(".0")


def _unread(said: str, objects: Sequence[FoundObject]) -> list[str]:
    """The stretches of `said` in which a member may lie that no object accounts for."""
    ends = [0, *(found.end for found in objects)]
    starts = [*(found.start for found in objects), len(said)]
    between = [said[end:start] for end, start in zip(ends, starts, strict=True)]
    return [*between, *(text for found in objects for text in found.unsure)]


def _next(objects: Sequence[FoundObject], last: FoundObject) -> int | None:
    return next((found.start for found in objects if found.start >= last.end), None)


def _refuse_rivals(
    answer: dict[str, Any], partial: Sequence[dict[str, Any]], unread: Sequence[str], after: str
) -> None:
    """Raise if an incomplete or broken object, or a remark `after` the answer, contradicts it."""
    given: defaultdict[str, list[Any]] = defaultdict(list)
    for inner in _objects_in(_decision(answer)):
        for key, value in inner.items():
            given[_folded(key)].append(value)
    stated = [
        member for value in partial for inner in _objects_in(value) for member in inner.items()
    ]
    stated += [member for text in unread for member in _MEMBER.findall(text)]
    # With several criteria, a score in a remark may be their total.
    stated += [pair for pair in _REMARK.findall(after) if len(given[_folded(pair[0])]) == 1]
    for key, value in stated:
        if any(each != _decision(value) for each in given[_folded(key)]):
            raise InvalidVerdictError(f'it gave "{_folded(key)}" more than one value')
