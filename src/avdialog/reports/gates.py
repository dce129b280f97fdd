"""Conditions that a release must meet: `report --require` and `compare --max-drop`.

A gate is `{"passed": bool, "checks": [{"condition", "passed", "found"}]}`.
"""

import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from typing import Any

from avdialog.base.errors import InputError
from avdialog.reports.compare import Comparison
from avdialog.reports.result import EvalResult
from avdialog.scoring.statistics import TINY, confidence_interval

Gate = dict[str, Any]

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"([^\s<>=!]+)\s*([<>]=?)\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+))", re.ASCII)
_MAX_CHARS = 200
_ENDS = ("low", "high")


@dataclass(frozen=True)
class GateCondition:
    """One `--require` condition, such as `overall>=80`."""

    name: str
    sign: str
    limit: float
    text: str

    def holds(self, value: float) -> bool:
        # 29 right of 100 is 28.999999999999996 to some formulas.
        return bool(_SIGNS[self.sign](round(value - self.limit, 9), 0))


def read_condition(text: str) -> GateCondition:
    """Parse the text of a `--require` condition.

    >>> read_condition(" overall.low >= 80").text
    'overall.low>=80'
    """
    if match := len(text) <= _MAX_CHARS and _CONDITION.fullmatch(text.strip()):
        return GateCondition(match[1], match[2], float(match[3]), "".join(match.groups()))
    raise InputError(
        f'--require "{text[:_MAX_CHARS]}" is not a condition.',
        "write a name, one of >= <= > <, and a number, in quotes so that the shell leaves the "
        "sign alone: --require 'overall>=80'. Repeat --require for each condition.",
    )


def check_conditions(result: EvalResult, conditions: Sequence[GateCondition]) -> Gate:
    """Check a result against conditions. A score with no value fails; an unknown name raises."""
    figures = _figures(result)
    checks = _completeness_checks({"the run": result})
    for condition in conditions:
        value = _look_up(condition.name, figures, result)
        if isinstance(value, str):
            checks.append(_check(condition.text, False, f"it has no value, since {value}"))
        else:
            passed = condition.holds(value)
            shown = format_near(value, condition.limit)
            checks.append(_check(condition.text, passed, f"it is {shown}"))
    return _gate(checks)


def check_points(option: str, points: object) -> None:
    """Raise unless `points`, the value of `--margin` or `--max-drop`, is a size of drop."""
    if (
        isinstance(points, bool)
        or not isinstance(points, Real)
        or not 0 <= float(points) < math.inf
    ):
        raise InputError(f"{option} cannot be {points!r}.", "give 0 or more points, such as 2.")


def check_drop(comparison: Comparison, points: float) -> Gate:
    """Check that no score in which higher is better falls by more than `points`."""
    runs = {"the first run": comparison.first, "the second run": comparison.second}
    checks = _completeness_checks(runs)
    if unlike := comparison.scoring_differences:
        finding = f"they differ in {', '.join(unlike)}; give --rules or --judge, or judge one again"
        checks.append(_check("the runs are scored alike", False, finding))
    checks += [_check(f"{name} is compared", False, why) for name, why in comparison.lost.items()]
    metric = comparison.first.benchmark.get_metric
    drops = {
        name: -difference.change.value
        for name, difference in comparison.differences()
        if difference.change and difference.change.low is not None and metric(name).higher_is_better
    }
    condition = f"no score drops by more than {points:g}"
    if exceeded := [name for name, drop in drops.items() if drop > points + TINY]:
        checks += [
            _check(condition, False, f"{name} drops by {format_near(drops[name], points)}")
            for name in exceeded
        ]
    elif drops:
        worst = max(drops, key=drops.__getitem__)
        finding = f"the largest drop is {format_near(drops[worst], points)}, in {worst}"
        finding = finding if drops[worst] > 0 else "none drops"
        tasks = comparison.tasks.items()
        if unchecked := [name for name, task in tasks if task.reason and not task.parts]:
            finding += f"; not checked, for lack of a score: {', '.join(unchecked)}"
        checks.append(_check(condition, True, finding))
    else:
        checks.append(_check(condition, False, "no score can be compared"))
    return _gate(checks)


def gate_lines(gate: Gate) -> Iterator[str]:
    for check in gate["checks"]:
        yield f"{'Met' if check['passed'] else 'NOT MET'}: {check['condition']} ({check['found']})"


def format_near(value: float, limit: float) -> str:
    """Format a value with enough decimals to show on which side of `limit` it lies.

    >>> format_near(79.99912, 80), format_near(71.2345, 80), format_near(80.0, 80)
    ('79.999', '71.23', '80')
    """
    enough = (n for n in range(2, 9) if (round(value, n) - limit) * (value - limit) > 0)
    return f"{round(value, next(enough, 9)):z.12g}"


def _check(condition: str, passed: bool, found: str) -> dict[str, Any]:
    return {"condition": condition, "passed": passed, "found": found}


def _gate(checks: list[dict[str, Any]]) -> Gate:
    return {"passed": all(check["passed"] for check in checks), "checks": checks}


def _completeness_checks(runs: Mapping[str, EvalResult]) -> list[dict[str, Any]]:
    incomplete = (name for name, result in runs.items() if not result.complete)
    fix = "repeat its command to finish it"
    return [_check(f"{name} is complete", False, fix) for name in incomplete]


def _figures(result: EvalResult) -> dict[str, float | str]:
    """Return every name that a condition may hold, with its value or the reason it has none."""
    benchmark = result.benchmark
    undefined = "it is undefined, or a score that it rests on is lacking"
    figures: dict[str, float | str] = {
        name: score.value if score else undefined for name, score in result.aggregates.items()
    }
    for name in benchmark.task_names:
        values: dict[str, float | None] = dict.fromkeys(
            (*benchmark.display.columns, *benchmark.display.parts)
        )
        why, score = f"the run has no {name}", None
        if task := result.tasks.get(name):
            why, score = (task.reason or undefined).rstrip("."), task.score
            values |= {**task.status_counts, **task.columns, **task.counts, **task.parts}
        values["score"] = score.value if score else None
        figures[name] = score.value if score else why
        figures |= {f"{name}.{part}": why if v is None else v for part, v in values.items()}
    for name, value in list(figures.items()):
        task_name, _, part = name.partition(".")
        estimate = result.estimates.get(task_name if part in ("score", "overall") else name)
        if estimate is not None:
            span: Sequence[float | str] = confidence_interval(estimate)
        else:
            why = "it has no interval" if result.complete else "the run is incomplete"
            span = [value if isinstance(value, str) else why] * 2
        figures |= {f"{name}.{end}": at for end, at in zip(_ENDS, span, strict=True)}
    return figures


def _look_up(name: str, figures: Mapping[str, float | str], result: EvalResult) -> float | str:
    if name in figures:
        return figures[name]
    task, _, part = name.partition(".")
    if task in result.benchmark.task_names and isinstance(why := figures[task], str):
        # Which parts a task can have is known only from those that it has.
        parts = [known.partition(".")[2] for known in figures if known.startswith(f"{task}.")]
        unscored = task not in result.tasks or not result.tasks[task].parts
        if part.partition(".")[0] in result.aggregates or (
            unscored and part and not get_close_matches(part, parts, 1, 0.65)
        ):
            return why
    lowered = {known.lower(): known for known in figures}
    near = get_close_matches(name.lower(), lowered, 1)
    as_part = [known for low, known in lowered.items() if low.endswith(f".{name.lower()}")]
    hint = next(iter([*as_part, *(lowered[each] for each in near)]), None)
    names = ", ".join(known for known in figures if "." not in known)
    fix = f"Use one of {names}; or TASK.PART; with .low or .high for an end of its interval."
    raise InputError(
        f'--require: {result.benchmark.name} has no score "{name}".',
        f'did you mean "{hint}"? {fix}' if hint else fix,
    )
