"""A page's plots of scores by difficulty, subtask or another category, with runs side by side."""

from collections.abc import Iterator, Mapping, Sequence

from avdialog.benchmarks.breakdowns import ROW_NAMES
from avdialog.benchmarks.metric import SCORE
from avdialog.reports.html.charts import ChartLine, ChartRow
from avdialog.reports.legend import describe
from avdialog.reports.scoreboard import Scoreboard, ScoreboardRun
from avdialog.scoring.figures import IntervalEstimate

_Figures = Mapping[str, IntervalEstimate]


def breakdown_charts(board: Scoreboard) -> dict[str, list[ChartRow]]:
    """Return by title the rows of each breakdown that any of the runs has."""
    charts: dict[str, dict[str, dict[str, list[_Figures]]]] = {}
    for number, entry in enumerate(board.entries):
        for detail in entry.result.details.values():
            for task, names in detail.facts.get(ROW_NAMES, {}).items():
                categories = charts.setdefault(detail.title, {}).setdefault(task, {})
                for category, name in names.items():
                    by_run = categories.setdefault(category, [{}] * len(board.entries))
                    by_run[number] = detail.rows[name]
    return {title: list(_rows(board, title, tasks)) for title, tasks in charts.items()}


def _rows(
    board: Scoreboard, title: str, tasks: Mapping[str, Mapping[str, Sequence[_Figures]]]
) -> Iterator[ChartRow]:
    benchmark = board.benchmark
    for task, categories in tasks.items():
        for category, by_run in categories.items():
            known = [name for row in by_run for name in row if row[name].value is not None]
            shown = SCORE if SCORE in known else next(iter(known), SCORE)
            of = [describe(benchmark, task).heading] if len(benchmark.task_names) > 1 else []
            of += [] if shown == SCORE else [describe(benchmark, shown).title]
            runs = zip(board.entries, by_run, strict=True)
            lines = [_line(*each, title, task, shown) for each in runs]
            yield ChartRow(f"{task}, {category}", category, ": ".join(of), lines)


def _line(entry: ScoreboardRun, figures: _Figures, title: str, task: str, shown: str) -> ChartLine:
    figure = figures.get(shown, IntervalEstimate())
    if figure.value is not None:
        return ChartLine(figure, None, figure.n, entry.is_partial(task))
    why = "the run has no scored reply of this kind"
    if all(detail.title != title for detail in entry.result.details.values()):
        why = "the run has no such breakdown"
    return ChartLine(None, entry.result.why_missing(task) or why, 0, is_partial=False)
