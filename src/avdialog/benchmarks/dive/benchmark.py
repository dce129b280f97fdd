"""DIVE as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from avdialog.base.writing import digest
from avdialog.benchmarks.dive import layout, predictions
from avdialog.benchmarks.dive.blind import blind_floors
from avdialog.benchmarks.dive.diagnostics import diagnostics
from avdialog.benchmarks.dive.judge import Grader
from avdialog.benchmarks.dive.rows import from_reference
from avdialog.benchmarks.dive.scores import GRADES, RATES, YIELD, summary, task_statistics
from avdialog.benchmarks.dive.settings import DiveSettings
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.benchmarks.dive.timelines import readings
from avdialog.benchmarks.interface import Basis, Benchmark, Evidence, Predictions, Summary
from avdialog.benchmarks.shown import Exhibit, Floor, Reading
from avdialog.data.dataset import Dataset, Files
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.models.turn import Message
from avdialog.protocols import Protocol
from avdialog.protocols.duplex.settings import StreamSettings
from avdialog.runs.journal import Line
from avdialog.runs.manifest import PromptRecord
from avdialog.scoring.figures import Detail
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import Finding, MediaFacts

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
        return predictions.given(replies)

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaFacts"]
    ) -> Iterable["Finding"]:
        from avdialog.benchmarks.dive.checks import findings

        return findings(items, media)

    def exhibit(self, item: Item) -> Exhibit:
        lines = (
            f"{slot['start']:.1f} to {slot['end']:.1f} s: {slot['expect']} {slot['reference']}"
            for slot in item.hidden["slots"]
        )
        return Exhibit("\n".join(lines), item.hidden.get("condition") or "")

    def messages(self, item: Item, files: Files) -> tuple[Message, ...]:
        """The media is streamed, not sent."""
        return (Message("system", (item.inputs["instruction"],)),)

    def prompts(self) -> PromptRecord:
        return PromptRecord(name="avdialog", digest=digest("the instruction alone"))

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return rng.choice(_GUESSES)

    def protocol(self, task: str) -> Protocol:
        return self._protocol

    def assessors(self, judge: Judge | None, tasks: Collection[str]) -> list[Assessor]:
        return [Grader(judge)] if judge else []

    def needs(self, role: str, item: Item, reply: Line) -> bool:
        return bool(item.hidden) and not reply.output.get("untranscribed")

    def statistics(self, task: str, items: Sequence[Item], evidence: Evidence) -> Statistics:
        return task_statistics(items, evidence)

    def summarise(self, scores: Mapping[str, Estimate], run: Basis) -> Summary:
        return summary(scores, run)

    def details(self, run: Basis) -> dict[str, Detail]:
        return diagnostics(run)

    def readings(
        self, task: str, items: Sequence[Item], evidence: Evidence, variant: str
    ) -> Mapping[str, Reading]:
        return dict(readings(items, evidence))

    def floors(self, run: Basis) -> Mapping[str, Floor]:
        return blind_floors(self, run)
