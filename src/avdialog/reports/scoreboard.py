"""Runs of one benchmark side by side, as pages and table files show them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.mappings import grouped
from avdialog.benchmarks.base import Benchmark
from avdialog.reports.conditions import describe_part
from avdialog.reports.contradictions import mark_notes
from avdialog.reports.media_digests import replaced_file
from avdialog.reports.report import detail_title, score_title
from avdialog.reports.result import EvalResult, Score
from avdialog.reports.signature import differing_parts


def value_text(score: Score) -> str:
    """Format a score's value: a count as it is, and anything else with two decimals."""
    return str(score.value) if isinstance(score.value, int) else f"{score.value:.2f}"


def interval_text(score: Score) -> str:
    """Format a score's confidence interval, or return "" if it has none."""
    if score.low is None or score.high is None:
        return ""
    digits = 2 if score.high < 10 else 1  # seconds need the second decimal
    return f"{score.low:.{digits}f} to {score.high:.{digits}f}"


def score_label(name: str, tasks: Collection[str], approximate: Collection[str]) -> str:
    """Return the heading of one of `tasks`, of a `TASK.PART` or of an aggregate."""
    task, _, part = name.partition(".")
    if task in tasks:
        return f"{task}: {detail_title(part).replace('_', ' ')}" if part else task
    return score_title(name, approximate)


@dataclass(frozen=True)
class ScoreboardRun:
    """One run's column of a scoreboard."""

    folder: str
    #: The model's name, with the run's if another run has the same model.
    label: str
    result: EvalResult

    def is_partial(self, name: str) -> bool:
        """Return whether failed or pending items are left out of a task's or a part's score."""
        task = self.result.tasks.get(name.partition(".")[0])
        return bool(task and task.left_out)

    def mark_note(self) -> str | None:
        """Return the explanation of its contradicted scores' mark, if it has any."""
        return next(mark_notes(self.result.contradicted), None)

    def incomplete_reason(self) -> str | None:
        """Return why the run is incomplete, or None if it is complete."""
        if self.result.complete:
            return None
        tasks = self.result.tasks.values()
        pending = sum(task.pending for task in tasks)
        failed = 0 if self.result.signature.get("failed") else sum(task.failed for task in tasks)
        if not failed + pending:
            return "requests of a side experiment failed or are not done yet"
        return f"{failed} failed and {pending} not done yet, which are left out of the scores"


@dataclass(frozen=True)
class Scoreboard:
    """The runs of one benchmark, side by side."""

    benchmark: Benchmark
    entries: Sequence[ScoreboardRun]

    def tasks(self) -> list[str]:
        present = {task for entry in self.entries for task in entry.result.tasks}
        return [task for task in self.benchmark.task_names if task in present]

    def aggregates(self) -> list[str]:
        return list(dict.fromkeys(name for e in self.entries for name in e.result.aggregates))

    def charts(self) -> dict[str, list[str]]:
        """Return the benchmark's charts, without the parts of tasks that were not run."""
        tasks = self.tasks()
        return {
            heading: kept
            for heading, names in self.benchmark.display.charts.items()
            if (kept := [n for n in names if "." not in n or n.partition(".")[0] in tasks])
        }

    def label(self, name: str) -> str:
        approximate = [name] if self.benchmark.get_metric(name).approximate else []
        return score_label(name, self.benchmark.task_names, approximate)

    def differences(self) -> Iterator[tuple[str, list[str | None]]]:
        """Yield each signature part, or the media, in which the runs differ, with their values."""
        results = [entry.result for entry in self.entries]
        yield from differing_parts([dict(result.signature.parts) for result in results]).items()
        files = [replaced_file(product(results[:n], [each])) for n, each in enumerate(results)]
        if any(files):
            yield "media", [file and f"other bytes in {file}" for file in files]

    def differences_in_words(self) -> dict[str, dict[str, list[int]]]:
        """Return by heading each value of what the runs differ in, with the runs that have it."""
        found: dict[str, dict[str, list[int]]] = {}
        for name, values in self.differences():
            texts: dict[str | None, str] = {}
            for place, value in enumerate(values):
                part = describe_part(name, value, self.benchmark)
                if value not in texts:
                    text = (value or "the first run's") if name == "media" else part.text
                    # Only their digests differ.
                    same = sum(each.startswith(text) for each in texts.values())
                    if text in texts.values():
                        text += f" (variant {same + 1}, which differs in its content or settings)"
                    texts[value] = text
                found.setdefault(part.label, {}).setdefault(texts[value], []).append(place)
        return found


def scoreboards(results: Mapping[str, EvalResult]) -> list[Scoreboard]:
    """Group results, keyed by run folder, into one scoreboard for each benchmark."""
    if not results:
        raise InputError("there is no run to show.", "name one or more.")
    by_benchmark = grouped((each.benchmark.name, (f, each)) for f, each in results.items())
    boards = []
    for runs in by_benchmark.values():
        models = Counter(result.model for _, result in runs)
        names = Counter(Path(folder).name for folder, _ in runs)
        entries = []
        for folder, result in runs:
            name = Path(folder).name if names[Path(folder).name] == 1 else folder
            label = f"{result.model} ({name})" if models[result.model] > 1 else result.model
            entries.append(ScoreboardRun(folder, label, result))
        boards.append(Scoreboard(runs[0][1].benchmark, entries))
    return boards
