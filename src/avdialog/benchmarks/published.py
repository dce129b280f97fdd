"""A paper's own figures, from the `published.csv` beside its benchmark's module."""

import csv
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path


@dataclass(frozen=True)
class Published:
    #: The lines that start with `#`: the source, and why the figures are not ranked with ours.
    credit: list[str]
    #: By metric, then by model and its group, then by task or aggregate, to the paper's digits.
    figures: dict[str, dict[tuple[str, str], dict[str, Decimal]]]


def read_published(module: str) -> Published | None:
    """`module` is the path of any file in the benchmark's folder."""
    path = Path(module).with_name("published.csv")
    if not path.is_file():
        return None
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    found = Published([line[1:].strip() for line in lines if line.startswith("#")], {})
    for row in csv.DictReader(line for line in lines if not line.startswith("#")):
        models = found.figures.setdefault(row["metric"], {})
        models.setdefault((row["model"], row["group"]), {})[row["task"]] = Decimal(row["value"])
    return found
