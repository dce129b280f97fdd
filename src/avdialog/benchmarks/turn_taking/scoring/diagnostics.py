"""What a report on `turn_taking` shows beside the scores: its tables, and each timeline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.streams.tables import (
    cued_events_table,
    latency_row,
    latency_table,
)
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.benchmarks.turn_taking.scoring import official, scores
from avdialog.benchmarks.turn_taking.scoring.outcomes import Exchange, Verdict, exchanges
from avdialog.benchmarks.turn_taking.tasks import HESITATION, PAUSE, Rules
from avdialog.benchmarks.views import PredictionView, TimelineSpan, TimelineView, transcript_spans
from avdialog.data.items import Item
from avdialog.media.noise import Noise
from avdialog.scoring.figures import DetailTable, score_row
from avdialog.scoring.timing import Utterance

_COLUMNS = {"strict": (SCORE,), "official": official.FIGURES}
_MARKS: dict[bool | None, Any] = {True: "good", False: "bad", None: "plain"}
_OUTCOMES: dict[bool | None, Any] = {True: "right", False: "wrong", None: "untested"}
_LEGEND = {
    "good": "the model's speech in an instance that passed",
    "bad": "the model's speech in an instance that failed",
    "cue": "the user's second sound starts",
}


def diagnostics(run: ScoringInputs, rules: Rules) -> dict[str, DetailTable]:
    """Return the non-empty diagnostic tables of a run, by name."""
    by_task, measured = scores.exchanges_by_task(run, rules), defaultdict(list)
    for task, some in by_task.items():
        for exchange, trial in some:
            if condition := exchange.item.hidden["condition"]:
                values = scores.figures(exchange, trial, rules)
                measured[task, condition].append((exchange.item, values))
    columns = {name: name for name in _COLUMNS[rules]}
    rows = {
        f"{task}, {condition}": score_row(
            scores.statistics_of(measured[task, condition]), task, columns
        )
        for task, condition in sorted(measured, key=lambda key: (list(by_task).index(key[0]), key))
    }
    tables = {
        "conditions": DetailTable("By task and condition", {n: r for n, r in rows.items() if r})
    }
    if rules == "strict":
        played = {task: [each for each, _ in some] for task, some in by_task.items()}
        timed = {**played, "all": [each for some in played.values() for each in some]}
        rows = {name: latency_row(*scores.latencies(some)) for name, some in timed.items()}
        floors = {
            task: [
                each.floor for each in some if each.floor and each.timeline.events and each.output
            ]
            for task, some in played.items()
        }
        tables |= {"latency": latency_table(rows, run), "cued_events": cued_events_table(floors)}
    return {name: table for name, table in tables.items() if table.rows or table.notes}


def prediction_views(
    items: Sequence[Item], outputs: TrialOutputs, rules: Rules, noise: Noise | None
) -> dict[str, PredictionView]:
    """Return the report's view of each instance, by key: both speakers on one timeline."""
    views, played = {}, list(exchanges(items, outputs, rules))
    for exchange in () if scores.why_unscored(played, outputs, rules) else played:
        passed, why = (
            exchange.verdict if rules == "strict" else _official_verdict(exchange, outputs)
        )
        speech = [_span(each, "(no words)", _MARKS[passed]) for each in exchange.speech]
        timeline = TimelineView(
            exchange.item,
            why,
            {"user": _with_words(_user_spans(exchange), exchange), "model": speech},
            [event.start / 1000 for event in exchange.events if exchange.item.task != PAUSE],
            exchange.output.get("audio") if exchange.output else None,
            [(span.start, span.end) for span in speech],
            exchange.timeline,
            noise,
            _LEGEND,
        )
        views[exchange.item.key] = PredictionView(
            outcome=_OUTCOMES[passed], truth="", timeline=timeline
        )
    return views


def _official_verdict(exchange: Exchange, outputs: TrialOutputs) -> Verdict:
    if exchange.output is None:
        return False, "no prediction"
    values = official.figures(exchange, outputs)
    latency = values.get("latency")
    taken = "took the turn" if latency is None else f"took the turn after {latency:.2f} s"
    return bool(values[SCORE]), taken if values[official.TAKEOVER] else "did not take the turn"


def _user_spans(exchange: Exchange) -> list[TimelineSpan]:
    """Return the user's speech, in which a pause is a gap."""
    request, events = exchange.request, exchange.events
    if not request or exchange.item.task != PAUSE:
        kind = f"({exchange.item.task.replace('_', ' ')})"
        asked = [_span(request, "(request)", "plain")] if request else []
        return [*asked, *(_span(each, kind, "plain") for each in events)]
    edges = [request.start, *(edge for pause in events for edge in pause[:2]), request.end]
    parts = zip(
        edges[::2], edges[1::2], chain(request.text.split(HESITATION), repeat("")), strict=False
    )
    return [_span(Utterance(*part), "(request)", "plain") for part in parts]


def _with_words(spans: Sequence[TimelineSpan], exchange: Exchange) -> list[TimelineSpan]:
    """Add the transcript's words to the spans that state none."""
    lines = transcript_spans(exchange.item, exchange.timeline)

    def worded(span: TimelineSpan) -> TimelineSpan:
        within = (line for line in lines if span.start <= (line.start + line.end) / 2 <= span.end)
        words = " ".join(line.label for line in within)
        is_placeholder = span.label.startswith("(") and span.label.endswith(")")
        return replace(span, label=f"{words} {span.label}") if words and is_placeholder else span

    return list(map(worded, spans))


def _span(utterance: Utterance, unnamed: str, mark: Any) -> TimelineSpan:
    start, end, text = utterance
    return TimelineSpan(start / 1000, end / 1000, text or unnamed, mark)
