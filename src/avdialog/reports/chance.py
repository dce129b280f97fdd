"""A run's chance levels, and where its scores stand beside them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Literal
from weakref import WeakKeyDictionary

from avdialog.base.errors import InputError
from avdialog.benchmarks.metric import ChanceLevel, Metric
from avdialog.benchmarks.task import GUESSES
from avdialog.reports.result import EvalResult
from avdialog.reports.scores import WITHHELD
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
            levels = result.benchmark.chance_levels(result.inputs) if labelled else {}
            metric = result.benchmark.get_metric
            _KNOWN[result] = {name: _on_scale(each, metric(name)) for name, each in levels.items()}
        except InputError as error:  # a user's scorer may fail on a guess, and the scores stand
            _KNOWN[result], _FAILED[result] = {}, error.problem.rstrip(".")
    return _KNOWN[result]


def more_digits(metric: Metric) -> int:
    """Return the decimals that a score on a short scale needs beyond those of one out of 100."""
    span = metric.high - metric.low
    return (span <= 10) + (span <= 1)


def _on_scale(level: ChanceLevel, metric: Metric) -> ChanceLevel:
    # A range up to the top of a short scale is a bound too.
    is_open = level.most is not None and level.most >= metric.high
    most = max(metric.high, 100) if is_open else level.most
    return replace(level, most=most, more_digits=more_digits(metric))


def no_chance_reason(result: EvalResult, name: str) -> str | None:
    """Return why a score has no chance level, or None if it has one."""
    if name in chance_levels(result):
        return None
    if result in _FAILED:
        return f"the guesses could not be scored ({_FAILED[result]})"
    if result.inputs.items.keys() != result.tasks.keys():
        return WITHHELD
    if not result.score(name):
        return "the run has no such score"
    benchmark, task = result.benchmark, name.partition(".")[0]
    tasks = [task] if task in result.tasks else result.tasks
    questions = (
        item
        for each in tasks
        if benchmark.get_task(each).protocol_name in ("single_turn", "spoken_turn")
        for item in result.inputs.items[each]
    )
    if not all(item.inputs.get("guesses", True) for item in questions):
        return "the benchmark's questions give no guesses to draw from"
    is_own = benchmark.has_own_aggregates() and name in result.aggregates
    if benchmark.get_metric(name).high != 100 and not is_own:
        return "none is worked out for a time, a count or a rate"
    return "random replies were not scored for it; a run of baseline:random measures one"


def chance_text(level: ChanceLevel | None) -> str:
    """Format a chance level.

    >>> ranges = ChanceLevel(20.4, "", True, 28.7), ChanceLevel(20, "", most=100)
    >>> [chance_text(level) for level in (ChanceLevel(25, ""), *ranges, None)]
    ['25.0', '≈20 to 29', '≥20', 'none']
    """
    if level is None:
        return "none"
    digits = level.more_digits
    value, mark = f"{level.value:.{digits}f}", "≈" if level.sampled else ""
    if level.most is None:
        return mark + value if level.sampled else f"{level.value:.{1 + bool(digits)}f}"
    return f"≥{value}" if is_bound(level) else f"{mark}{value} to {level.most:.{digits}f}"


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
    used = list(result.rows_behind(name))
    if len({each.groups[row] for each, rows in used for row in rows}) < FEWEST_GROUPS:
        return "too few"
    scale = NormalDist().inv_cdf(1 - 0.025 / among) / NormalDist().inv_cdf(0.975)
    if level.sampled:  # the guesses are a sample too, of at least as many replies
        replies = max(len(rows) for _, rows in used)
        scale *= math.sqrt(1 + min(1, replies / GUESSES))
    low, high = (score.value + scale * (end - score.value) for end in (score.low, score.high))
    if low <= level.highest and high >= level.value:
        return "same"
    is_higher = low > level.highest
    return "above" if is_higher == result.benchmark.get_metric(name).higher_is_better else "below"


def chance_notes(results: Sequence[EvalResult], labels: Mapping[str, str]) -> Iterator[str]:
    """Yield how the chance levels of some scores were found. `labels` names them for the reader."""
    methods: dict[str, dict[str, None]] = {}
    reasons: dict[str | None, dict[str, None]] = {}
    for name, label in labels.items():
        for result in (result for result in results if result.score(name)):
            level = chance_levels(result).get(name)
            if level:
                methods.setdefault(level.how, {})[label] = None
            else:
                reasons.setdefault(no_chance_reason(result, name), {})[label] = None
    usual = max(methods, key=lambda how: len(methods[how]), default="")
    for how in sorted(methods, key=lambda how: how != usual):
        if how == usual and (len(methods) == 1 or len(methods[how]) > len(methods)):
            yield f"{'Unless said below, a' if len(methods) > 1 else 'A'} chance level is {how}."
        else:
            yield f"The chance level of {', '.join(methods[how])} is {how}."
    for why, some in reasons.items():
        yield f"There is no chance level for {', '.join(some)}: {why}."
