"""From a run to its report. This needs no model, media or network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from avdialog.benchmarks.interface import Benchmark
from avdialog.data.items import Item, by_task
from avdialog.results.evidence import Standing, standing
from avdialog.results.report import Report
from avdialog.results.signature import signature
from avdialog.runs.folder import Run
from avdialog.scoring.statistics import Estimate, Statistics, estimate, interval

WITHHELD = "the answers are withheld from this copy of the data"
_FAILURES_LISTED = 10


def score_run(benchmark: Benchmark, run: Run, *, failed_as_wrong: bool = False) -> Report:
    manifest = run.manifest
    state = standing(benchmark, run, failed_as_wrong)
    items = by_task(run.items)
    tasks: dict[str, dict[str, Any]] = {}
    complete: dict[str, Estimate] = {}
    for task in (task for task in benchmark.tasks if task in items):
        tasks[task], score = _task(benchmark, task, items[task], state)
        if score is not None and not any(i.key in state.evidence.left_out for i in items[task]):
            complete[task] = score

    aggregates = benchmark.summarise(complete)
    known = {name: values for name, values in aggregates.items() if values is not None}
    summary: dict[str, Any] = dict.fromkeys(aggregates)
    summary |= {name: float(values[0]) for name, values in known.items()}
    summary["intervals"] = {name: list(interval(values)) for name, values in known.items()}
    summary["approximate"] = list(benchmark.approximate)

    report = Report(
        signature=signature(benchmark, manifest, failed_as_wrong and bool(state.failed)),
        complete=not state.evidence.left_out,
        tasks=tasks,
        summary=summary,
        benchmark=benchmark.name,
        model=manifest.model.label,
        source=manifest.data.source.description,
        notes=[*benchmark.cautions(manifest), *_notes(run, state, failed_as_wrong)],
    )
    if comparison := benchmark.beside_paper(manifest):
        report["paper"] = vars(comparison)
    return report


def _task(
    benchmark: Benchmark, task: str, items: Sequence[Item], state: Standing
) -> tuple[dict[str, Any], Estimate | None]:
    if all(item.hidden for item in items):
        statistics = benchmark.statistics(task, items, state.evidence)
    else:
        statistics = Statistics(dict, unscored=WITHHELD)
    reason = statistics.unscored or (None if statistics.rows else "no reply can be scored")
    scores: Mapping[str, Estimate] = {} if reason else estimate(statistics, task)
    low, high = interval(scores["score"]) if scores else (None, None)
    replies = [line for item in items if (line := state.evidence.replies.get(item.key))]
    remarks = Counter(note for line in replies for note in line.output.get("notes", ()))
    result = {
        "score": float(scores["score"][0]) if scores else None,
        "low": low,
        "high": high,
        "items": len(items),
        "failed": sum(item.key in state.failed for item in items),
        "pending": sum(item.key in state.pending for item in items),
        "scored": len(statistics.rows) if scores else 0,
        "refused": sum(line.status == "refused" for line in replies),
        "cut_off": sum(bool(line.output.get("cut_off")) for line in replies),
        **statistics.counts,
        "parts": {name: float(values[0]) for name, values in scores.items() if name != "score"},
        "reason": reason,
        "notes": [
            *statistics.notes,
            *(f"{text} ({n} of {len(items)})" for text, n in remarks.items()),
        ],
    }
    return result, scores.get("score")


def _notes(run: Run, state: Standing, failed_as_wrong: bool) -> list[str]:
    model, notes = run.manifest.model, []
    if model.dropped:
        notes.append(f"The model cannot take {' or '.join(model.dropped)}, so it was given none.")
    if len(model.endpoints) > 1:
        notes.append(f"Replies came from several servers: {', '.join(model.endpoints)}.")
    if state.failed and failed_as_wrong:
        notes.append(f"Failed items count as wrong: {len(state.failed)} of them.")
    if state.evidence.left_out:
        notes.append(
            f"Incomplete: {len(state.failed)} failed and {len(state.pending)} not done yet. They "
            "are left out of the scores. Repeat the command to do them."
        )
    failures = [f"{key} failed: {error}" for key, error in state.failed.items()]
    notes += failures[:_FAILURES_LISTED]
    if len(failures) > _FAILURES_LISTED:
        notes.append(f"{len(failures) - _FAILURES_LISTED} more failures are in the journals.")
    return notes
