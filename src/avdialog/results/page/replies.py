"""What became of each request of a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from avdialog.benchmarks.shown import Reading
from avdialog.data.items import Item, by_task
from avdialog.results.evidence import Standing, run_arms, standings
from avdialog.results.report import Workings
from avdialog.results.scores import WITHHELD
from avdialog.runs.journal import Line
from avdialog.scoring.ratings import POINTS
from avdialog.scoring.statistics import Statistics, by_item

OUTCOMES = {
    "right": "right",
    "high": "rated 80 or more",
    "partly": "partly right",
    "middling": "rated 50 to 80",
    "wrong": "wrong",
    "low": "rated below 50",
    "unanswered": "unanswered",
    "cut_off": "cut off, not right",
    "refused": "refused",
    "missing": "missing",
    "failed": "failed",
    "pending": "not done yet",
    "unscored": "not scored",
}
_ROUNDING = 0.005


@dataclass(frozen=True)
class Reply:
    """One item in one trial or arm, whether or not a reply came."""

    item: Item
    variant: str
    in_arm: bool
    outcome: str
    line: Line | None
    reading: Reading
    #: By role.
    verdicts: Mapping[str, Line] = field(default_factory=dict)
    #: What the item would get as a task of its own.
    score: float | None = None
    error: str | None = None
    #: Why its task has no score.
    unscored: str | None = None


def replies_of(made: Workings) -> Iterator[Reply]:
    """Task by task, with an item's trials and arms together."""
    benchmark, run = made.benchmark, made.run
    arms_of, items = run_arms(benchmark, run), by_task(run.items)
    arms = standings(benchmark, run, False)[1] if arms_of else []
    for task in made.statistics:
        pooled = made.statistics[task] if len(made.trials) == 1 else None
        found = [r for t in made.trials for r in _replies(made, t, items[task], False, pooled)]
        for arm in arms:
            if some := [item for item in items[task] if arm.variant in arms_of.get(item.key, ())]:
                found += _replies(made, arm, some, True, None)
        order = {item.key: number for number, item in enumerate(items[task])}
        yield from sorted(found, key=lambda reply: order[reply.item.key])


def _replies(
    made: Workings,
    standing: Standing,
    items: Sequence[Item],
    in_arm: bool,
    statistics: Statistics | None,
) -> Iterator[Reply]:
    benchmark, evidence, task = made.benchmark, standing.evidence, items[0].task
    readings: Mapping[str, Reading] = {}
    scores: Mapping[str, Mapping[str, float]] = {}
    unscored: str | None = WITHHELD
    if task in made.basis.items:
        statistics = statistics or benchmark.statistics(task, items, evidence)
        readings = benchmark.readings(task, items, evidence, standing.variant)
        unscored = statistics.unscored
        scores = {} if unscored else by_item(statistics)
    for item in items:
        key, line = item.key, evidence.replies.get(item.key)
        reading = readings.get(key) or Reading()
        verdicts = {role: lines[key] for role, lines in evidence.verdicts.items() if key in lines}
        score = (
            None if statistics is None or statistics.no_total else scores.get(key, {}).get("score")
        )
        error = standing.failed.get(key) or (line.output.get("error") if line else None)
        if error:
            outcome = "failed"
        elif key in standing.pending:
            outcome = "pending"
        elif line and line.status == "refused":
            outcome = "refused"
        elif line is None or (line.output.get("text", "") is None and not line.output.get("audio")):
            outcome = "missing" if evidence.imported and benchmark.is_asked(item) else "unscored"
        else:
            outcome = "unscored" if unscored else reading.outcome or _grade(score, verdicts)
            if outcome in ("wrong", "unanswered") and line.output.get("cut_off"):
                outcome = "cut_off"
        yield Reply(
            item, standing.variant, in_arm, outcome, line, reading, verdicts, score, error, unscored
        )


def _grade(score: float | None, verdicts: Mapping[str, Line]) -> str:
    cases = (verdict.output.get("cases", {}).values() for verdict in verdicts.values())
    rated = ([fmean(c["scores"].values()) for c in some if c.get("scores")] for some in cases)
    if means := [fmean(each) for each in rated if each]:
        points = round(POINTS * fmean(means) if score is None else score, 2)
        return "high" if points >= 80 else "middling" if points >= 50 else "low"
    if score is None:
        return "unscored"
    return "right" if score > 100 - _ROUNDING else "partly" if score > _ROUNDING else "wrong"
