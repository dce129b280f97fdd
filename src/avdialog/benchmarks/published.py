"""A paper's own figures, from the `published.csv` beside its benchmark's module."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path


@dataclass(frozen=True)
class PaperComparison:
    """A paper's rows, and how a run differs from those that gave them."""

    #: Published scores by model, then by the name of an aggregate.
    published: Mapping[str, Mapping[str, float]]
    differences: Sequence[str]


@dataclass(frozen=True)
class Published:
    """The figures of a benchmark's paper."""

    #: The lines that start with `#`: the source, and why the figures are not ranked with ours.
    credit: list[str]
    #: By metric, then by model and its group, then by task or aggregate, to the paper's digits.
    figures: dict[str, dict[tuple[str, str], dict[str, Decimal]]]


def read_published(module: str) -> Published | None:
    """Read the figures beside `module`, which is any file in the benchmark's folder."""
    path = Path(module).with_name("published.csv")
    if not path.is_file():
        return None
    lines = path.read_text(encoding="utf-8").splitlines()
    published = Published([line[1:].strip() for line in lines if line.startswith("#")], {})
    for row in csv.DictReader(line for line in lines if not line.startswith("#")):
        models = published.figures.setdefault(row["metric"], {})
        models.setdefault((row["model"], row["group"]), {})[row["task"]] = Decimal(row["value"])
    return published
