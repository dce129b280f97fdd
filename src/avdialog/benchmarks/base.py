"""What a benchmark gives the rest of the toolkit."""

import json
import random
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel

from avdialog.base.errors import InputError
from avdialog.benchmarks.views import ChanceLevel, PredictionView, ReferenceView, TimelineView
from avdialog.data.dataset import Dataset, DatasetSchema, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.rubric import RatingSpec
from avdialog.media.files import MediaFile
from avdialog.models.base import Message, texts_of
from avdialog.models.client import LLMClient
from avdialog.models.settings import ModelSettings as ModelSettings
from avdialog.protocols.base import Protocol
from avdialog.runs.journal import JournalRecord, imported_output
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.runs.replies import clean_record
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.replies import SHORTEST_ECHO
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import DataProblem, MediaInfo

Summary = Mapping[str, Estimate | float | None]


@dataclass(frozen=True)
class TrialOutputs:
    """All that scoring may use. Replies and verdicts that failed are not among them."""

    replies: Mapping[str, JournalRecord]
    #: Verdicts by role, then by key. A role that was never asked for is absent.
    verdicts: Mapping[str, Mapping[str, JournalRecord]]
    #: Why a role's assessor could not be run.
    unavailable: Mapping[str, str]
    #: Items that failed or are not done yet. They enter no score.
    left_out: Collection[str]
    #: Items that earn nothing, whatever their text: refusals, and failures counted as wrong.
    forfeited: Collection[str]
    #: Whether the replies were made elsewhere, and so may not line up with the items.
    imported: bool = False
    #: The last failure of each item that has no reply.
    failures: Mapping[str, JournalRecord] = field(default_factory=dict)
    #: Whether they were made elsewhere, which holds too on a board, where they are lined up.
    saved: bool = False
    #: In a run's first trial: the same for each of the benchmark's `arms`.
    arms: Mapping[str, "TrialOutputs"] = field(default_factory=dict)

    def unjudged(self, role: str) -> str | None:
        """Why no judge has given verdicts in `role`, if none has."""
        if role in self.unavailable:
            return self.unavailable[role].rstrip(".")
        return None if role in self.verdicts else f"no {role} judge was named"


@dataclass(frozen=True)
class ScoringInputs:
    """What one run's tables are made from."""

    manifest: Manifest
    #: Of each task that has its labels.
    items: Mapping[str, Sequence[Item]]
    trials: Sequence[TrialOutputs]


@dataclass(frozen=True)
class Predictions:
    """Replies that were made elsewhere."""

    lines: Sequence[JournalRecord]
    #: The WAV files that the lines name.
    audio: Mapping[str, MediaFile] = field(default_factory=dict)
    #: What took part in making the lines, such as a recogniser. The signature names each.
    conditions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PaperComparison:
    """A run beside its paper."""

    #: Published scores by model, then by the name of an aggregate.
    published: Mapping[str, Mapping[str, float]]
    differences: Sequence[str]


class Benchmark(ABC):
    """One benchmark with its settings. Making one must cost nothing."""

    name: ClassVar[str]
    title: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]]
    schema: ClassVar[DatasetSchema]
    #: The default data: the name of its open suite's script, `@`, and that suite's version.
    open_suite: ClassVar[str] = ""
    #: The model of `--set`, `--rules`, `--prompts` and `--paper`.
    Settings: ClassVar[type[BaseModel]]
    #: Raised whenever a change to the rules can change a score.
    scorer_version: ClassVar[int]
    #: The aggregates that rest on a formula that the paper does not confirm.
    approximate: ClassVar[tuple[str, ...]] = ()
    #: The parts and counts that a task's row shows beside its score, and has as keys of its own.
    columns: ClassVar[tuple[str, ...]] = ()
    #: The parts of a task's score that a leaderboard and a comparison show beside it.
    parts: ClassVar[tuple[str, ...]] = ()
    #: The aggregates and parts in which less is better.
    lower_is_better: ClassVar[frozenset[str]] = frozenset()
    #: What a leaderboard ranks by at first: the first of these columns that its entries have.
    headline: ClassVar[tuple[str, ...]] = ("overall",)
    #: What a page plots beside the tasks. By title: aggregates, and parts as `TASK.PART`.
    charts: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    #: The settings that only assessors use, which `avdialog judge` may therefore change.
    assessing: ClassVar[frozenset[str]] = frozenset()
    #: Those that only shape how the model is asked, and so mean nothing to `avdialog score`.
    asking: ClassVar[frozenset[str]] = frozenset()
    #: Those that a run may not change when it resumes, beside what `conditions` holds.
    fixed: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def is_layout(self, folder: Path) -> bool: ...

    @abstractmethod
    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        """Those of `tasks` that a folder in the benchmark's own layout has."""

    @abstractmethod
    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions: ...

    @abstractmethod
    def messages(self, item: Item, files: ItemFiles) -> tuple[Message, ...]:
        """The request for an item, whose `hidden` is empty here."""

    @abstractmethod
    def prompts(self) -> PromptRecord: ...

    @abstractmethod
    def random_reply(self, item: Item, rng: random.Random) -> str:
        """A well-formed guess at an item, whose `hidden` is empty here."""

    @abstractmethod
    def statistics(self, task: str, items: Sequence[Item], outputs: TrialOutputs) -> Statistics: ...

    @abstractmethod
    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        """Aggregates from the complete tasks' scores, and their parts as `TASK.PART`.

        An aggregate is None where one that it needs is lacking. A plain number has no interval.
        """

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        """The item, without its inputs, that an entry of the `reference` column stands for."""
        return Item.from_reference(reference, {})

    def imported(self, replies: Iterable[tuple[Item, Any]]) -> Predictions:
        """What the entries of a metric's `predictions` stand for."""
        return Predictions(
            [JournalRecord(item.key, output=imported_output(each)) for item, each in replies]
        )

    @property
    def scores_raw(self) -> bool:
        """Whether its rules read saved replies as they were written, not the own answers."""
        return False

    def own_answers(
        self, lines: Iterable[JournalRecord], items: Iterable[Item]
    ) -> list[JournalRecord]:
        """Saved replies, cut to the model's own answers. Their prompts show what is an echo."""
        known = {item.key: item for item in items if item.inputs}
        no_files = {column.name: () for column in self.schema.media}

        def own(line: JournalRecord) -> JournalRecord:
            item, text = known.get(line.key), line.output.get("text") or ""
            if item is None or len(text) < SHORTEST_ECHO:
                return clean_record(line)
            return clean_record(line, texts_of(self.messages(replace(item, hidden={}), no_files)))

        return list(map(own, lines))

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaInfo"]
    ) -> Iterable["DataProblem"]:
        """What is wrong with one task's items, given what decoding their media showed."""
        return ()

    def exhibit(self, item: Item) -> ReferenceView:
        return ReferenceView(json.dumps(dict(item.hidden), ensure_ascii=False))

    def prompt(self, item: Item) -> str:
        """The words of the item's request, for a dataset's `prompt` column."""
        *_, last = self.messages(item, {column.name: () for column in self.schema.media})
        return "".join(part for part in last.parts if isinstance(part, str))

    def protocol(self, task: str) -> Protocol:
        # Imported here because it brings in the media code, which scoring does not need.
        from avdialog.protocols.single_turn import SingleTurn

        return SingleTurn()

    def select(self, task: str, items: Sequence[Item]) -> Sequence[Item]:
        """Those that a run with these settings covers. Raise `InputError` if it cannot be run."""
        return items

    def covered(
        self, task: str, items: Sequence[Item], conditions: Mapping[str, str]
    ) -> Sequence[Item]:
        """Those that a leaderboard entry made under these `conditions` must answer."""
        return items

    def arms(self, items: Sequence[Item]) -> Mapping[str, Sequence[str]]:
        """By key, the further variants in which a run's items are put, once each, for a table.

        They enter no task's score.
        """
        return {}

    def variant_messages(self, item: Item, files: ItemFiles, variant: str) -> tuple[Message, ...]:
        """The request for an item in a trial or an arm."""
        return self.messages(item, files)

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        """What decides the replies to these tasks' items, beside the model, prompts and data."""
        return {}

    def parties(self, tasks: Collection[str]) -> dict[str, ModelSettings]:
        """The models that take part in these tasks beside the one under test."""
        return {}

    def is_asked(self, item: Item) -> bool:
        """False for an item whose reply could change no score, so that nobody pays for it."""
        return True

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        """What assesses the replies to these tasks."""
        if judge is not None:
            raise InputError(f"{self.name} has no use for a judge.", "leave out --judge.")
        return []

    def ratings(self) -> list[RatingSpec]:
        """The rubrics by which judges and people rate replies, each where it `needs` a verdict."""
        return []

    def needs(self, role: str, item: Item, reply: JournalRecord) -> bool:
        """Whether a reply needs a verdict from the assessor in `role`."""
        return False

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        """Breakdowns and diagnostics."""
        return {}

    def between(self, runs: Sequence[ScoringInputs]) -> dict[str, DetailTable]:
        """The diagnostics that take several runs."""
        return {}

    def readings(
        self, task: str, items: Sequence[Item], outputs: TrialOutputs, variant: str
    ) -> Mapping[str, PredictionView]:
        """By key, what `statistics` reads in the replies of one trial or arm."""
        return {}

    def timelines(self, run: ScoringInputs) -> Iterable[TimelineView]:
        """Of the first trial, for a benchmark that streams."""
        for task, items in run.items.items():
            found = self.readings(task, items, run.trials[0], "").values()
            yield from (reading.timeline for reading in found if reading.timeline)

    def floors(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        """Of those tasks, parts (`TASK.PART`) and aggregates for which one can be had."""
        return {}

    def signed(self) -> dict[str, str]:
        """The settings that must agree for two scores to be ranked together."""
        return {}

    def model_overrides(self) -> dict[str, Any]:
        """Model settings that the benchmark's own settings fix."""
        return {}

    async def check_ready(  # noqa: B027 - optional
        self, dataset: Dataset, assessors: Sequence[Assessor]
    ) -> None:
        """Raise `InputError`, before any request, if the settings cannot be honoured."""

    def cautions(self, manifest: Manifest) -> list[str]:
        """What a reader of this run's scores must know."""
        return []

    def beside_paper(self, manifest: Manifest) -> PaperComparison | None:
        """The published rows, if the run was made to be compared with them."""
        return None
