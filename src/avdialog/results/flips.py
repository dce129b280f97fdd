"""The items on which two runs differ."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from avdialog.scoring.differences import Both, exchanged
from avdialog.scoring.statistics import TINY, by_item


def flips(both: Both, measure: str, lower_is_better: bool) -> dict[str, Any]:
    """The items that got `better` and `worse` in one score, the largest change first.

    An item's `first` and `second` are what it would score alone, and null where that is undefined.
    """
    ones, others = (by_item(each) for each in both)
    effects: Mapping[str, float] = {}
    changes = []
    for key, own in ones.items():
        first, second = own.get(measure), others[key].get(measure)
        if first is None or second is None:
            effects = effects or _effects(both, measure)
            change = effects[key]
        else:
            change = second - first
        if abs(change) > TINY:
            gain = -change if lower_is_better else change
            changes.append((gain, {"key": key, "first": first, "second": second}))
    changes.sort(key=lambda each: -round(abs(each[0]), 6))
    return {
        "measure": measure,
        "better": [item for gain, item in changes if gain > 0],
        "worse": [item for gain, item in changes if gain < 0],
    }


def _effects(both: Both, measure: str) -> dict[str, float]:
    """What each item adds to the task's difference, on the scale of one item's score."""
    first, second = (replace(each, groups=each.keys) for each in both)
    effects = exchanged(first, second, measure)
    return dict(zip(sorted(set(first.keys)), np.multiply(effects, len(effects)), strict=True))
