"""The tables of scores, latency and cued events in a report on streams."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from avdialog.benchmarks.trials import ScoringInputs
from avdialog.scoring.figures import DetailTable, IntervalEstimate, percentiles
from avdialog.scoring.turns import Floor

Row = dict[str, IntervalEstimate]
TERMS = {
    "response": "The time until the model starts an answer; lower is better",
    "yield": "The time from an interruption to the model's silence; lower is better",
    "p95": "The 95th percentile",
    "talking": "The model was speaking when the user broke in",
    "finished": "It had ended its answer by then",
    "never spoke": "It had not answered at all",
}


def latency_row(responses: Sequence[float], yields: Sequence[float]) -> Row:
    """Return the median and the 95th percentile of each kind of latency that was seen."""
    return {
        name.replace("_", " "): IntervalEstimate(value, n=len(seconds))
        for kind, seconds in {"response": responses, "yield": yields}.items()
        for name, value in percentiles(kind, seconds).items()
        if seconds
    }


def latency_table(rows: Mapping[str, Row], run: ScoringInputs) -> DetailTable:
    return DetailTable(
        "Latency in seconds", {n: row for n, row in rows.items() if row}, notes=_lag_notes(run)
    )


def cued_events_table(floors: Mapping[str, Iterable[Floor]]) -> DetailTable:
    """Tabulate by task what the model was doing when each cued event began."""
    counts = {task: Counter(some) for task, some in floors.items()}
    rows = {
        task: {name: IntervalEstimate(100 * some[name] / n, n=n) for name in get_args(Floor)}
        for task, some in counts.items()
        if (n := some.total())
    }
    untested = any(some["talking"] < some.total() for some in counts.values())
    note = "An event that found the model silent is neither a yield nor a failure to yield."
    title = "The model when a cued event began, in % of events"
    return DetailTable(title, rows, notes=[note] if untested else [])


def _lag_notes(run: ScoringInputs) -> list[str]:
    replies = (trial.replies.values() for trial in run.trials)
    lags = [reply.output["lag"] for some in replies for reply in some if "lag" in reply.output]
    if not lags:
        return []
    send, receive = (1000 * max(lag[side]["max"] for lag in lags) for side in ("send", "receive"))
    return [f"avdialog was at most {send:.0f} ms late in sending, and {receive:.0f} ms in hearing."]
