"""From ratings of 1 to 5 to points."""

from collections.abc import Iterable, Mapping
from statistics import fmean

LEVELS = (1, 2, 3, 4, 5)
POINTS = 20
#: The least and the most points that can be given.
RANGE = (20.0, 100.0)


def points(scores: Mapping[str, float]) -> float:
    """The mean over one case's criteria."""
    return POINTS * fmean(scores.values())


def mean_points(cases: Iterable[Mapping[str, float]]) -> float:
    """The mean over criteria, then over cases such as the turns of a dialogue.

    >>> mean_points([{"tone": 4}, {"tone": 2}])
    60.0
    """
    return fmean(map(points, cases))
