"""Paired comparison of two runs, and its text. This needs no model, media or network."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from avdialog.base.progress import escape_unprintable
from avdialog.benchmarks.base import Benchmark, Summary
from avdialog.reports.media_digests import media_notes
from avdialog.reports.provenance import provenance_warnings
from avdialog.reports.result import Report
from avdialog.reports.run_diff import (
    SCORING,
    SIDES,
    SharedTask,
    differing_settings,
    flipped_items,
    shared_tasks,
    unscored_reason,
)
from avdialog.reports.tables import align_table, detail_title
from avdialog.scoring.differences import PairedRuns, bonferroni_level
from avdialog.scoring.statistics import FEWEST_GROUPS, TINY, Estimate

_ITEMS_LISTED = 3
_LONGEST_VALUE = 200
_VERDICTS = {"first": "worse", "second": "better", None: ""}


Pair = tuple[Estimate, Estimate]


class RunComparison(dict[str, Any]):
    """The object that `compare --json` prints. `str()` gives the tables."""

    lower_is_better: frozenset[str] = frozenset()

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Of each task, each `TASK.PART` and each aggregate."""
        yield from _task_rows(self)
        yield from self["summary"].items()

    def __str__(self) -> str:
        first, second = self["runs"]
        sources = " | ".join(dict.fromkeys(run["source"] for run in self["runs"]))
        heading = [f"First:  {first['model']}", f"Second: {second['model']}", f"Data:   {sources}"]
        blocks = [
            heading,
            *map(align_table, difference_tables(self)),
            _settings(self),
            _flipped_lines(self),
        ]
        blocks.append([f"- {note}" for note in (*comparison_legend(self), *self["notes"])])
        return escape_unprintable("\n\n".join("\n".join(block) for block in blocks if block))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def comparison_legend(compared: Mapping[str, Any]) -> list[str]:
    """How to read the tables."""
    level = compared["level"]
    together = ", so that all hold together at 95%" * (level > 95)
    return [
        f"A difference is second minus first. Each interval is at {level:.4g}%{together}.",
        "A row with no verdict is not shown to differ, nor to be equal.",
    ]


def difference_tables(compared: Mapping[str, Any]) -> list[list[list[str]]]:
    """The tasks, then the aggregates if there are any. Each has its header first."""
    header = ["First", "Second", "Difference", "Interval", "Second is"]
    tasks = [["Task", *header, "Items"]]
    for name, row in _task_rows(compared):
        tasks.append([name, *_cells(row), str(row.get("items", ""))])
    summary = [["Summary", *header]]
    for name, row in compared["summary"].items():
        if row["difference"] is not None:
            words = detail_title(name).replace("_", " ")
            summary.append([words[0].upper() + words[1:], *_cells(row)])
    return [cells for cells in (tasks, summary) if len(cells) > 1]


def _task_rows(compared: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for task, row in compared["tasks"].items():
        yield task, row
        yield from ((f"{task}.{part}", own) for part, own in row["parts"].items())


def _cells(row: Mapping[str, Any]) -> list[str]:
    span = "-" if row["low"] is None else f"{row['low']:+z6.2f} to {row['high']:+z6.2f}"
    scores = (_number(row[side], "z.2f") for side in ("first", "second"))
    return [*scores, _number(row["difference"], "+z.2f"), span, _VERDICTS[row["better"]]]


def _number(value: float | None, form: str) -> str:
    if value is None:
        return "-"
    return format(value, form.replace("z.2f", "d") if isinstance(value, int) else form)


def setting_text(value: Any) -> str:
    plain = isinstance(value, str) and value.isprintable() and value
    text = plain or ("none" if value is None else json.dumps(value, ensure_ascii=False))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _settings(compared: Mapping[str, Any]) -> list[str]:
    if not compared["settings"]:
        return ["The runs differ in no recorded setting."]
    lines = (
        f"  {each['name']}: {setting_text(each['first'])} -> {setting_text(each['second'])}"
        for each in compared["settings"]
    )
    return ["Settings that differ", *lines]


def _flipped_lines(compared: Mapping[str, Any]) -> list[str]:
    lines, cut = [], False
    for task, found in compared.get("flipped", {}).items():
        name = task if found["measure"] == "score" else f"{task}.{found['measure']}"
        for way in ("worse", "better"):
            if items := found[way]:
                listed = ", ".join(map(_item, items[:_ITEMS_LISTED]))
                more = len(items) > _ITEMS_LISTED
                lines.append(f"  {name}, {len(items)} {way}: {listed}{', ...' * more}")
                cut |= more
    heading = f"Items that changed, the largest change first{' (--json has them all)' * cut}"
    return [heading, *lines] if lines else []


def _item(item: Mapping[str, Any]) -> str:
    if item["first"] is None or item["second"] is None:
        return str(item["key"])
    return f"{item['key']} ({item['first']:.3g} -> {item['second']:.3g})"


def compare(first: Report, second: Report) -> RunComparison:
    """`second` minus `first`. Only `flipped` tells of single items."""
    shared = shared_tasks(first, second)
    benchmark = first.made_from.benchmark
    pairing = PairedRuns(
        {task: each.statistics for task, each in shared.items() if each.statistics}
    )
    shown = [name for task in shared for name in (task, *(f"{task}.{p}" for p in benchmark.parts))]
    pairs = {name: pairing.scores[name] for name in shown if name in pairing.scores}
    ones, others = (_aggregates(first, second, side, shared, pairing) for side in range(2))
    aggregates = {
        name: (one, other)
        for name, one in ones.items()
        if isinstance(one, np.ndarray) and isinstance(other := others.get(name), np.ndarray)
    }
    # An aggregate that is merely a task's score under another name is no further test.
    tests = len({id(one) for one, _ in (*pairs.values(), *aggregates.values())})
    level = bonferroni_level(tests)

    def row(pair: Pair | None, name: str) -> dict[str, Any]:
        if pair is None:
            return _row(None, None)
        span = pairing.interval(*pair, level)
        return _row(pair[0][0], pair[1][0], span, name in benchmark.lower_is_better)

    tasks = {}
    for task, each in shared.items():
        scored = each.statistics[0] if each.statistics else None
        parts = {
            p: row(pairs[name], p) for p in benchmark.parts if (name := f"{task}.{p}") in pairs
        }
        tasks[task] = row(pairs.get(task), task) | {
            "items": len(set(scored.keys)) if scored else 0,
            "groups": len(set(scored.groups)) if scored else 0,
            "parts": parts,
            "reason": None if task in pairs else each.reason or _no_total(each),
        }
    summary = {
        name: row(aggregates[name], name) if name in aggregates else _plain(one, others.get(name))
        for name, one in ones.items()
    }
    compared = RunComparison(
        benchmark=benchmark.name,
        runs=[
            {n: run[n] for n in ("model", "source", "signature", "complete")}
            for run in (first, second)
        ],
        complete=first["complete"] and second["complete"],
        level=level,
        tasks=tasks,
        summary=summary,
        settings=differing_settings(
            first, second, {i.key for each in shared.values() for i in each.items}
        ),
        flipped=dict(_flipped(benchmark, shared, pairing)),
    )
    compared["different"] = any(each["different"] for _, each in compared.rows())
    compared["lost"] = dict(_lost(first, second, shared))
    compared["notes"] = list(_notes(compared, first, second, shared))
    compared.lower_is_better = benchmark.lower_is_better
    return compared


def _row(
    first: float | None,
    second: float | None,
    span: tuple[float, float] | None = None,
    lower_is_better: bool = False,
) -> dict[str, Any]:
    first, second = (float(x) if isinstance(x, float) else x for x in (first, second))
    gap = None if first is None or second is None else second - first
    low, high = (None, None) if span is None else map(float, span)
    different = span is not None and not span[0] <= 0 <= span[1]
    return {
        "first": first,
        "second": second,
        "difference": 0.0 if gap and abs(gap) < TINY else gap,
        "low": low,
        "high": high,
        "different": different,
        "better": SIDES[(gap > 0) != lower_is_better] if gap and different else None,
    }


def _plain(*both: Estimate | float | None) -> dict[str, Any]:
    """A count or a percentile, which has no interval, or what one run lacks."""
    first, second = (each[0] if isinstance(each, np.ndarray) else each for each in both)
    return _row(first, second)


def _no_total(shared: SharedTask) -> str:
    reasons = [each.no_total for each in shared.statistics or ()]
    return unscored_reason(reasons) or "its score is undefined on the items that the runs share"


def _aggregates(
    first: Report, second: Report, side: int, shared: Mapping[str, SharedTask], pairing: PairedRuns
) -> Summary:
    """As in a report, a task with an item undone enters no aggregate."""
    made = (first, second)[side].made_from
    items = {task: each.items for task, each in shared.items() if each.statistics}
    whole = first.made_from.estimates.keys() & second.made_from.estimates.keys()
    scores = {name: pair[side] for name, pair in pairing.scores.items() if name in whole}
    undone = not (first["complete"] and second["complete"])
    found = made.benchmark.summarise(scores, replace(made.inputs, items=items))
    # What one run lacks for being incomplete, the other would give on other items.
    other = (second, first)[side]["summary"]
    return {n: None if undone and other.get(n) is None else each for n, each in found.items()}


def _flipped(
    benchmark: Benchmark, shared: Mapping[str, SharedTask], pairing: PairedRuns
) -> Iterator[tuple[str, dict[str, Any]]]:
    for task, each in shared.items():
        names = (*benchmark.parts, *benchmark.headline, *benchmark.columns)
        parts = (name for name in names if f"{task}.{name}" in pairing.scores)
        measure = "score" if task in pairing.scores else next(parts, None)
        if each.statistics and measure:
            yield (
                task,
                flipped_items(each.statistics, measure, measure in benchmark.lower_is_better),
            )


def _lost(
    first: Report, second: Report, shared: Mapping[str, SharedTask]
) -> Iterator[tuple[str, str]]:
    """The first run's tasks and scores that the second does not match, and why."""
    parts = first.made_from.benchmark.parts
    for task, each in shared.items():
        if each.lost:
            yield task, each.lost
        elif each.statistics:
            one, other = first["tasks"][task], second["tasks"][task]
            if one["score"] is not None and other["score"] is None:
                yield task, f"in the second run, {other['reason']}"
            for part in (p for p in parts if p in one["parts"] and p not in other["parts"]):
                yield f"{task}.{part}", "the second run has no such score"


def _notes(
    compared: RunComparison, first: Report, second: Report, shared: Mapping[str, SharedTask]
) -> Iterator[str]:
    for side, report in zip(SIDES, (first, second), strict=True):
        if not report["complete"]:
            yield f"The {side} run is incomplete, so this is not final. Repeat its command."
    if any(report.made_from.run.manifest.model.imported for report in (first, second)):
        yield "Replies that were made elsewhere carry no record of their prompts or model settings."
    if scoring := [each["name"] for each in compared["settings"] if each["kind"] == SCORING]:
        yield f"The runs are not scored alike ({', '.join(scoring)}). That alone can move a score."
    yield from media_notes(first, second)
    reasons, remarks = defaultdict(list), defaultdict(list)
    for task, row in compared["tasks"].items():
        if row["reason"]:
            reasons[row["reason"]].append(task)
        few = [f"under {FEWEST_GROUPS} groups are too few to show a difference"]
        for note in shared[task].notes + few * (0 < row["groups"] < FEWEST_GROUPS):
            remarks[note].append(task)
    yield from (
        f"No difference in score is given for {', '.join(t)}: {why}." for why, t in reasons.items()
    )
    yield from (f"{', '.join(tasks)}: {note}." for note, tasks in remarks.items())
    summary = compared["summary"]
    if lacking := [name for name, row in summary.items() if row["difference"] is None]:
        yield f"Not compared, as undefined or for lack of a complete score: {', '.join(lacking)}."
    if narrowed := [
        name
        for name, row in summary.items()
        if row["difference"] is not None
        and any(
            (own := report["summary"].get(name)) is None or abs(own - row[side]) > TINY
            for side, report in zip(SIDES, (first, second), strict=True)
        )
    ]:
        yield f"Over what the runs share, and so unlike their reports: {', '.join(narrowed)}."
    ones, others = (
        [
            *manifest.data.source.notes,
            *made.benchmark.cautions(manifest),
            *provenance_warnings(manifest),
        ]
        for made in (first.made_from, second.made_from)
        for manifest in [made.run.manifest]
    )
    yield from (note for note in ones if note in others)
    yield from (f"First run: {note}" for note in ones if note not in others)
    yield from (f"Second run: {note}" for note in others if note not in ones)
