"""Helpers that MULTI-Bench's metrics share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.benchmark import MultiSettings
from avdialog.benchmarks.multi.scoring import diagnostics
from avdialog.benchmarks.multi.tasks import DIALOGUE, SPOKEN
from avdialog.benchmarks.registry import make_benchmark
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.data.items import Item
from avdialog.metrics import benchmark
from avdialog.metrics.base import read_items
from avdialog.runs.manifest import AssessorRecord, Manifest
from avdialog.scoring.figures import IntervalEstimate

#: The keywords of the module `multi`.
KEYWORDS = (*benchmark.KEYWORDS, *MultiSettings.model_fields)


def dialogue_items(
    references: Sequence[Any], inputs: Any = None, tasks: Sequence[str] = SPOKEN, **defaults: Any
) -> list[Item]:
    """Parse references into dialogue items. None stands for a dialogue with no labels."""
    given: list[Any] = [{} if reference is None else reference for reference in references]
    items = read_items(make_benchmark("multi"), given, {"task": DIALOGUE, **defaults}, inputs)
    if other := next((item for item in items if item.task not in tasks), None):
        raise InputError(
            f"{other.key} is not a dialogue.", f"give rows of {' or '.join(tasks)}, or dicts."
        )
    return items


def speech_by_language(
    talks: Sequence[diagnostics.FinishedDialogue], role: str
) -> dict[str, IntervalEstimate]:
    """Return by language the figure that `role`'s verdicts give in the speech table."""
    record = AssessorRecord(label=role, settings={}, judge=False, folder=role)
    manifest = Manifest.model_construct(assessors={role: record})
    rows = diagnostics.speech_table(talks, TrialOutputs({}, {}, {}, (), ()), manifest).rows
    return {lang: figure for lang, row in rows.items() for figure in row.values()}


def headline(figure: IntervalEstimate) -> dict[str, Any]:
    """Return a figure as a metric's `score`, confidence interval and count."""
    return {"score": figure.value, "low": figure.low, "high": figure.high, "n": figure.n}


def per_language(figures: Mapping[str, IntervalEstimate]) -> dict[str, Any]:
    """Return a metric's result by language.

    As in the report, languages are never pooled, so `score` is set only if there is just one.
    """
    only = next(iter(figures.values())) if len(figures) == 1 else IntervalEstimate()
    several = "there are several languages, and each has its own figure in `by_language`"
    return headline(only) | {
        "n": sum(figure.n for figure in figures.values()),
        "by_language": {lang: asdict(figure) for lang, figure in figures.items()},
        "reason": None if only.n else several if figures else "nothing can be scored",
    }
