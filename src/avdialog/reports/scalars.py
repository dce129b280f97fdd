"""A report as named numbers, for experiment trackers."""

import re
from collections.abc import Mapping
from typing import Any

from avdialog.base.writers import digest

#: The scalar that is 1 for a complete run, and otherwise 0.
COMPLETE = "complete"
# MLflow takes 250 characters for a whole name.
_MAX_PART_CHARS = 100


def scalars_of(report: Mapping[str, Any], name: str) -> dict[str, float]:
    """Return the scores and interval ends of a report's tasks and aggregates.

    A curve has no room for a note. So a score is left out if it lacks items, or is contradicted.
    """
    tasks, summary = report["tasks"], report["summary"]
    whole = {
        task: (each["score"], each["low"], each["high"])
        for task, each in tasks.items()
        if report["complete"] or not (each["failed"] or each["pending"])
    }
    if len(whole) == len(tasks):
        whole |= {
            aggregate: (value, *summary["intervals"].get(aggregate, (None, None)))
            for aggregate, value in summary.items()
            if isinstance(value, int | float)
        }
    scalars = {
        scalar_name(name, score) + suffix: float(value)
        for score, values in whole.items()
        if score not in report.get("contradicted", ())
        for suffix, value in zip(("", "_low", "_high"), values, strict=True)
        if value is not None
    }
    return {**scalars, scalar_name(name, COMPLETE): float(report["complete"])}


def scalar_name(*parts: str) -> str:
    """Join names into one that TensorBoard, W&B, MLflow and trackio all take. No two become one.

    >>> scalar_name("avi", "L1"), scalar_name("my data", "../声")
    ('avi/L1', 'my_data-d98e27/____-96a047')
    """
    plain = [re.sub(r"[^A-Za-z0-9_-]", "_", part)[:_MAX_PART_CHARS] for part in parts]
    return "/".join(
        new if new == old else f"{new}-{digest(old)[:6]}"
        for old, new in zip(parts, plain, strict=True)
    )
