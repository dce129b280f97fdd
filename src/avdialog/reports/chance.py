"""A run's chance levels, and where its scores stand beside them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Literal
from weakref import WeakKeyDictionary

from avdialog.base.errors import InputError
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.benchmarks.task import GUESSES
from avdialog.reports.result import EvalResult
from avdialog.scoring.statistics import FEWEST_GROUPS

#: "same" cannot be told from chance, and "too few" has too few independent items to tell.
Standing = Literal["above", "below", "same", "too few"]
_KNOWN: WeakKeyDictionary[EvalResult, Mapping[str, ChanceLevel]] = WeakKeyDictionary()
_FAILED: WeakKeyDictionary[EvalResult, str] = WeakKeyDictionary()


def chance_levels(result: EvalResult) -> Mapping[str, ChanceLevel]:
    """Return the chance level of each task, `TASK.PART` and aggregate that has one."""
    if result not in _KNOWN:
        try:
            labelled = result.inputs.items
            _KNOWN[result] = result.benchmark.chance_levels(result.inputs) if labelled else {}
        except InputError as error:  # a user's scorer may fail on a guess, and the scores stand
            _KNOWN[result], _FAILED[result] = {}, error.problem.rstrip(".")
    return _KNOWN[result]


def no_chance_reason(result: EvalResult, name: str) -> str | None:
    """Return why a score has no chance level, or None if it has one."""
    if name in chance_levels(result):
        return None
    if result in _FAILED:
        return f"the guesses could not be scored ({_FAILED[result]})"
    if result.inputs.items.keys() != result.tasks.keys():
        return "the answers are withheld from this copy of the data"
    if not result.score(name):
        return "the run has no such score"
    if result.benchmark.get_metric(name).high != 100:
        return "it is a time, a count or a rate, which a guess does not earn"
    return "guesses cannot be scored here without a model; a run of baseline:random measures one"


def chance_text(level: ChanceLevel | None, about: str = "≈", least: str = "≥") -> str:
    """Format a chance level.

    >>> ranges = ChanceLevel(20.4, "", True, 28.7), ChanceLevel(20, "", most=100)
    >>> [chance_text(level) for level in (ChanceLevel(25, ""), *ranges, None)]
    ['25.0', '≈20 to 29', '≥20', 'none']
    """
    if level is None:
        return "none"
    start = f"{about if level.sampled else ''}{level.value:.0f}"
    if level.most is None:
        return start if level.sampled else f"{level.value:.1f}"
    return f"{least}{level.value:.0f}" if is_bound(level) else f"{start} to {level.most:.0f}"


def is_bound(level: ChanceLevel) -> bool:
    """Return whether only the least is known that chance may earn."""
    return level.most is not None and level.most >= 100


def against_chance(result: EvalResult, name: str, among: int = 1) -> Standing | None:
    """Return where a score's 95% interval lies beside chance, or None if that cannot be said.

    With `among`, the interval is widened to hold for so many scores at once.
    """
    score, level = result.score(name), chance_levels(result).get(name)
    if not (score and level) or score.low is None or score.high is None or is_bound(level):
        return None
    task = name.partition(".")[0]
    used = [s for t, s in result.statistics.items() if t == task or task not in result.statistics]
    if len({group for statistics in used for group in statistics.groups}) < FEWEST_GROUPS:
        return "too few"
    scale = NormalDist().inv_cdf(1 - 0.025 / among) / NormalDist().inv_cdf(0.975)
    if level.sampled:  # the guesses are a sample too, of at least as many replies
        replies = max(len(statistics.groups) for statistics in used)
        scale *= math.sqrt(1 + min(1, replies / GUESSES))
    low, high = (score.value + scale * (end - score.value) for end in (score.low, score.high))
    if low <= level.highest and high >= level.value:
        return "same"
    is_higher = low > level.highest
    return "above" if is_higher == result.benchmark.get_metric(name).higher_is_better else "below"


def chance_notes(results: Sequence[EvalResult], labels: Mapping[str, str]) -> Iterator[str]:
    """Yield how the chance levels of some scores were found. `labels` names them for the reader."""
    methods: dict[str, dict[str, None]] = {}
    for name, label in labels.items():
        for result in (result for result in results if result.score(name)):
            level = chance_levels(result).get(name)
            how = level.how if level else f"none: {no_chance_reason(result, name)}"
            methods.setdefault(how, {})[label] = None
    usual = max(methods, key=lambda how: len(methods[how]), default="")
    for how in sorted(methods, key=lambda how: how != usual):
        if how == usual and (len(methods) == 1 or len(methods[how]) > len(methods)):
            yield f"{'Unless said below, a' if len(methods) > 1 else 'A'} chance level is {how}."
        else:
            yield f"The chance level of {', '.join(methods[how])} is {how}."
