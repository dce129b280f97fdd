"""Depth and size of a JSON text, measured without parsing it."""

from typing import NamedTuple

import numpy as np

_OTHERS = bytes(set(range(256)) - set(b'"[]{},'))
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1
_PIECE = 1 << 20


class JsonSize(NamedTuple):
    """The nesting depth of a JSON text and its number of values."""

    depth: int
    #: An estimate: the number of lists, objects and commas.
    values: int


def measure_json(raw: bytes, limits: JsonSize) -> JsonSize:
    """Measure UTF-8 JSON. Counting stops soon after either limit is passed.

    >>> measure_json(b'{"a": [1, "[[[,"]}', JsonSize(9, 9))
    Structure(depth=2, values=3)
    """
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _OTHERS)
    deepest = level = values = 0
    quoted = False
    for start in range(0, len(marks), _PIECE):
        piece = np.frombuffer(marks[start : start + _PIECE], np.uint8)
        inside = np.logical_xor.accumulate(piece == ord('"')) ^ quoted
        quoted, piece = bool(inside[-1]), piece[~inside]
        steps = _STEP[piece]
        deepest = max(deepest, level + int(steps.cumsum().max(initial=0)))
        level += int(steps.sum())
        values += int(np.count_nonzero((steps > 0) | (piece == ord(","))))
        if deepest > limits.depth or values > limits.values:
            break
    return JsonSize(deepest, values)
