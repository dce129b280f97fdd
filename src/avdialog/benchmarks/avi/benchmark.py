"""AVI-Bench as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError, UnavailableError
from avdialog.benchmarks.avi import paper
from avdialog.benchmarks.avi.aggregates import APPROXIMATE, aggregates
from avdialog.benchmarks.avi.exhibit import exhibit
from avdialog.benchmarks.avi.fense import FENSE, REAL_FENSE, FenseAssessor, needs_measuring
from avdialog.benchmarks.avi.guess import random_reply
from avdialog.benchmarks.avi.layout import find_levels, read_levels
from avdialog.benchmarks.avi.predictions import read_predictions
from avdialog.benchmarks.avi.prompts import OfficialPrompts, OwnPrompts, read_prompts
from avdialog.benchmarks.avi.rewrite import REWRITE, Rewriter, needs_rewriting
from avdialog.benchmarks.avi.rows import from_reference
from avdialog.benchmarks.avi.rules import task_readings, task_statistics
from avdialog.benchmarks.avi.tasks import SCHEMA, STAGES, TASKS
from avdialog.benchmarks.floors import floors_of, guessed
from avdialog.benchmarks.interface import (
    Basis,
    Benchmark,
    Comparison,
    Evidence,
    Predictions,
    Summary,
)
from avdialog.benchmarks.shown import Exhibit, Floor, Reading
from avdialog.data.dataset import Dataset, Files
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.models.turn import Attachment, Message
from avdialog.runs.journal import Line
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import Finding, MediaFacts


class AviSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: None is "official" with `paper`, and "strict" without.
    rules: Literal["strict", "official"] | None = None
    paper: bool = False
    prompts: str | None = None
    #: FENSE's sentence embedding model: a Hub id or a folder.
    embedding: str = REAL_FENSE["embedding"]
    #: FENSE's fluency error detector: a checkpoint's path, or "none".
    fluency: str = REAL_FENSE["fluency"]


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
        self, items: Sequence[Item], media: Mapping[str, "MediaFacts"]
    ) -> Iterable["Finding"]:
        from avdialog.benchmarks.avi.checks import findings

        return findings(items, media)

    def exhibit(self, item: Item) -> Exhibit:
        return exhibit(item)

    def messages(self, item: Item, files: Files) -> tuple[Message, ...]:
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

    def assessors(self, judge: Judge | None, tasks: Collection[str]) -> list[Assessor]:
        found: list[Assessor] = [Rewriter(judge)] if judge else []
        if "AVC" in tasks:
            found.append(FenseAssessor(self.settings.embedding, self.settings.fluency))
        return found

    def needs(self, role: str, item: Item, reply: Line) -> bool:
        return {REWRITE: needs_rewriting, FENSE: needs_measuring}[role](item, reply)

    def statistics(self, task: str, items: Sequence[Item], evidence: Evidence) -> Statistics:
        return task_statistics(task, items, evidence, strict=self.rules == "strict")

    def summarise(self, scores: Mapping[str, Estimate], run: Basis) -> Summary:
        return aggregates(scores, dominant=self.settings.paper)

    def readings(
        self, task: str, items: Sequence[Item], evidence: Evidence, variant: str
    ) -> Mapping[str, Reading]:
        return task_readings(task, items, evidence, strict=self.rules == "strict")

    def floors(self, run: Basis) -> Mapping[str, Floor]:
        scores = guessed(self, run.items)
        return floors_of({**scores, **self.summarise(scores, run)})

    def signed(self) -> dict[str, str]:
        return {"rules": self.rules}

    def model_overrides(self) -> dict[str, Any]:
        # No reply is spoken here, so a model file's voice is neither checked nor recorded.
        return {"voice": None} | ({"frames": paper.FRAMES} if self.settings.paper else {})

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        if not self.settings.paper:
            return
        roles = {assessor.role: assessor for assessor in assessors}
        lacking = list(paper.lacks(dataset, self._prompts, REWRITE in roles))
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

    def beside_paper(self, manifest: Manifest) -> Comparison | None:
        if not (self.settings.paper and manifest.data.source.official):
            return None
        return Comparison(paper.published(), list(paper.differences(manifest, self.rules)))
