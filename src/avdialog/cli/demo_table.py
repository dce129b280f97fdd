"""The demo's table, and the sentences that say what it shows."""

from collections.abc import Iterator, Sequence

from avdialog.base.mappings import grouped
from avdialog.cli.demo import DemoRow, Measurement
from avdialog.reports.report import align_table

_NOT_ABOVE = {"at": "Cannot be told from chance", "below": "Below chance"}


def demo_lines(rows: Sequence[DemoRow], *, quick: bool) -> Iterator[str]:
    """Yield the table, and what can be concluded from it."""
    header = [
        "Task",
        "Items",
        "Chance",
        "Random guesser" if quick else "Small model",
        "Without",
        "",
    ]
    table = [header, *map(_cells, rows)]
    has_ablation = any(row.ablation for row in rows)
    yield from align_table([cells if has_ablation else cells[:-2] for cells in table])
    yield ""
    groups = grouped((_conclusion(row), row.task.benchmark) for row in rows)
    yield from (f"{said}: {', '.join(names)}." for said, names in groups.items())
    for row in rows:
        if row.ablation and row.ablation.items != row.whole.items:
            task = row.task
            yield f"Without {task.without}, {task.benchmark} has {row.ablation.items} items."
    yield "Scores are 0 to 100, with 95% intervals. A chance level with ~ is of sampled guesses."
    yield "The items are generated, not the papers' data."


def _cells(row: DemoRow) -> list[str]:
    task, whole = row.task, row.whole
    return [
        f"{task.benchmark}: {task.asks}",
        str(whole.items),
        f"{'~' * whole.chance.sampled}{whole.chance.value:.0f}",
        _score_text(whole),
        *((task.without, _score_text(row.ablation)) if row.ablation else ("", "")),
    ]


def _score_text(measured: Measurement) -> str:
    if (score := measured.score) is None or measured.standing == "unscored":
        return "incomplete"
    return f"{score.value:.0f} ({score.low:.0f} to {score.high:.0f})"


def _conclusion(row: DemoRow) -> str:
    whole, *ablation = (each.standing for each in row.measurements)
    if "unscored" in (whole, *ablation):
        return "No conclusion, since a run is incomplete"
    if whole != "above":
        return _NOT_ABOVE[whole]
    if not ablation:
        return "Above chance, by luck"
    if ablation == ["above"]:
        return "Above chance, even without what it should need"
    return "Above chance, but not once the sound or picture is taken away"
