"""Building, merging and comparing mappings, such as settings and the fields of a request."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Difference(NamedTuple):
    """A value that differs between two mappings, under its dotted name. An absent one is None."""

    name: str
    before: Any
    after: Any

    def __str__(self) -> str:
        return f"{self.name} was {json.dumps(self.before)}, now {json.dumps(self.after)}"


def grouped(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """Return the values of each key, both in the order in which they come.

    >>> grouped([("not run", "A"), ("failed", "B"), ("not run", "C")])
    {'not run': ['A', 'C'], 'failed': ['B']}
    """
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def merge_nested(
    defaults: Mapping[str, Any], overrides: Mapping[str, Any], depth: float = math.inf
) -> dict[str, Any]:
    """Return `defaults` with `overrides` on top. Mappings are joined down to `depth` levels.

    >>> merge_nested({"video": {"fps": 1, "num_frames": 8}}, {"video": {"fps": 2}})
    {'video': {'fps': 2, 'num_frames': 8}}
    >>> merge_nested({"a": {"b": {"c": 1}, "e": 3}}, {"a": {"b": {"d": 2}}}, depth=1)
    {'a': {'b': {'d': 2}, 'e': 3}}
    """
    merged = dict(defaults)
    for name, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = merge_nested(merged[name], value, depth - 1) if both and depth else value
    return merged


def differing_values(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Difference]:
    """Return each leaf that differs between two nested mappings.

    >>> print(*differing_values({"a": {"b": 1}, "c": 2}, {"a": {"b": 3}, "c": 2}))
    a.b was 1, now 3
    """
    before, after = dict(_flatten(old)), dict(_flatten(new))
    both = (Difference(name, before.get(name), after.get(name)) for name in {**before, **after})
    return [each for each in both if each.before != each.after]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def without_none(**fields: Any) -> dict[str, Any]:
    """Return the fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}
