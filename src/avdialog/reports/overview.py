"""Many runs in one table: their models against their benchmarks' scores."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from avdialog.base.errors import first_few
from avdialog.base.mappings import grouped
from avdialog.benchmarks.metric import Display, Metric
from avdialog.reports.chance import chance_levels, chance_notes, chance_text
from avdialog.reports.conditions import differences
from avdialog.reports.contradictions import MARK
from avdialog.reports.legend import MARKS, USUAL_SCALE, describe, terms
from avdialog.reports.media_digests import replaced_file
from avdialog.reports.report import align_table, blocks_text, report_notes
from avdialog.reports.result import EvalResult, Score, usage_lines
from avdialog.reports.scoreboard import interval_text, score_label, value_text

INCOMPLETE, UNLIKE = "*", "^"
#: So many runs of one benchmark fit side by side, and so can show all their scores.
_MOST_SIDE_BY_SIDE = 4
_MOST_NOTES, _MOST_NAMES = 20, 3
#: Of output that goes to no terminal.
_WIDTH = 120
_INTERVAL = re.compile(r" (\(-?[\d.]+ to -?[\d.]+\))$")


@dataclass(frozen=True, eq=False)
class OverviewRun:
    """One run's place in the table. Without a report it has failed, or was not begun."""

    model: str
    benchmark: str
    report: Mapping[str, Any] | None
    error: str | None = None
    step: int | None = None
    series: str = ""
    #: Whether its checkpoint is gone, so that it cannot follow a change of the plan.
    gone: bool = False

    def __str__(self) -> str:
        return f"{self.model} on {self.benchmark}"

    @property
    def result(self) -> EvalResult | None:
        """None for a benchmark file's stored scores, or a copy of a report."""
        return getattr(self.report, "result", None)

    @property
    def is_incomplete(self) -> bool:
        return bool(self.report and not self.report["complete"])

    def score(self, name: str) -> Score | None:
        """Return the score of a task, a `TASK.PART` or an aggregate, if the run has it."""
        if self.result or not self.report:
            return self.result.score(name) if self.result else None
        summary, task = self.report["summary"], self.report["tasks"].get(name)
        if task:
            return (
                None if task["score"] is None else Score(task["score"], task["low"], task["high"])
            )
        value = summary.get(name)
        return None if value is None else Score(value, *summary["intervals"].get(name, ()))

    def is_contradicted(self, name: str) -> bool:
        return bool(self.report and name in self.report.get("contradicted", ()))


@dataclass(frozen=True)
class BenchmarkRuns:
    """The runs of one benchmark."""

    name: str
    runs: Sequence[OverviewRun]

    @cached_property
    def reported(self) -> list[tuple[OverviewRun, Mapping[str, Any]]]:
        return [(run, run.report) for run in self.runs if run.report]

    @cached_property
    def usual(self) -> OverviewRun | None:
        """The first run with the signature that most complete runs of present models have."""
        reported = [each for each in self.reported if not each[0].gone] or self.reported
        counts: Counter[str] = Counter()
        for _, report in reported:
            counts[report["signature"]] += 1 + len(self.runs) * report["complete"]
        best = max(reported, key=lambda each: counts[each[1]["signature"]], default=None)
        return best[0] if best else None

    @property
    def result(self) -> EvalResult | None:
        """The result of its usual run, if there is one."""
        return self.usual.result if self.usual else None

    @cached_property
    def differences(self) -> dict[OverviewRun, str]:
        """What each run that cannot be ranked with the usual one has in its place."""
        usual = self.usual
        found = {run: "; ".join(_differences(run, usual)) for run, _ in self.reported if usual}
        return {run: what for run, what in found.items() if what}

    @cached_property
    def scores(self) -> list[str]:
        """The names of the aggregates, tasks and headline parts that any run has a score for."""
        reports = [report for _, report in self.reported]
        fixed = ("intervals", "approximate")
        names = [name for report in reports for name in report["summary"] if name not in fixed]
        parts = [*self._display.parts]
        parts += [name.partition(".")[2] for name in self._display.headline if "." in name]
        for task in self._tasks:
            names += [task, *(f"{task}.{part}" for part in parts)]
        return [name for name in dict.fromkeys(names) if any(r.score(name) for r in self.runs)]

    def headline(self) -> list[str]:
        """Return its main score, and for runs that lack it, their other headlines or tasks."""
        names, shown = self._display.headline, list[str]()
        left = [run for run, _ in self.reported if not run.is_incomplete] or self.runs
        parts = [name for name in self.scores if name.partition(".")[0] in self._tasks]
        for some in (names[:1], names, self._tasks, parts):
            shown += [name for name in some if any(run.score(name) for run in left)]
            left = [run for run in left if not any(map(run.score, shown))]
        return shown or [next(iter(names), "")]

    def metric(self, name: str) -> Metric:
        return self.result.benchmark.get_metric(name) if self.result else Metric(name)

    def title(self, name: str, *, full: bool = False) -> str:
        """Return a score's heading, with its unit and direction unless those are the usual.

        A page has room for its `full` name.
        """
        metric = self.metric(name)
        approximate = {n for _, each in self.reported for n in each["summary"]["approximate"]}
        title = score_label(name or "score", self._tasks, approximate)
        remarks = [metric.unit] if metric.unit not in ("", "points") else []
        if full and name and self.result:
            title = describe(self.result.benchmark, name).heading
            remarks += ["approximate"] if name in approximate else []
        remarks += [] if metric.higher_is_better else ["lower is better"]
        return f"{title} ({', '.join(remarks)})" if remarks else title

    def cell(self, run: OverviewRun | None, name: str) -> str:
        """Return a score with its interval and marks, or the word for its absence."""
        if not (run and run.report):
            return "failed" if run and run.error else "not run"
        marks = INCOMPLETE * run.is_incomplete
        if (score := run.score(name)) is None:
            return "n/a" + marks
        marks += MARK * run.is_contradicted(name) + UNLIKE * (run in self.differences)
        interval = interval_text(score)
        return value_text(score) + marks + (f" ({interval})" if interval else "")

    def chance(self, name: str) -> str:
        """Return the chance level under the usual run's conditions."""
        level = chance_levels(self.result).get(name) if self.result else None
        return chance_text(level) if level else "-"

    def items(self, name: str) -> str:
        """Return the number of items behind a score, or the range of it over the runs."""
        counts = {r.result.scored_items(name) for r in self.runs if r.result and r.score(name)}
        ends = dict.fromkeys((min(counts), max(counts))) if counts else ()
        return " to ".join(f"{count:,}" for count in ends) or "-"

    def side_by_side(self, *, full: bool = False) -> list[list[str]]:
        """Return the cells of all its scores, with a column for each run."""
        rows = (
            [
                self.title(n, full=full),
                *(self.cell(run, n) for run in self.runs),
                self.chance(n),
                self.items(n),
            ]
            for n in self.scores or self.headline()
        )
        return [[self.name, *(run.model for run in self.runs), "Chance", "Items"], *rows]

    def terms(self, names: Sequence[str]) -> dict[str, str]:
        """Return what some of its scores are, by their headings."""
        labels = {name: score_label(name, self._tasks, ()) for name in names if name}
        return terms(self.result.benchmark, labels) if self.result else {}

    def chance_notes(self, names: Sequence[str]) -> Iterator[str]:
        """Yield how the chance levels of some of its scores were found."""
        labels = {n: score_label(n, self._tasks, ()) for n in names if self.chance(n) != "-"}
        return chance_notes([self.result] if self.result else [], labels)

    def conditions(self) -> list[str]:
        """Return the data and the signature of its usual run."""
        report = self.usual and self.usual.report
        return [f"Data: {report['source']}", f"Signature: {report['signature']}"] if report else []

    @cached_property
    def _tasks(self) -> list[str]:
        return list(dict.fromkeys(task for _, report in self.reported for task in report["tasks"]))

    @property
    def _display(self) -> Display:
        return self.result.benchmark.display if self.result else Display()


def _differences(run: OverviewRun, usual: OverviewRun) -> Iterator[str]:
    if not (run.result and usual.result):
        own, other = (each.report and each.report["signature"] for each in (run, usual))
        yield from [f"the signature {own}"] if own != other else []
        return
    for each in differences(usual.result.signature, run.result.signature, run.result.benchmark):
        yield f'"{each.label}" is {each.second} here, and {each.first} there'
    if run is not usual and (file := replaced_file([(usual.result, run.result)])):
        yield f"{file} had other bytes"


class Overview:
    """Runs with a row for each model. `str()` gives the table with its notes."""

    def __init__(self, runs: Sequence[OverviewRun], *, all_scores: bool = False) -> None:
        self.runs, self._all_scores = runs, all_scores
        by_benchmark = grouped((run.benchmark, run) for run in runs)
        self.benchmarks = [BenchmarkRuns(*each) for each in by_benchmark.items()]

    def __str__(self) -> str:
        return blocks_text(self.blocks())

    def blocks(self) -> list[list[str]]:
        """Return the lines of the table, of its notes, and of the usage and the conditions."""
        cells = self.benchmarks[0].side_by_side() if self._all_scores else self.cells()
        notes = self.run_notes()
        if (more := len(notes) - _MOST_NOTES) > 0:
            notes[_MOST_NOTES:] = [f"{more:,} more notes are in the runs' own reports."]
        notes = [*self.legend(cells), *self.faults(), *notes]
        notes.append("`avdialog report RUN` gives one run's tasks, counts and breakdowns.")
        footer = list(self.usage())
        for each in (each for each in self.benchmarks if each.usual):
            names = each.scores if self._all_scores else each.headline()
            title = f": {each.result.benchmark.title}" if each.result else ""
            meanings = (f"{label}: {text}" for label, text in each.terms(names).items())
            lines = (*meanings, *each.chance_notes(names), *each.conditions())
            footer += [each.name + title, *(f"  {line}" for line in lines)]
        width = shutil.get_terminal_size((_WIDTH, 0)).columns
        return [*_fitted(cells, width), [f"- {note}" for note in notes], footer]

    def cells(self, *, full: bool = False) -> list[list[str]]:
        """Return two rows of headings, then each model's headline scores."""
        columns = [(each, name) for each in self.benchmarks for name in each.headline()]
        steps = {run.model: run.step for run in self.runs}
        runs = {(run.model, run.benchmark): run for run in self.runs}
        rows = [
            ["", "", *(each.name for each, _ in columns)],
            ["Model", "Step", *(each.title(name, full=full) for each, name in columns)],
        ]
        for model, step in steps.items():
            cells = (each.cell(runs.get((model, each.name)), name) for each, name in columns)
            rows.append([model, "" if step is None else f"{step:,}", *cells])
        rows.append(["Chance", "", *(each.chance(name) for each, name in columns)])
        rows.append(["Items", "", *(each.items(name) for each, name in columns)])
        has_steps = any(step is not None for step in steps.values())
        return rows if has_steps else [[row[0], *row[2:]] for row in rows]

    def legend(self, cells: Sequence[Sequence[str]]) -> Iterator[str]:
        """Yield what the table's brackets and marks mean."""
        shown = [cell for row in cells for cell in row[1:]]
        yield f"Scores are {USUAL_SCALE}, unless a heading says otherwise."
        yield "In brackets are 95% intervals. `avdialog compare` tells whether two runs differ."
        if any(cell.startswith("n/a") for cell in shown):
            yield "n/a is a score that the run does not have. Its notes say why."
        if "-" in shown:
            yield "A dash is a chance level that cannot be measured, or a count that is not known."
        for mark in (mark for mark in "≈≥" if any(cell.startswith(mark) for cell in shown)):
            yield f'"{mark}": {MARKS[mark]}'
        if any(run.is_incomplete for run in self.runs):
            yield f"{INCOMPLETE} marks an incomplete run, whose scores lack some items."

    def faults(self) -> Iterator[str]:
        """Yield why runs failed, and why others cannot be ranked with the rest."""
        failed = _gathered((run, run.error) for run in self.runs if run.error)
        yield from (f"{self._names(runs)} failed: {error}" for error, runs in failed.items())
        for each in self.benchmarks:
            for what, runs in _gathered(iter(each.differences.items())).items():
                yield f"{UNLIKE} {self._names(runs)} cannot be ranked with {each.usual}: {what}."

    def run_notes(self) -> list[str]:
        """Return the runs' own notes, each once. Those of incomplete or marked runs come first."""
        reported = [each for benchmark in self.benchmarks for each in benchmark.reported]
        reported.sort(key=lambda each: each[1]["complete"] and not each[1].get("contradicted"))
        notes = _gathered((run, note) for run, report in reported for note in _notes(run, report))
        return [f"{self._names(runs)}: {note}" for note, runs in notes.items()]

    def usage(self) -> Iterator[str]:
        """Yield what each party has used, over all the runs that have a report."""
        totals: dict[str, dict[str, Any]] = {}
        for report in (run.report for run in self.runs if run.report):
            for party, used in report["usage"].items():
                total = totals.setdefault(party, dict.fromkeys(used))
                total |= {n: (total[n] or 0) + v for n, v in used.items() if v is not None}
        return usage_lines(totals)

    def _names(self, runs: Sequence[OverviewRun]) -> str:
        """Name some runs briefly: by their benchmark or their model, if they are all of its."""
        if len(runs) == len(self.runs) > 1:
            return "All runs"
        left, names = dict.fromkeys(runs), []
        for field in ("benchmark", "model"):
            counts = Counter(getattr(run, field) for run in self.runs)
            for name, count in Counter(getattr(run, field) for run in left).items():
                if count == counts[name] and (count > 1 or len(self.benchmarks) == 1):
                    names.append(name)
                    left = {run: None for run in left if getattr(run, field) != name}
        return first_few([*names, *map(str, left)], _MOST_NAMES)


def _fitted(cells: Sequence[Sequence[str]], width: int) -> Iterator[list[str]]:
    """Yield a table's lines. A wide one has its intervals below, and then goes on in parts."""

    def fits(rows: Sequence[Sequence[str]]) -> bool:
        return max(map(len, align_table(rows))) <= width

    if not fits(cells):
        split = ([split_interval(cell) for cell in row] for row in cells)
        cells = [line for row in split for line in zip(*row, strict=True) if any(line)]
    start, count = 1, len(cells[0])
    while start < count:
        end = start + 1
        while end < count and fits([[row[0], *row[start : end + 1]] for row in cells]):
            end += 1
        yield align_table([[row[0], *row[start:end]] for row in cells])
        start = end


def split_interval(cell: str) -> tuple[str, str]:
    """Return a cell's score and its interval, which may be empty."""
    found = _INTERVAL.search(cell)
    return (cell[: found.start()], found[1]) if found else (cell, "")


def _notes(run: OverviewRun, report: Mapping[str, Any]) -> Iterator[str]:
    if report["model"] not in run.model:
        yield f"The model is {report['model']}."
    yield from (each["finding"] for each in report["details"].values() if each["finding"])
    yield from report_notes(report)


def _gathered(texts: Iterator[tuple[OverviewRun, str]]) -> dict[str, list[OverviewRun]]:
    return grouped((text, run) for run, text in dict.fromkeys(texts))


def overview_of(reports: Mapping[str, Mapping[str, Any]]) -> Overview:
    """Arrange reports, keyed by run folder, so that no two share a cell or pass for one model."""
    once = {Path(folder).expanduser().resolve(): folder for folder in reports}.values()
    runs = {f: OverviewRun(reports[f]["model"], reports[f]["benchmark"], reports[f]) for f in once}
    data = {f: run.result.run.manifest.data for f, run in runs.items() if run.result}
    versions = {(runs[f].benchmark, *each) for f in data for each in data[f].fingerprints.items()}
    counts = Counter((benchmark, task) for benchmark, task, _ in versions)
    on_several_datasets = {benchmark for (benchmark, _), count in counts.items() if count > 1}
    rows: dict[tuple[str, str, int], list[str]] = {}
    taken: Counter[tuple[str, str, str]] = Counter()
    for folder, run in runs.items():
        if folder in data and run.benchmark in on_several_datasets:
            name = f"{run.benchmark} ({Path(data[folder].location).name})"
            runs[folder] = run = replace(run, benchmark=name)
        taken[cell := (run.model, _weights(run), run.benchmark)] += 1
        rows.setdefault((*cell[:2], taken[cell]), []).append(folder)
    namesakes = Counter(model for model, *_ in rows)
    paths = {folder: Path(folder).expanduser().absolute() for folder in reports}
    shared = os.path.commonpath([path.parent for path in paths.values()])
    for (model, *_), folders in rows.items():
        where = ", ".join(paths[folder].relative_to(shared).as_posix() for folder in folders)
        for folder in folders if namesakes[model] > 1 else ():
            runs[folder] = replace(runs[folder], model=f"{model} ({where})")
    is_small = (
        len({run.benchmark for run in runs.values()}) == 1 and len(runs) <= _MOST_SIDE_BY_SIDE
    )
    return Overview(list(runs.values()), all_scores=is_small)


def _weights(run: OverviewRun) -> str:
    """Return what tells two models of one name apart, as when a checkpoint was overwritten."""
    facts = run.result.run.manifest.model.facts if run.result else {}
    return str(facts.get("answer", facts).get("revision"))
