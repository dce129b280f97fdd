"""DIVE: its settings, data format, tasks and aggregates."""

import random
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from avdialog.benchmarks.dive import paper
from avdialog.benchmarks.dive.data import layout, rows
from avdialog.benchmarks.dive.judges import SlotGrader
from avdialog.benchmarks.dive.scoring import scores as scoring
from avdialog.benchmarks.dive.scoring.checked import checked_verdicts
from avdialog.benchmarks.dive.scoring.diagnostics import diagnostics
from avdialog.benchmarks.dive.tasks import DESCRIPTIONS, SCHEMA, TASKS
from avdialog.benchmarks.metric import SCORE, ChanceLevel, Display, Metric
from avdialog.benchmarks.streams.base import StreamBenchmark, StreamTask
from avdialog.benchmarks.streams.data_format import StreamDataFormat
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.benchmarks.views import PredictionView, ReferenceView
from avdialog.data.dataset import DataProblem, MediaInfo
from avdialog.data.items import Item
from avdialog.protocols.base import StreamSettings
from avdialog.runs.settings import setting

_GUESSES = ("Red.", "Blue.", "Three.", "Seven.", "The circle.", "Careful.", "Okay.")
_OVERALL = "An F1 of right answers, with half credit outside the window"
_cost = partial(Metric, higher_is_better=False, high=float("inf"))
_miss_rate = partial(Metric, unit="%", higher_is_better=False)
#: The parts of each task's score. A run has each as an aggregate too.
_PARTS = (
    Metric("window_response_rate", "The share of speak slots answered in the window", unit="%"),
    _miss_rate("early", "The share of speak slots answered before the window"),
    _miss_rate("late", "The share of speak slots answered after the window"),
    _miss_rate("missed", "The share of speak slots that got no answer"),
    Metric("decision", "The mean of the shares of speak slots answered and silent slots kept"),
    _cost("latency", "The mean time from a window's start to its answer, unless early", unit="s"),
    _cost(scoring.YIELD, "The mean time from an interruption to the model's silence", unit="s"),
    _cost(
        "false_alarms",
        "Stray speech, and speech in or into a silent slot",
        unit="utterances",
    ),
    Metric("quality", "The share of answers that are right", unit="%"),
)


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

    def __init__(self, name: str) -> None:
        metrics = Metric(SCORE, _OVERALL), *_PARTS
        super().__init__(
            name, *DESCRIPTIONS[name], protocol="stream", assessors=[SlotGrader()], metrics=metrics
        )

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return rng.choice(_GUESSES)

    def check_items(
        self, items: Sequence[Item], media: Mapping[str, MediaInfo]
    ) -> list[DataProblem]:
        return list(rows.check_items(items, media))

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
        return scoring.prediction_views(items, outputs, self.settings.background)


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

    def chance_levels(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        return scoring.blind_chance_levels(self, run)
