"""AVI-Bench as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError, UnavailableError
from avdialog.benchmarks.avi import paper
from avdialog.benchmarks.avi.data.predictions import read_predictions
from avdialog.benchmarks.avi.data.rows import find_levels, from_reference, read_levels
from avdialog.benchmarks.avi.judges import (
    FENSE,
    OFFICIAL_FENSE,
    REWRITE,
    FenseAssessor,
    Rewriter,
    needs_measuring,
    needs_rewriting,
)
from avdialog.benchmarks.avi.prompts import OfficialPrompts, OwnPrompts, read_prompts
from avdialog.benchmarks.avi.scoring.scores import (
    APPROXIMATE,
    aggregates,
    prediction_views,
    random_reply,
    reference_view,
    task_statistics,
)
from avdialog.benchmarks.avi.tasks import SCHEMA, STAGES, TASKS
from avdialog.benchmarks.base import (
    Benchmark,
    PaperComparison,
    Predictions,
    ScoringInputs,
    Summary,
    TrialOutputs,
)
from avdialog.benchmarks.chance import as_chance_levels, random_scores
from avdialog.benchmarks.views import ChanceLevel, PredictionView, ReferenceView
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.models.base import Attachment, Message
from avdialog.models.client import LLMClient
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import DataProblem, MediaInfo


class AviSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: None is "official" with `paper`, and "strict" without.
    rules: Literal["strict", "official"] | None = None
    paper: bool = False
    prompts: str | None = None
    #: FENSE's sentence embedding model: a Hub id or a folder.
    embedding: str = OFFICIAL_FENSE["embedding"]
    #: FENSE's fluency error detector: a checkpoint's path, or "none".
    fluency: str = OFFICIAL_FENSE["fluency"]


class Avi(Benchmark):
    name = "avi"
    title = "AVI-Bench: audio-visual perception and reasoning"
    tasks = tuple(TASKS)
    schema = SCHEMA
    open_suite = "avi_open@1"
    Settings = AviSettings
    scorer_version = 2
    approximate = APPROXIMATE
    headline = ("overall", "perception", "reasoning", "sensation")
    charts: ClassVar = {"Stages": (*STAGES, "overall"), "Levels": ("L1", *APPROXIMATE)}
    assessing = frozenset({"embedding", "fluency"})
    settings: AviSettings

    @property
    def rules(self) -> str:
        return self.settings.rules or ("official" if self.settings.paper else "strict")

    @property
    def scores_raw(self) -> bool:
        return self.rules == "official"

    @cached_property
    def _prompts(self) -> OwnPrompts | OfficialPrompts:
        return read_prompts(self.settings.prompts)

    def is_layout(self, folder: Path) -> bool:
        return bool(find_levels(folder)[1])

    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        return read_levels(folder, tasks)

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        return Predictions(read_predictions(path, dataset))

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        return from_reference(reference, position)

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaInfo"]
    ) -> Iterable["DataProblem"]:
        from avdialog.benchmarks.avi.data.rows import check_items

        return check_items(items, media)

    def exhibit(self, item: Item) -> ReferenceView:
        return reference_view(item)

    def messages(self, item: Item, files: ItemFiles) -> tuple[Message, ...]:
        media = (
            # Every other question can be answered of a silent clip.
            Attachment(column.kind, file, needs_sound=item.task == "AVM")
            for column in SCHEMA.media
            for file in files[column.name]
        )
        user = Message("user", (*media, self._prompts.text(item)))
        return (
            (Message("system", (self._prompts.system,)), user) if self._prompts.system else (user,)
        )

    def prompts(self) -> PromptRecord:
        return self._prompts.record()

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return random_reply(item, rng)

    def is_asked(self, item: Item) -> bool:
        # The official rules know no void checks in AVSQA.
        return not item.hidden.get("void") or item.task == "AVSQA"

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        found: list[Assessor] = [Rewriter(judge)] if judge else []
        if "AVC" in tasks:
            found.append(FenseAssessor(self.settings.embedding, self.settings.fluency))
        return found

    def needs(self, role: str, item: Item, reply: JournalRecord) -> bool:
        return {REWRITE: needs_rewriting, FENSE: needs_measuring}[role](item, reply)

    def statistics(self, task: str, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        return task_statistics(task, items, outputs, strict=self.rules == "strict")

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        return aggregates(scores, dominant=self.settings.paper)

    def readings(
        self, task: str, items: Sequence[Item], outputs: TrialOutputs, variant: str
    ) -> Mapping[str, PredictionView]:
        return prediction_views(task, items, outputs, strict=self.rules == "strict")

    def floors(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        scores = random_scores(self, run.items)
        return as_chance_levels({**scores, **self.summarise(scores, run)})

    def signed(self) -> dict[str, str]:
        return {"rules": self.rules}

    def model_overrides(self) -> dict[str, Any]:
        # No reply is spoken here, so a model file's voice is neither checked nor recorded.
        return {"voice": None} | ({"frames": paper.FRAMES} if self.settings.paper else {})

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        if not self.settings.paper:
            return
        roles = {assessor.role: assessor for assessor in assessors}
        lacking = list(paper.missing_requirements(dataset, self._prompts, REWRITE in roles))
        if self.rules != "official":
            lacking.append(InputError("the rules are strict.", "leave out --rules."))
        if FENSE in roles:
            try:
                await roles[FENSE].open()
            except UnavailableError as error:
                lacking.append(error)
        if lacking:
            listed = "".join(f"\n- {each.problem} Fix: {each.fix}" for each in lacking)
            raise InputError(f"--paper cannot start, and nothing was sent:{listed}")

    def cautions(self, manifest: Manifest) -> list[str]:
        if self.rules == "strict" or manifest.model.imported or REWRITE in manifest.assessors:
            return []
        return [
            "The official rules expect rewritten replies, and cannot read even the `answer=` that "
            "the AVL and AVLG prompts ask for. Add --judge, or use the strict rules."
        ]

    def beside_paper(self, manifest: Manifest) -> PaperComparison | None:
        if not (self.settings.paper and manifest.data.source.official):
            return None
        return PaperComparison(
            paper.published_scores(), list(paper.differences(manifest, self.rules))
        )
