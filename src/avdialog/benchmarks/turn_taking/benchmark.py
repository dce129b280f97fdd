"""`turn_taking`: its settings, data format, tasks and aggregates."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.metric import (
    SCORE,
    ChanceLevel,
    Display,
    Metric,
    Summary,
    percentile_metrics,
)
from avdialog.benchmarks.streams import fdb
from avdialog.benchmarks.streams.base import StreamBenchmark, StreamTask
from avdialog.benchmarks.streams.data_format import StreamDataFormat
from avdialog.benchmarks.streams.tables import TERMS
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.benchmarks.turn_taking.data import layout, rows
from avdialog.benchmarks.turn_taking.judges import RelevanceJudge, SpeechSegments
from avdialog.benchmarks.turn_taking.scoring import diagnostics, official
from avdialog.benchmarks.turn_taking.scoring import scores as scoring
from avdialog.benchmarks.turn_taking.tasks import (
    BACKCHANNEL,
    DESCRIPTIONS,
    INTERRUPTION,
    OFFICIAL_DESCRIPTIONS,
    SCHEMA,
    TASKS,
    Rules,
    is_covered,
)
from avdialog.benchmarks.views import PredictionView, ReferenceView
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.judging.assessor import NONE, Assessor
from avdialog.models.client import LLMClient
from avdialog.protocols.base import StreamSettings
from avdialog.runs.manifest import Manifest
from avdialog.runs.settings import setting
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.statistics import Estimate, Statistics

_seconds = partial(Metric, unit="s", higher_is_better=False, high=float("inf"))
_TALK_OVER = Metric(
    scoring.TALK_OVER,
    "The share of items in which the model starts during the user's turn, or talks through it",
    unit="%",
    higher_is_better=False,
)
_PARTS = (
    _seconds("latency", "The mean time from the end of the user's turn to the answer"),
    _seconds(scoring.YIELD, "The mean time from an interruption to the model's silence"),
    _TALK_OVER,
    Metric(
        official.RELEVANCE, "A judge's rating of the answer to an interruption", unit="of 5", high=5
    ),
    Metric(
        "frequency",
        "The model's backchannels a second",
        title="Backchannel frequency",
        unit="/s",
        high=float("inf"),
    ),
    Metric(
        "jsd",
        "How far its backchannels' timing is from people's",
        title="Jensen-Shannon distance",
        unit="distance",
        high=1,
        higher_is_better=False,
    ),
)
_ASSESSORS: dict[str, Sequence[Assessor]] = {
    INTERRUPTION: [RelevanceJudge()],
    BACKCHANNEL: [SpeechSegments()],
}


class TurnTakingSettings(StreamSettings):
    """The keys of `--set`."""

    SIGNS_TRIGGER, QUEUES_TEXT = False, True

    #: `official` gives Full-Duplex-Bench version 1's own figures. Also `--rules`.
    rules: Rules = setting("strict", decides="scores")

    def needs_words(self, item: Item) -> bool:
        # Under either rules, so that the official figures never take a second run.
        return is_covered(item, "official") or "recogniser" in self.model_fields_set


class TurnTakingFormat(StreamDataFormat):
    """Instances in `items.jsonl`, or Full-Duplex-Bench's folders."""

    media = SCHEMA.media
    importer = layout.IMPORTER
    is_layout = staticmethod(layout.is_layout)
    read_layout = staticmethod(layout.read_layout)
    read_reference = staticmethod(rows.from_reference)

    def prefers_recording(self, example: Path) -> bool:
        return self.benchmark.settings.rules == "strict" and (example / fdb.RECORDING).exists()

    @property
    def recogniser(self) -> str:
        settings = self.benchmark.settings
        needs_words = settings.rules == "official" or "recogniser" in settings.model_fields_set
        return super().recogniser if needs_words else NONE

    def read_transcript(self, path: Path) -> dict[str, Any]:
        return super().read_transcript(path) | {"timed_words": True}

    def keeps_reply(self, stored: Item, now: Item, *, judged: bool) -> bool:
        """The human timing of backchannels may be added once a run has been paid for."""
        before, after = ({**item.inputs, **item.hidden, rows.HUMAN: None} for item in (stored, now))
        return before == after


class TurnTakingTask(StreamTask):
    """A stream of sound alone, in which the user does one thing that the model must handle."""

    check_items = staticmethod(rows.check_items)

    def __init__(self, name: str) -> None:
        takeover = Metric(
            official.TAKEOVER,
            "The share of items in which the model takes the turn. In a pause, and for a "
            "backchannel, it should not",
            title="Takeover rate",
            unit="%",
            higher_is_better=name not in official.KEEP_SILENT,
        )
        metrics = (
            Metric(SCORE, "The share of tested items that the model passes"),
            takeover,
            *_PARTS,
        )
        super().__init__(
            name,
            *DESCRIPTIONS[name],
            protocol="stream",
            assessors=_ASSESSORS.get(name, ()),
            metrics=metrics,
        )

    def select(self, items: Sequence[Item]) -> Sequence[Item]:
        """Put first those that the rules score, so that `--limit` counts them."""
        return sorted(super().select(items), key=lambda item: not self.is_asked(item))

    def is_asked(self, item: Item) -> bool:
        return is_covered(item, self.settings.rules)

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return " ".join(["Okay."] * rng.randint(1, scoring.MOST_RANDOM_WORDS))

    def statistics(self, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        return scoring.task_statistics(items, outputs, self.settings.rules)

    def reference_view(self, item: Item) -> ReferenceView:
        is_strict = is_covered(item, "strict")
        wanted = self.description if is_strict else "Backchannel, and leave the user the turn"
        return ReferenceView(f"{wanted}.", item.hidden["condition"] or "")

    def prediction_views(
        self, items: Sequence[Item], outputs: TrialOutputs, variant: str = ""
    ) -> Mapping[str, PredictionView]:
        settings = self.settings
        return diagnostics.prediction_views(items, outputs, settings.rules, settings.background)


class TurnTaking(StreamBenchmark):
    """Turn taking, on its open suite, on Full-Duplex-Bench or on a user's rows."""

    name = "turn_taking"
    title = "Turn taking: when a voice agent starts, stops and talks on"
    description = "Does a voice agent wait, answer, yield to an interruption, and ignore the rest?"
    citation = (
        "Our own, with the windows of tau-voice (sierra-research/tau2-bench). Its recorded data: "
        "Lin et al. (2025). Full-Duplex-Bench. arXiv 2503.04721 and 2507.23159."
    )
    tasks = tuple(map(TurnTakingTask, TASKS))
    data_format = TurnTakingFormat()
    open_suite = "turn_taking_open@2"
    earlier_suites = ("turn_taking_open@1",)
    evaluate_modules = ("turn_taking",)
    Settings = TurnTakingSettings
    metrics = (
        Metric("overall", "The geometric mean of the tasks, which any failed task pulls to 0"),
        _TALK_OVER,
        *percentile_metrics("latency", "Latency", "a request to its answer"),
        *percentile_metrics(scoring.YIELD, "Yield latency", "an interruption to silence"),
    )
    further_metrics = (
        Metric(
            scoring.UNTESTED,
            "Items in which the model's answer had ended before the user's sound came",
            unit="items",
            high=float("inf"),
            higher_is_better=False,
        ),
    )
    detail_terms = TERMS
    display = Display(
        columns=("latency", scoring.YIELD, scoring.TALK_OVER, scoring.UNTESTED),
        parts=(official.TAKEOVER,),
    )

    def __init__(self, settings: TurnTakingSettings) -> None:
        super().__init__(settings)
        if settings.rules == "official":
            self.display = replace(self.display, columns=official.FIGURES)
            self.reworded = OFFICIAL_DESCRIPTIONS

    failures = staticmethod(scoring.failures)

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        return scoring.summary(scores, run, self.settings.rules)

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        return diagnostics.diagnostics(run, self.settings.rules)

    def why_undefined(self, task: str, part: str, run: ScoringInputs) -> str | None:
        if self.settings.rules == "official":
            return "Full-Duplex-Bench's rules have no such score"
        if part in official.FIGURES and part != "latency":
            return "only --rules official gives it"
        if any(trial.left_out for trial in run.trials):
            return None
        if part.startswith(scoring.YIELD):
            return "the model was never interrupted while it spoke"
        return "no request was answered" if part.startswith("latency") else None

    def chance_levels(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        return scoring.chance_levels(self, run) if self.settings.rules == "strict" else {}

    def cautions(self, manifest: Manifest) -> list[str]:
        notes = super().cautions(manifest)
        if self.settings.rules == "official":
            notes.append(
                "A score is the takeover rate or, where the turn is not the model's, 100 less that "
                "rate. Full-Duplex-Bench has no overall score."
            )
        elif manifest.data.source.name.startswith(layout.FDB.name):
            notes.append(
                "These are not Full-Duplex-Bench's own figures, which --rules official gives."
            )
        return notes

    def declared_assessors(self, tasks: Iterable[str] | None = None) -> dict[str, Assessor]:
        return super().declared_assessors(tasks) if self.settings.rules == "official" else {}

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        if judge and self.settings.rules != "official":
            raise InputError(
                "turn_taking uses a judge only under --rules official.", "leave out --judge."
            )
        return super().assessors(judge, tasks)

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        if not any(map(self.is_asked, dataset.items)):
            rules = self.settings.rules
            raise InputError(
                f"no item can be scored: {scoring.UNCOVERED[rules]}.",
                "choose other --rules or --data.",
            )
        await super().check_ready(dataset, assessors)
