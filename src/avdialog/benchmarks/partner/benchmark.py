"""Partner-Bench as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from avdialog.base.imports import has_extra
from avdialog.benchmarks.base import Benchmark, Predictions, ScoringInputs, Summary, TrialOutputs
from avdialog.benchmarks.chance import LOWEST, as_chance_levels, random_scores
from avdialog.benchmarks.partner import judges
from avdialog.benchmarks.partner import protocol as context
from avdialog.benchmarks.partner.data import predictions, rows
from avdialog.benchmarks.partner.data.rows import from_reference
from avdialog.benchmarks.partner.prompts import PartnerPrompts, prompt_of
from avdialog.benchmarks.partner.protocol import HUMAN, OVERFLOW, NextTurnProtocol, other_speakers
from avdialog.benchmarks.partner.scoring import diagnostics as systems
from avdialog.benchmarks.partner.scoring.diagnostics import diagnostics
from avdialog.benchmarks.partner.scoring.scores import (
    ACCURACY,
    DIMENSIONS,
    GROUPS,
    TEXT_OVERALL,
    WEIGHTS,
    prediction_views,
    task_statistics,
)
from avdialog.benchmarks.partner.settings import ASSESSING, PartnerSettings
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE, NEXT_TURN, SCHEMA, TASKS
from avdialog.benchmarks.views import ChanceLevel, PredictionView, ReferenceView
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item, by_task
from avdialog.judging.assessor import Assessor, JudgeAssessor
from avdialog.judging.rubric import RatingSpec, rubric_assessors
from avdialog.judging.speech import Transcriber
from avdialog.media.decoder import check_decoder
from avdialog.media.excerpt import excerpt
from avdialog.models.base import Attachment, Message
from avdialog.models.client import LLMClient
from avdialog.models.settings import components
from avdialog.protocols.base import Protocol
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.runs.replies import without_turns_of
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import DataProblem, MediaInfo

#: The values that the open suite's questions ask for, and what to say to any other.
_GUESSES = (
    ("colour", ("red", "green", "blue", "yellow", "purple", "orange")),
    ("how many", ("two", "three", "four", "five")),
    ("which", ("circle", "square", "triangle", "star")),
    ("", ("right", "hard to say", "a good point")),
)


class Partner(Benchmark):
    name = "partner"
    title = "Partner-Bench: the next turn of an audio-visual conversation"
    tasks = TASKS
    schema = SCHEMA
    open_suite = "partner_open@1"
    Settings = PartnerSettings
    scorer_version = 2
    headline = ("overall", TEXT_OVERALL, ACCURACY)
    charts: ClassVar = {"The seven dimensions": tuple(f"{NEXT_TURN}.{d}" for d in DIMENSIONS)}
    assessing = ASSESSING
    asking = frozenset({"input", "prompts", "cliff", "recogniser"})
    settings: PartnerSettings

    @cached_property
    def _prompts(self) -> PartnerPrompts:
        return PartnerPrompts(self.settings.prompts)

    @cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber(self.settings.recogniser)

    @cached_property
    def _protocol(self) -> NextTurnProtocol:
        return NextTurnProtocol(self._transcriber)

    def is_layout(self, folder: Path) -> bool:
        return rows.is_layout(folder)

    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        return rows.read_layout(folder, tasks)

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        return predictions.read_predictions(path, dataset, filter(self._has_human, dataset.items))

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        return from_reference(reference, position)

    def imported(self, replies: Iterable[tuple[Item, Any]]) -> Predictions:
        return predictions.read_metric_predictions(replies)

    def own_answers(
        self, lines: Iterable[JournalRecord], items: Iterable[Item]
    ) -> list[JournalRecord]:
        known = {item.key: item for item in items}
        return [
            line if line.variant else without_turns_of(other_speakers(known[line.key]), line)
            for line in super().own_answers(lines, known.values())
        ]

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaInfo"]
    ) -> Iterable["DataProblem"]:
        from avdialog.benchmarks.partner.data.rows import check_items

        return check_items(items, media)

    def exhibit(self, item: Item) -> ReferenceView:
        hidden = item.hidden
        lines = [f"{turn['speaker']}: {turn['text']}" for turn in item.inputs["history"][-2:]]
        lines.append(f"{item.inputs['role']} (the real turn): {hidden['reference'] or 'not given'}")
        lines += [f"evidence: {each['fact']}" for each in hidden["evidence"]]
        return ReferenceView("\n".join(lines), ", ".join(hidden["iq_tags"]))

    def messages(self, item: Item, files: ItemFiles) -> tuple[Message, ...]:
        return self.variant_messages(item, files, "")

    def variant_messages(self, item: Item, files: ItemFiles, variant: str) -> tuple[Message, ...]:
        turns, spans = context.visible_history(item, variant)
        heard = self.settings.input == "audio"
        clips = (excerpt(file, spans) for file in files["video"])
        videos = (Attachment("video", clip, sound=heard, needs_sound=heard) for clip in clips)
        user = Message("user", (*videos, self._prompts.text(item, () if heard else turns)))
        return Message("system", (self._prompts.system(item),)), user

    def prompt(self, item: Item) -> str:
        return prompt_of(item)

    def prompts(self) -> PromptRecord:
        return self._prompts.record()

    def random_reply(self, item: Item, rng: random.Random) -> str:
        asked = item.inputs["history"][-1]["text"].lower()
        values = next(values for cue, values in _GUESSES if cue in asked)
        return f"I would say {rng.choice(values)}."

    def protocol(self, task: str) -> Protocol:
        return self._protocol

    def select(self, task: str, items: Sequence[Item]) -> Sequence[Item]:
        return items if self.settings.cliff or task != EARLY_EVIDENCE else ()

    def covered(
        self, task: str, items: Sequence[Item], conditions: Mapping[str, str]
    ) -> Sequence[Item]:
        return () if task == EARLY_EVIDENCE else items

    def arms(self, items: Sequence[Item]) -> Mapping[str, Sequence[str]]:
        found = {item.key: [HUMAN] for item in items if self._has_human(item)}
        for task, some in by_task(items).items() if self.settings.cliff else ():
            ladder = context.plan_context_sweep(task, some, self.settings.cliff)
            for item in ladder.items:
                variants = (context.variant_for(item, length) for length in ladder.lengths)
                found.setdefault(item.key, []).extend(filter(None, variants))
        return found

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        return {"input": self.settings.input, "recogniser": self._transcriber.label}

    def ratings(self) -> list[RatingSpec]:
        return judges.ratings(self.settings)

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        return list(rubric_assessors(self.ratings(), judge, self.settings.prosody_judge))

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        # A model that takes only text would be paid before the judge met the first video.
        for each in () if has_extra("torch") else assessors:
            if not isinstance(each, JudgeAssessor) or each.role != judges.CONTENT:
                continue
            if (await each.judge.open()).takes & {"audio", "video"}:
                check_decoder()

    def needs(self, role: str, item: Item, reply: JournalRecord) -> bool:
        # A withheld copy has no evidence or tags to judge by.
        if not item.hidden or reply.output.get(OVERFLOW):
            return False
        return role == judges.CONTENT or bool(reply.output["spoken"])

    def statistics(self, task: str, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        return task_statistics(items, outputs)

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        parts = (*GROUPS, TEXT_OVERALL, ACCURACY)
        return {"overall": scores.get(NEXT_TURN)} | {
            p: scores.get(f"{NEXT_TURN}.{p}") for p in parts
        }

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        return diagnostics(run, self.settings.cliff)

    def readings(
        self, task: str, items: Sequence[Item], outputs: TrialOutputs, variant: str
    ) -> Mapping[str, PredictionView]:
        return prediction_views(items, outputs, variant)

    def floors(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        scores = random_scores(self, run.items)
        rated = [*DIMENSIONS, *GROUPS, *WEIGHTS]
        names = [*rated, *TASKS, *(f"{task}.{name}" for task in TASKS for name in rated)]
        found = as_chance_levels({**scores, **self.summarise(scores, run)})
        return found | dict.fromkeys(names, LOWEST)

    def between(self, runs: Sequence[ScoringInputs]) -> dict[str, DetailTable]:
        return systems.compare_systems(runs)

    def cautions(self, manifest: Manifest) -> list[str]:
        notes = []
        if manifest.conditions.get("input") == "transcript":
            notes.append("Transcript-fed: the model read the history, and heard nothing.")
        own = {} if manifest.model.imported else components(manifest.model.settings)
        for role, record in manifest.assessors.items():
            judge = record.settings.get("judge", {}).get("model", "")
            if stages := [s for s, spec in own.items() if _name(spec) == _name(judge)]:
                notes.append(
                    f"The {role} judge, {judge}, is also the system's {' and '.join(stages)}, "
                    "and may favour its own words."
                )
        return notes

    def _has_human(self, item: Item) -> bool:
        wanted = self.settings.human and item.task == NEXT_TURN
        return wanted and bool(item.hidden.get("reference"))


def _name(spec: str) -> str:
    """One model is the same through any protocol or gateway."""
    return spec.partition(":")[2].rpartition("/")[2].lower()
