"""The funnel: how many inputs each stage received, kept and dropped."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from avdialog.base.progress import printable
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    REVIEW,
    SOURCE,
    SPEAKERS,
    number,
)
from avdialog.mining.survey import CONVERSATIONS, SEARCHES, TURNS, VIDEOS, Outcome

#: Where the unit changes, what one row kept is split into what the next takes in.
ROWS = (
    (SOURCE, SEARCHES),
    (SOURCE, VIDEOS),
    (LISTEN, VIDEOS),
    (SPEAKERS, VIDEOS),
    (FILTER, CONVERSATIONS),
    (FILTER, TURNS),
    (CONTRAST, TURNS),
    (REVIEW, TURNS),
)
_ERRORS_SHOWN = 5


def count(outcomes: Iterable[Outcome]) -> list[dict[str, Any]]:
    """Return the funnel's rows: counts of outcomes for each stage and unit."""
    grouped: dict[tuple[str, str], list[Outcome]] = {row: [] for row in ROWS}
    for outcome in outcomes:
        grouped[outcome.stage, outcome.unit].append(outcome)
    rows: list[dict[str, Any]] = []
    for (stage, unit), some in grouped.items():
        if unit == SEARCHES and not some:
            continue
        states = Counter(outcome.state for outcome in some)
        reasons = Counter(outcome.reason for outcome in some if outcome.state == "dropped")
        if rows:
            rows[-1]["gives"] = len(some)
        rows.append(
            {
                "number": number(stage),
                "stage": stage,
                "unit": unit,
                "in": len(some),
                "kept": states["kept"],
                "dropped": dict(sorted(reasons.items())),
                "error": states["error"],
                "pending": states["pending"],
                "gives": states["kept"],
            }
        )
    return rows


class Funnel(dict[str, Any]):
    """The result of `mine`, as `--json` prints it. `str()` gives the table."""

    def __str__(self) -> str:
        lines = [*_table(self["stages"]), ""]
        for error in self["errors"][:_ERRORS_SHOWN]:
            where = ", ".join(filter(None, (error["file"], error["part"])))
            lines.append(f"Error in stage {number(error['stage'])}, {where}: {error['detail']}")
        for party, used in self["usage"].items():
            cost = "" if used["cost"] is None else f", costing {used['cost']:,.4f}"
            tokens = f"{used['input_tokens']:,} input and {used['output_tokens']:,} output tokens"
            lines.append(f"Used by {party}: {tokens}{cost}.")
        lines.append(f"Every drop and error is listed in {self['drops']}.")
        return printable("\n".join([*lines, *self["notes"], f"Next: {self['next']}"]))


def _table(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    form = "{:<12}{:<14}{:>7}{:>7}{:>9}{:>7}{:>9}  {}"
    yield form.format("stage", "unit", "in", "kept", "dropped", "error", "pending", "").rstrip()
    for row, after in zip(rows, [*rows[1:], rows[-1]], strict=True):
        reasons = ", ".join(f"{reason} {n}" for reason, n in row["dropped"].items())
        counts = row["in"], row["kept"], sum(row["dropped"].values()), row["error"], row["pending"]
        name = f"{row['number']} {row['stage']}"
        yield form.format(name, row["unit"], *counts, reasons).rstrip()
        if after["unit"] != row["unit"]:
            yield f"{'':12}kept {row['unit']}: {row['kept']} -> {after['unit']}: {row['gives']}"
