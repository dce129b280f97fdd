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
    """The model answered, but not in the requested format, or with conflicting values."""


def json_answer(
    response: str, fields: Collection[str], shown: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the JSON object in `response` that has `fields` and is not quoted from `shown`.

    Keys are matched whatever their case. Of several objects that differ only in their reasons,
    the last is returned. It is an error if a field has another value elsewhere in `response`.

    >>> json_answer('Here: {"result": {"Right": True, "Reason": "Says "red".",}}', ["right"])
    {'right': True, 'reason': 'Says "red".'}
    """
    if isinstance(decoded := json_value(response), str):  # encoded twice
        response = decoded
    spelling = {_normalise_key(field): field for field in fields} | {
        field: field for field in fields
    }
    quotes = [
        inner
        for text in shown
        for found in find_objects(text)
        for inner in _objects_in(_normalise_keys(found.value, spelling, lenient=True))
    ]
    found_objects = find_objects(response)
    values = [(found, _normalise_keys(found.value, spelling)) for found in found_objects]
    own = [(found, value) for found, value in values if value not in quotes]
    if not own:
        raise InvalidVerdictError("it wrote no JSON object of its own")
    complete = [
        (found, inner)
        for found, value in own
        for inner in _objects_in(value, fields)
        if inner not in quotes
    ]
    if not complete:
        missing = next(field for field in fields if field not in own[-1][1])
        raise InvalidVerdictError(f'its JSON object lacks "{missing}"')
    last, answer = complete[-1]
    if any(_decision(other) != _decision(answer) for _, other in complete):
        raise InvalidVerdictError("it wrote several JSON objects that disagree")
    partial = [value for found, value in own if not any(_objects_in(value, fields))]
    _check_no_conflict(
        answer,
        partial,
        _unparsed_text(response, found_objects),
        response[last.end : _next_object_start(found_objects, last)],
    )
    return answer


def truth(value: Any) -> bool | None:
    """Parse a JSON boolean, quoted or not. Return None for anything else."""
    return {"true": True, "false": False}.get(str(value).strip().lower())


def _normalise_key(key: str) -> str:
    return "_".join(key.casefold().replace("-", " ").split())


def _normalise_keys(
    value: Any, spelling: dict[str, str], depth: int = 0, lenient: bool = False
) -> Any:
    """Return `value` with requested keys in their requested spelling, and other keys normalised."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        return [_normalise_keys(each, spelling, depth + 1, lenient) for each in value]
    if not isinstance(value, dict):
        return value
    pairs = [
        (
            spelling.get(key) or spelling.get(_normalise_key(key), _normalise_key(key)),
            _normalise_keys(each, spelling, depth + 1, lenient),
        )
        for key, each in value.items()
    ]
    try:
        return dict(pairs) if lenient else without_conflicts(pairs)
    except ValueError as error:
        raise InvalidVerdictError("it gave one field two values") from error


def _objects_in(value: Any, fields: Collection[str] | None = None) -> Iterator[dict[str, Any]]:
    """Yield every object in `value` or, given `fields`, the outermost ones that have them."""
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
    """Return the part of an answer that two answers must share to agree: all but reasons."""
    if isinstance(value, dict):
        deciding = (key for key in value if key != REASON or isinstance(value[key], dict))
        return {key: _decision(value[key]) for key in deciding}
    if isinstance(value, list):
        return [_decision(each) for each in value]
    return str(value).strip().casefold().removesuffix(".0")


def _unparsed_text(response: str, objects: Sequence[FoundObject]) -> list[str]:
    """Return the parts of `response` that may hold a member outside any parsed object."""
    ends = [0, *(found.end for found in objects)]
    starts = [*(found.start for found in objects), len(response)]
    between = [response[end:start] for end, start in zip(ends, starts, strict=True)]
    return [*between, *(text for found in objects for text in found.unsure)]


def _next_object_start(objects: Sequence[FoundObject], last: FoundObject) -> int | None:
    return next((found.start for found in objects if found.start >= last.end), None)


def _check_no_conflict(
    answer: dict[str, Any], partial: Sequence[dict[str, Any]], unparsed: Sequence[str], after: str
) -> None:
    """Raise if an incomplete or broken object, or a remark `after` the answer, contradicts it."""
    given: defaultdict[str, list[Any]] = defaultdict(list)
    for inner in _objects_in(_decision(answer)):
        for key, value in inner.items():
            given[_normalise_key(key)].append(value)
    stated = [
        member for value in partial for inner in _objects_in(value) for member in inner.items()
    ]
    stated += [member for text in unparsed for member in _MEMBER.findall(text)]
    # With several criteria, a score in a remark may be their total.
    stated += [pair for pair in _REMARK.findall(after) if len(given[_normalise_key(pair[0])]) == 1]
    for key, value in stated:
        if any(each != _decision(value) for each in given[_normalise_key(key)]):
            raise InvalidVerdictError(f'it gave "{_normalise_key(key)}" more than one value')
