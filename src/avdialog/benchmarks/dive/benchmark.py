"""DIVE: its settings, data format, tasks and aggregates."""

import random
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from avdialog.benchmarks.dive import paper
from avdialog.benchmarks.dive.data import layout, rows
from avdialog.benchmarks.dive.judges import SlotGrader
from avdialog.benchmarks.dive.scoring import scores as scoring
from avdialog.benchmarks.dive.scoring import views
from avdialog.benchmarks.dive.scoring.checked import checked_verdicts
from avdialog.benchmarks.dive.scoring.diagnostics import diagnostics
from avdialog.benchmarks.dive.tasks import DESCRIPTIONS, SCHEMA, TASKS
from avdialog.benchmarks.metric import SCORE, ChanceLevel, Display, Metric, percentile_metrics
from avdialog.benchmarks.streams.base import StreamBenchmark, StreamTask
from avdialog.benchmarks.streams.data_format import StreamDataFormat
from avdialog.benchmarks.streams.tables import TERMS
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.benchmarks.views import PredictionView, ReferenceView, TimelineView
from avdialog.data.items import Item
from avdialog.protocols.base import StreamSettings
from avdialog.runs.journal import JournalRecord
from avdialog.runs.settings import setting

_GUESSES = ("Red.", "Blue.", "Three.", "Seven.", "The circle.", "Careful.", "Okay.")
_OVERALL = "An F1 of right answers, with half credit for an early or a late one"
_cost = partial(Metric, higher_is_better=False, high=float("inf"))
_miss_rate = partial(Metric, unit="%", higher_is_better=False)
#: The parts of each task's score. A run has each as an aggregate too.
_PARTS = (
    Metric(
        "window_response_rate",
        "The share of speak slots, the spans in which it should answer, where it starts on time",
        title="Window response rate",
        unit="%",
    ),
    _miss_rate("early", "The share of speak slots that it answers before they start"),
    _miss_rate("late", "The share of speak slots that it answers after they end"),
    _miss_rate("missed", "The share of speak slots that it does not answer"),
    Metric(
        "decision",
        "Whether it speaks when it should and keeps silent when it should: the mean of both shares",
    ),
    _cost(
        "latency", "The mean time from a speak slot's start to its answer, unless early", unit="s"
    ),
    _cost(scoring.YIELD, "The mean time from an interruption to the model's silence", unit="s"),
    _cost(
        "false_alarms",
        "Speech that answers nothing, or falls where the model should keep silent",
        unit="utterances",
    ),
    Metric("quality", "The share of answers that are right", unit="%"),
)
_count = partial(Metric, unit="", high=float("inf"))


class DiveSettings(StreamSettings):
    """The keys of `--set`."""

    #: In `score`, hear Full-Duplex-Bench's `output.wav` files in place of their transcripts.
    listen: bool = setting(False, decides="scores", signed=False)


class DiveFormat(StreamDataFormat):
    """Instances in `items.jsonl`, or Full-Duplex-Bench's folders."""

    media = SCHEMA.media
    is_layout = staticmethod(layout.is_layout)
    read_layout = staticmethod(layout.read_layout)
    read_reference = staticmethod(rows.from_reference)
    importer = layout.IMPORTER
    merge_gap = staticmethod(scoring.merge_gap)

    def prefers_recording(self, example: Path) -> bool:
        listen: bool = self.benchmark.settings.listen
        return listen


class DiveTask(StreamTask):
    """A stream with slots in which the model should speak or keep silent."""

    statistics = staticmethod(scoring.task_statistics)
    check_items = staticmethod(rows.check_items)

    def __init__(self, name: str) -> None:
        metrics = Metric(SCORE, _OVERALL), *_PARTS
        super().__init__(
            name, *DESCRIPTIONS[name], protocol="stream", assessors=[SlotGrader()], metrics=metrics
        )

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return rng.choice(_GUESSES)

    def reference_view(self, item: Item) -> ReferenceView:
        lines = (
            f"{slot['start']:.1f} to {slot['end']:.1f} s: {slot['expect']} {slot['reference']}"
            for slot in item.hidden["slots"]
        )
        tags = (item.hidden.get(name) for name in ("difficulty", "subtask", "condition"))
        return ReferenceView("\n".join(lines), ", ".join(dict.fromkeys(filter(None, tags))))

    def prediction_views(
        self, items: Sequence[Item], outputs: TrialOutputs, variant: str = ""
    ) -> Mapping[str, PredictionView]:
        return views.prediction_views(items, outputs, self.settings.background)

    def ungraded_timeline(self, item: Item, reply: JournalRecord) -> TimelineView:
        if not item.hidden:
            return super().ungraded_timeline(item, reply)
        return views.ungraded_timeline(item, reply, self.settings.background)


class Dive(StreamBenchmark):
    """DIVE, on its open suite, on Full-Duplex-Bench or on a user's rows."""

    name = "dive"
    title = "DIVE: when to speak in a live stream"
    description = "Does a model in a live stream speak when it should, and what does it say?"
    citation = (
        "Chen et al. (2026). DIVE: Benchmarking Full-Duplex Interaction with Visual Engagement in "
        "Continuous Streams. arXiv 2610.28405."
    )
    tasks = tuple(map(DiveTask, TASKS))
    data_format = DiveFormat()
    open_suite = "dive_open@3"
    earlier_suites = ("dive_open@1", "dive_open@2")
    evaluate_modules = ("dive", "dive_decision", "dive_timing", "dive_quality", "dive_overall")
    Settings = DiveSettings
    scorer_version = 2
    metrics = (*_PARTS, Metric("overall", _OVERALL))
    further_metrics = (
        *percentile_metrics("latency", "Latency", "a speak slot's start to its answer"),
        *percentile_metrics(scoring.YIELD, "Yield latency", "an interruption to silence"),
        Metric("kept_silent", "The share of the spans meant for silence that it keeps", unit="%"),
        _count("instances", "The streams in the run"),
        _count("missing", "The streams with no saved reply", higher_is_better=False),
    )
    display = Display(
        headline=("overall", "decision"),
        columns=(*scoring.RATES, "false_alarms", *scoring.GRADES),
        parts=("decision",),
        charts={"Decision, by task": tuple(f"{task}.decision" for task in TASKS)},
    )
    paper_tables = paper.TABLES
    summarise = staticmethod(scoring.summary)
    checked_verdicts = staticmethod(checked_verdicts)
    details = staticmethod(diagnostics)
    detail_terms = TERMS | {
        "ORA, spoken": "The user's correction is said in words",
        "ORA, shown": "The user's correction is shown in the picture",
        "AVAT, a": "One of two versions of a scene, with the same sound and opposite gazes",
        "AVAT, b": "The other version",
    }
    failures = staticmethod(scoring.failures)

    def why_undefined(self, task: str, part: str, run: ScoringInputs) -> str | None:
        if any(trial.left_out for trial in run.trials):
            return None
        if part == "decision":
            return "it needs spans for silence as well as for speech, and these items lack one kind"
        if part.startswith(scoring.YIELD):
            return "the model was never interrupted while it spoke"
        return "no answer came in or after its slot" if part.startswith("latency") else None

    def tasks_behind(self, aggregate: str, run: ScoringInputs) -> Sequence[str]:
        return list(run.items) or self.task_names

    def chance_levels(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        return scoring.blind_chance_levels(self, run)
