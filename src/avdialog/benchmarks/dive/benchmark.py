"""DIVE as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark, Predictions, ScoringInputs, Summary, TrialOutputs
from avdialog.benchmarks.dive.data import layout, predictions
from avdialog.benchmarks.dive.data.rows import from_reference
from avdialog.benchmarks.dive.judges import SlotGrader
from avdialog.benchmarks.dive.scoring.diagnostics import diagnostics
from avdialog.benchmarks.dive.scoring.scores import (
    GRADES,
    RATES,
    YIELD,
    blind_chance_levels,
    prediction_views,
    summary,
    task_statistics,
)
from avdialog.benchmarks.dive.settings import DiveSettings
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.benchmarks.views import ChanceLevel, PredictionView, ReferenceView
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.models.base import Message
from avdialog.models.client import LLMClient
from avdialog.protocols.base import Protocol
from avdialog.protocols.duplex.settings import StreamSettings
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import PromptRecord
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import DataProblem, MediaInfo

_GUESSES = ("Red.", "Blue.", "Three.", "Seven.", "The circle.", "Careful.", "Okay.")


class Dive(Benchmark):
    name = "dive"
    title = "DIVE: when to speak in a live stream"
    tasks = TASKS
    schema = SCHEMA
    open_suite = "dive_open@1"
    Settings = DiveSettings
    scorer_version = 2
    columns = (*RATES, "false_alarms", *GRADES)
    parts = ("decision",)
    lower_is_better = frozenset({"early", "late", "missed", "latency", YIELD, "false_alarms"})
    headline = ("overall", "decision")
    charts: ClassVar = {"Decision, by task": tuple(f"{task}.decision" for task in TASKS)}
    asking = frozenset(StreamSettings.model_fields) - {"recogniser"}
    fixed = asking - {"max_lag", "reruns"}
    settings: DiveSettings

    @cached_property
    def _protocol(self) -> Protocol:
        from avdialog.protocols.duplex.protocol import Duplex

        return Duplex(self.settings)

    def is_layout(self, folder: Path) -> bool:
        return layout.is_layout(folder)

    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        return layout.read_layout(folder, tasks)

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        recogniser, listen = self.settings.recogniser, self.settings.listen
        return predictions.read_predictions(path, dataset, recogniser, listen=listen)

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        return from_reference(reference, position)

    def imported(self, replies: Iterable[tuple[Item, Any]]) -> Predictions:
        return predictions.read_metric_predictions(replies)

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaInfo"]
    ) -> Iterable["DataProblem"]:
        from avdialog.benchmarks.dive.data.rows import check_items

        return check_items(items, media)

    def exhibit(self, item: Item) -> ReferenceView:
        lines = (
            f"{slot['start']:.1f} to {slot['end']:.1f} s: {slot['expect']} {slot['reference']}"
            for slot in item.hidden["slots"]
        )
        return ReferenceView("\n".join(lines), item.hidden.get("condition") or "")

    def messages(self, item: Item, files: ItemFiles) -> tuple[Message, ...]:
        """The media is streamed, not sent."""
        return (Message("system", (item.inputs["instruction"],)),)

    def prompts(self) -> PromptRecord:
        return PromptRecord(name="avdialog", digest=digest("the instruction alone"))

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return rng.choice(_GUESSES)

    def protocol(self, task: str) -> Protocol:
        return self._protocol

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        return [SlotGrader(judge)] if judge else []

    def needs(self, role: str, item: Item, reply: JournalRecord) -> bool:
        return bool(item.hidden) and not reply.output.get("untranscribed")

    def statistics(self, task: str, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        return task_statistics(items, outputs)

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        return summary(scores, run)

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        return diagnostics(run)

    def readings(
        self, task: str, items: Sequence[Item], outputs: TrialOutputs, variant: str
    ) -> Mapping[str, PredictionView]:
        return dict(prediction_views(items, outputs))

    def floors(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        return blind_chance_levels(self, run)
