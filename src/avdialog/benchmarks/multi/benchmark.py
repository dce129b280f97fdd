"""MULTI-Bench as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from avdialog.base.errors import InputError
from avdialog.benchmarks.base import Benchmark, Predictions, ScoringInputs, Summary, TrialOutputs
from avdialog.benchmarks.chance import LOWEST, as_chance_levels, random_scores
from avdialog.benchmarks.multi import judges
from avdialog.benchmarks.multi.data import predictions, rows
from avdialog.benchmarks.multi.data.rows import from_reference
from avdialog.benchmarks.multi.prompts import MultiPrompts
from avdialog.benchmarks.multi.protocol import RECORDED, SCRIPTED, UNSPOKEN, DialogueSetup
from avdialog.benchmarks.multi.scoring.diagnostics import diagnostics
from avdialog.benchmarks.multi.scoring.scores import (
    chance_accuracy,
    choice_statistics,
    choice_views,
    dialogue_statistics,
    format_options,
    memory_statistics,
    memory_views,
    random_choice,
)
from avdialog.benchmarks.multi.settings import ASSESSING, MultiSettings
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, SCHEMA, SPOKEN, TASKS
from avdialog.benchmarks.views import ChanceLevel, PredictionView, ReferenceView
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.rubric import RatingSpec, rubric_assessors
from avdialog.judging.speech import MOS, TRANSCRIPT, MosAssessor, Transcriber, TranscriptAssessor
from avdialog.models.base import Attachment, Message
from avdialog.models.client import LLMClient
from avdialog.models.settings import ModelSettings as ModelSettings
from avdialog.protocols.base import Protocol
from avdialog.protocols.dialogue.turns import DialogueTurn, dialogue_output
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import DataProblem, MediaInfo

_SMALL_TALK = {
    "en": ("I see.", "Tell me more.", "That sounds like a lot.", "Oh, really?"),
    "zh": ("我明白了。", "再多说一点吧。", "听起来不容易。", "是吗？"),
}


class Multi(Benchmark):
    name = "multi"
    title = "MULTI-Bench: emotional intelligence in spoken dialogue"
    tasks = TASKS
    schema = SCHEMA
    open_suite = "multi_open@1"
    Settings = MultiSettings
    scorer_version = 2
    parts = (judges.TEXT, judges.ACOUSTIC)
    headline = (DIALOGUE, f"{DIALOGUE}.{judges.TEXT}")
    charts: ClassVar = {"Dialogue, by judge": tuple(f"{DIALOGUE}.{part}" for part in parts)}
    assessing = ASSESSING
    asking = frozenset(MultiSettings.model_fields) - ASSESSING
    settings: MultiSettings

    @cached_property
    def _prompts(self) -> MultiPrompts:
        return MultiPrompts(self.settings.prompts)

    @cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber(self.settings.recogniser)

    @cached_property
    def _staging(self) -> DialogueSetup:
        return DialogueSetup(self.settings, self._transcriber)

    def is_layout(self, folder: Path) -> bool:
        return rows.is_layout(folder)

    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        return rows.read_layout(folder, tasks)

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        return predictions.read_predictions(path, dataset)

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        return from_reference(reference, position)

    def imported(self, replies: Iterable[tuple[Item, Any]]) -> Predictions:
        return predictions.read_metric_predictions(replies)

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaInfo"]
    ) -> Iterable["DataProblem"]:
        from avdialog.benchmarks.multi.data.rows import check_items

        return check_items(items, media)

    def exhibit(self, item: Item) -> ReferenceView:
        hidden = item.hidden
        if item.task not in SPOKEN:
            return ReferenceView(
                format_options(item, hidden["answer"]), f"{hidden['lang']}, {hidden['difficulty']}"
            )
        lines = [f"{name}: {text}" for name, text in item.inputs["profile"].items()]
        script = item.inputs["script"] or filter(None, [item.inputs["opening"]])
        lines += [f"{n}. ({line['emotion']}) {line['text']}" for n, line in enumerate(script, 1)]
        if item.task == MEMORY:
            planted = hidden["probe"]["distance"] is not None
            lines.append(f"fact: {hidden['probe']['accept'][0] if planted else 'never planted'}")
        return ReferenceView("\n".join(lines), f"{hidden['lang']}, {hidden['topic']}")

    def messages(self, item: Item, files: ItemFiles) -> tuple[Message, ...]:
        if item.task in SPOKEN:
            return (Message("system", (self._prompts.text(item),)),)
        if self.settings.input == "transcript":
            return (Message("user", (self._prompts.text(item, transcript=True),)),)
        heard = (Attachment("audio", file) for file in files["audio"])
        return (Message("user", (*heard, self._prompts.text(item))),)

    def prompts(self) -> PromptRecord:
        return self._prompts.record()

    def random_reply(self, item: Item, rng: random.Random) -> str:
        if item.task in SPOKEN:
            return rng.choice(_SMALL_TALK.get(item.inputs["lang"], _SMALL_TALK["en"]))
        return random_choice(item, rng)

    def protocol(self, task: str) -> Protocol:
        return self._staging.protocol(task) if task in SPOKEN else super().protocol(task)

    def select(self, task: str, items: Sequence[Item]) -> Sequence[Item]:
        chosen = [item for item in items if self.settings.lang in (None, item.inputs["lang"])]
        if task in SPOKEN:
            return self._staging.playable(task, chosen)
        for item in chosen if self.settings.input == "transcript" else ():
            if item.inputs["transcript"] is None:
                raise InputError(
                    f"{item.key} has no transcript.",
                    "leave out input=transcript, and let the model hear through a cascade.",
                )
        return chosen

    def covered(
        self, task: str, items: Sequence[Item], conditions: Mapping[str, str]
    ) -> Sequence[Item]:
        lang = conditions.get("lang", "all")
        unspoken = conditions.get(UNSPOKEN, "").split(",") if task in SPOKEN else ()
        langs = {item.inputs["lang"] for item in items} if lang == "all" else {lang}
        return [item for item in items if item.inputs["lang"] in langs.difference(unspoken)]

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        own = {"input": self.settings.input, "lang": self.settings.lang or "all"}
        return own | self._staging.conditions(items)

    def parties(self, tasks: Collection[str]) -> dict[str, ModelSettings]:
        return self._staging.parties(tasks)

    def ratings(self) -> list[RatingSpec]:
        return judges.ratings(self.settings)

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        found: list[Assessor] = [TranscriptAssessor(self._transcriber, judges.to_transcribe)]
        if DIALOGUE in tasks:
            found.append(MosAssessor(self.settings.mos, judges.reply_recordings))
            # First, so that a judge's fault shows before the slow local work.
            found[:0] = rubric_assessors(self.ratings(), judge, self.settings.acoustic_judge)
        return found

    def needs(self, role: str, item: Item, reply: JournalRecord) -> bool:
        if role == TRANSCRIPT:
            return item.task != MEMORY and bool(judges.to_transcribe(reply))
        if role == MOS:
            return item.task == DIALOGUE and bool(judges.reply_recordings(reply))
        return item.task == DIALOGUE and (role != judges.ACOUSTIC or reply.output["spoken"])

    def statistics(self, task: str, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        spoken = {DIALOGUE: dialogue_statistics, MEMORY: memory_statistics}
        return spoken.get(task, choice_statistics)(items, outputs)

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        return {}  # accuracies and judges' points have no meaningful total

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        return diagnostics(run.items, run.trials, run.manifest)

    def readings(
        self, task: str, items: Sequence[Item], outputs: TrialOutputs, variant: str
    ) -> Mapping[str, PredictionView]:
        if task != DIALOGUE:
            return (memory_views if task == MEMORY else choice_views)(items, outputs)
        return {
            item.key: PredictionView(
                truth="",
                context=[(f"The user's {n}", text) for n, text in item.inputs["profile"].items()],
            )
            for item in items
        }

    def floors(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        def talk(item: Item, text: str) -> Mapping[str, Any]:
            turns = [DialogueTurn("", "", text)] * item.hidden["probe"]["turn"]
            return dialogue_output(turns, "", spoken=False)

        how = "the exact accuracy of a random choice among each item's options"
        asked = {task: run.items[task] for task in CHOICES if task in run.items}
        found = {
            task: ChanceLevel(fmean(map(chance_accuracy, items)), how)
            for task, items in asked.items()
        }
        if MEMORY in run.items:
            found |= as_chance_levels(random_scores(self, {MEMORY: run.items[MEMORY]}, talk))
        return found | dict.fromkeys((DIALOGUE, *(f"{DIALOGUE}.{p}" for p in self.parts)), LOWEST)

    def cautions(self, manifest: Manifest) -> list[str]:
        conditions, notes = manifest.conditions, []
        if conditions.get("input") == "transcript":
            notes.append("Transcript-fed: the model read the user's words, and heard nothing.")
        if conditions.get("user") == SCRIPTED:
            notes.append("Dialogues are scripted, not interactive: the user ignores the replies.")
        if RECORDED in conditions:
            some = "Some of the" if "user_voice" in conditions else "The"
            notes.append(f"{some} user's lines are recordings.")
        if conditions.get("user_voice", "").startswith("prosody_preset"):
            whose = "In the other lines, the user's" if RECORDED in conditions else "The user's"
            notes.append(f"{whose} emotions are presets of pitch, rate and gain, not acting.")
        if UNSPOKEN in conditions:
            notes.append(
                f"Dialogues in {conditions[UNSPOKEN]} are left out, since the user's voice cannot "
                "make their words understood. Use --set voice=V, or --set input=transcript."
            )
        if judges.TEXT in manifest.assessors and judges.TURN not in manifest.assessors:
            notes.append("Text scores by turn need --set per_turn=true.")
        return notes
