"""Conditions that a release must meet: `report --require` and `compare --max-drop`.

A gate is `{"passed": bool, "checks": [{"condition", "passed", "found"}]}`.
"""

import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from avdialog.base.errors import InputError
from avdialog.reports.compare import RunComparison
from avdialog.reports.result import Report
from avdialog.reports.run_diff import SCORING
from avdialog.scoring.statistics import TINY, confidence_interval

Gate = dict[str, Any]

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"([^\s<>=!]+)\s*([<>]=?)\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+))", re.ASCII)
_LONGEST = 200
_ENDS = ("low", "high")


@dataclass(frozen=True)
class GateCondition:
    name: str
    sign: str
    limit: float
    text: str

    def holds(self, value: float) -> bool:
        # 29 right of 100 is 28.999999999999996 to some formulas.
        return bool(_SIGNS[self.sign](round(value - self.limit, 9), 0))


def read_condition(text: str) -> GateCondition:
    """
    >>> read_condition(" overall.low >= 80").text
    'overall.low>=80'
    """
    if found := len(text) <= _LONGEST and _CONDITION.fullmatch(text.strip()):
        return GateCondition(found[1], found[2], float(found[3]), "".join(found.groups()))
    raise InputError(
        f'--require "{text[:_LONGEST]}" is not a condition.',
        "write a name, one of >= <= > <, and a number, in quotes so that the shell leaves the "
        "sign alone: --require 'overall>=80'. Repeat --require for each condition.",
    )


def check_conditions(report: Report, conditions: Sequence[GateCondition]) -> Gate:
    """A name that this benchmark cannot have is refused. One that has no value does not pass."""
    figures = _figures(report)
    checks = list(_incomplete({"the run": report["complete"]}))
    for condition in conditions:
        value = _look_up(condition.name, figures, report)
        if isinstance(value, str):
            checks.append(_check(condition.text, False, f"it has no value, since {value}"))
        else:
            passed = condition.holds(value)
            checks.append(
                _check(condition.text, passed, f"it is {_beside(value, condition.limit)}")
            )
    return _gate(checks)


def check_drop(compared: RunComparison, points: float) -> Gate:
    """No score in which more is better may fall by more than `points`, as measured."""
    if not (math.isfinite(points) and points >= 0):
        raise InputError(f"--max-drop cannot be {points}.", "give 0 or more points, such as 2.")
    runs = zip(("the first run", "the second run"), compared["runs"], strict=True)
    checks = list(_incomplete({name: run["complete"] for name, run in runs}))
    if unlike := [each["name"] for each in compared["settings"] if each["kind"] == SCORING]:
        found = f"they differ in {', '.join(unlike)}; give --rules or --judge, or judge one again"
        checks.append(_check("the runs are scored alike", False, found))
    checks += [_check(f"{name} is compared", False, why) for name, why in compared["lost"].items()]
    drops = {
        name: -row["difference"]
        for name, row in compared.rows()
        if row["low"] is not None and name not in compared.lower_is_better
    }
    condition = f"no score drops by more than {points:g}"
    if past := [name for name, drop in drops.items() if drop > points + TINY]:
        checks += [
            _check(condition, False, f"{name} drops by {_beside(drops[name], points)}")
            for name in past
        ]
    elif drops:
        worst = max(drops, key=drops.__getitem__)
        found = f"the largest drop is {_beside(drops[worst], points)}, in {worst}"
        found = found if drops[worst] > 0 else "none drops"
        tasks = compared["tasks"].items()
        if unchecked := [name for name, row in tasks if row["reason"] and not row["parts"]]:
            found += f"; not checked, for lack of a score: {', '.join(unchecked)}"
        checks.append(_check(condition, True, found))
    else:
        checks.append(_check(condition, False, "no score can be compared"))
    return _gate(checks)


def gate_lines(gate: Gate) -> Iterator[str]:
    for check in gate["checks"]:
        yield f"{'Met' if check['passed'] else 'NOT MET'}: {check['condition']} ({check['found']})"


def _beside(value: float, limit: float) -> str:
    """With enough decimals to show on which side of the limit it lies.

    >>> _beside(79.99912, 80), _beside(71.2345, 80), _beside(80.0, 80)
    ('79.999', '71.23', '80')
    """
    telling = (n for n in range(2, 9) if (round(value, n) - limit) * (value - limit) > 0)
    return f"{round(value, next(telling, 9)):z.12g}"


def _check(condition: str, passed: bool, found: str) -> dict[str, Any]:
    return {"condition": condition, "passed": passed, "found": found}


def _gate(checks: list[dict[str, Any]]) -> Gate:
    return {"passed": all(check["passed"] for check in checks), "checks": checks}


def _incomplete(runs: Mapping[str, bool]) -> Iterator[dict[str, Any]]:
    for name in (name for name, complete in runs.items() if not complete):
        yield _check(f"{name} is complete", False, "repeat its command to finish it")


def _figures(report: Report) -> dict[str, float | str]:
    """Every name that a condition may hold, with its value or why it has none."""
    made = report.made_from
    lacking = "it is undefined, or a score that it rests on is lacking"
    values = {n: v for n, v in report["summary"].items() if not isinstance(v, dict | list)}
    figures: dict[str, float | str] = {n: lacking if v is None else v for n, v in values.items()}
    for name in made.benchmark.tasks:
        task = report["tasks"].get(name, {"reason": f"the run has no {name}", "parts": {}})
        own = dict.fromkeys((*made.benchmark.columns, *made.benchmark.parts))
        own |= {n: v for n, v in task.items() if isinstance(v, int | float) and n not in _ENDS}
        why = (task["reason"] or lacking).rstrip(".")
        figures[name] = why if task.get("score") is None else task["score"]
        for part, value in (own | task["parts"] | {"score": task.get("score")}).items():
            figures[f"{name}.{part}"] = why if value is None else value
    for name, value in list(figures.items()):
        task, _, part = name.partition(".")
        values_of = made.estimates.get(task if part in ("score", "overall") else name)
        if values_of is not None:
            span: Sequence[float | str] = confidence_interval(values_of)
        else:
            why = "it has no interval" if report["complete"] else "the run is incomplete"
            span = [value if isinstance(value, str) else why] * 2
        figures |= {f"{name}.{end}": at for end, at in zip(_ENDS, span, strict=True)}
    return figures


def _look_up(name: str, figures: Mapping[str, float | str], report: Report) -> float | str:
    if name in figures:
        return figures[name]
    task, _, part = name.partition(".")
    if task in report.made_from.benchmark.tasks and isinstance(why := figures[task], str):
        # Which parts a task can have is known only from those that it has.
        own = [known.partition(".")[2] for known in figures if known.startswith(f"{task}.")]
        unscored = not report["tasks"].get(task, {}).get("parts")
        if part.partition(".")[0] in report["summary"] or (
            unscored and part and not get_close_matches(part, own, 1, 0.65)
        ):
            return why
    lowered = {known.lower(): known for known in figures}
    near = get_close_matches(name.lower(), lowered, 1)
    as_part = [known for low, known in lowered.items() if low.endswith(f".{name.lower()}")]
    hint = next(iter([*as_part, *(lowered[each] for each in near)]), None)
    names = ", ".join(known for known in figures if "." not in known)
    raise InputError(
        f'--require: {report["benchmark"]} has no score "{name}".',
        f'did you mean "{hint}"? ' * bool(hint)
        + f"Use one of {names}; or TASK.PART; with .low or .high for an end of its interval.",
    )
