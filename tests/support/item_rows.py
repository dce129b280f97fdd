"""A run's items by key, checked against its report."""

from collections import Counter
from statistics import fmean

import pytest

import avdialog


def checked_rows(report, pooled=(), within=1e-6):
    """Return the rows by key and variant. Each task but the `pooled` must be its items' mean."""
    rows = avdialog.items(report).to_list()
    for name, task in report["tasks"].items():
        own = [r for r in rows if r["task"] == name and r["variant"][:7] in ("", "repeat=")]
        assert len(own) == task["items"] * report.result.run.manifest.repeats, name
        statuses = Counter(row["status"] for row in own)
        # With one verdict failed and another to come, the report counts an item as both.
        assert statuses["failed"] == task["failed"] >= task["pending"] - statuses["pending"] >= 0
        scores = [row["score"] for row in own if row["score"] is not None]
        assert bool(scores) == (task["score"] is not None), name
        if scores and name not in pooled:
            assert fmean(scores) == pytest.approx(task["score"], abs=within), name
    return {f"{row['key']} {row['variant']}".strip(): row for row in rows}


def cells(row, names):
    return tuple(row[name] for name in names.split())
