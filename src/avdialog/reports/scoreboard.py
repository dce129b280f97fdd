"""Runs of one benchmark side by side, as pages and table files show them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.benchmarks.base import Benchmark
from avdialog.reports.media_digests import replaced_media
from avdialog.reports.result import Report
from avdialog.reports.tables import detail_title
from avdialog.scoring.statistics import confidence_interval


@dataclass(frozen=True)
class ScoreboardCell:
    value: float | None = None
    low: float | None = None
    high: float | None = None
    #: Whether items that failed or are not done yet are left out of it.
    partial: bool = False
    #: Why it has no value, if that is known.
    reason: str | None = None

    def number(self) -> str:
        value = self.value
        return "" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"

    def span(self) -> str:
        if self.low is None or self.high is None:
            return ""
        digits = 2 if self.high < 10 else 1  # seconds need the second decimal
        return f"{self.low:.{digits}f} to {self.high:.{digits}f}"


@dataclass(frozen=True)
class ScoreboardRun:
    folder: str
    #: The model's name, with the run's where that alone would not tell it from another.
    label: str
    report: Report

    def score(self, name: str) -> ScoreboardCell:
        """Of a task, a part of one as `TASK.PART`, or an aggregate."""
        task, _, part = name.partition(".")
        if (found := self.report["tasks"].get(task)) is None:
            summary = self.report["summary"]
            return ScoreboardCell(summary.get(name), *summary["intervals"].get(name, ()))
        partial = bool(found["failed"] or found["pending"])
        if not part:
            return ScoreboardCell(
                found["score"], found["low"], found["high"], partial, found["reason"]
            )
        if (values := self.report.made_from.estimates.get(name)) is not None:
            return ScoreboardCell(float(values[0]), *confidence_interval(values))
        return ScoreboardCell(found["parts"].get(part), partial=partial)

    def lacks(self) -> str | None:
        """What makes the run incomplete, if it is."""
        if self.report["complete"]:
            return None
        tasks = self.report["tasks"].values()
        failed, pending = (sum(task[count] for task in tasks) for count in ("failed", "pending"))
        if not failed + pending:
            return "requests of a side experiment failed or are not done yet"
        return f"{failed} failed and {pending} not done yet, which are left out of the scores"


@dataclass(frozen=True)
class Scoreboard:
    benchmark: Benchmark
    entries: Sequence[ScoreboardRun]

    def tasks(self) -> list[str]:
        run = {task for entry in self.entries for task in entry.report["tasks"]}
        return [task for task in self.benchmark.tasks if task in run]

    def aggregates(self) -> list[str]:
        summaries = (entry.report["summary"].items() for entry in self.entries)
        return list({n: n for s in summaries for n, v in s if not isinstance(v, dict | list)})

    def charts(self) -> dict[str, list[str]]:
        """The benchmark's own, without the parts of tasks that were not run."""
        tasks = self.tasks()
        return {
            heading: kept
            for heading, names in self.benchmark.charts.items()
            if (kept := [n for n in names if "." not in n or n.partition(".")[0] in tasks])
        }

    def label(self, name: str) -> str:
        task, _, part = name.partition(".")
        if task in self.benchmark.tasks:
            return f"{task}: {detail_title(part).replace('_', ' ')}" if part else task
        words = detail_title(name).replace("_", " ")
        return (
            words[0].upper() + words[1:] + " (approximate)" * (name in self.benchmark.approximate)
        )

    def differences(self) -> Iterator[tuple[str, list[str | None]]]:
        """Each part in which the signatures or the media differ, with each run's value."""
        signed = [
            dict(part.partition(":")[::2] for part in entry.report["signature"].split("|")[1:])
            for entry in self.entries
        ]
        for name in dict.fromkeys(name for parts in signed for name in parts):
            if len(set(values := [parts.get(name) for parts in signed])) > 1:
                yield name, values
        reports = [entry.report for entry in self.entries]
        media = [_other_media(report, reports[:number]) for number, report in enumerate(reports)]
        if any(media):
            yield "media", media


def _other_media(report: Report, earlier: Sequence[Report]) -> str | None:
    """No signature covers the media's bytes."""
    for names in (some for other in earlier for some in replaced_media(other, report).values()):
        return f"other bytes in {names[0]}"
    return None


def scoreboards(reports: Mapping[str, Report]) -> list[Scoreboard]:
    """One for each benchmark. `reports` are by their runs' folders."""
    if not reports:
        raise InputError("there is no run to show.", "name one or more.")
    same = defaultdict(list)
    for folder, report in reports.items():
        if not hasattr(report, "made_from"):
            raise InputError(
                f"the report of {folder} is a copy.", "pass the one that avdialog.report returned."
            )
        same[report["benchmark"]].append((folder, report))
    boards = []
    for runs in same.values():
        models = Counter(report["model"] for _, report in runs)
        names = Counter(Path(folder).name for folder, _ in runs)
        entries = []
        for folder, report in runs:
            name = Path(folder).name if names[Path(folder).name] == 1 else folder
            label = report["model"] + f" ({name})" * (models[report["model"]] > 1)
            entries.append(ScoreboardRun(folder, label, report))
        boards.append(Scoreboard(runs[0][1].made_from.benchmark, entries))
    return boards
