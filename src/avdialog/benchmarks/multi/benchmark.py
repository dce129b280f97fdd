"""MULTI-Bench as a `Benchmark`."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from avdialog.base.errors import InputError
from avdialog.benchmarks.floors import LOWEST, floors_of, guessed
from avdialog.benchmarks.interface import Basis, Benchmark, Evidence, Predictions, Summary
from avdialog.benchmarks.multi import cases, layout, predictions
from avdialog.benchmarks.multi.choices import (
    chance,
    choice_readings,
    choice_statistics,
    lettered,
    random_choice,
)
from avdialog.benchmarks.multi.diagnostics import diagnostics
from avdialog.benchmarks.multi.memory import memory_readings, memory_statistics
from avdialog.benchmarks.multi.prompts import Prompts
from avdialog.benchmarks.multi.rated import dialogue_statistics
from avdialog.benchmarks.multi.rows import from_reference
from avdialog.benchmarks.multi.settings import ASSESSING, MultiSettings
from avdialog.benchmarks.multi.staging import RECORDED, SCRIPTED, UNSPOKEN, Staging
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, SCHEMA, SPOKEN, TASKS
from avdialog.benchmarks.shown import Exhibit, Floor, Reading
from avdialog.data.dataset import Dataset, Files
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.judging.rater import Rating, raters
from avdialog.judging.speech import MOS, TRANSCRIPT, Quality, Transcriber, Transcripts
from avdialog.models.settings import Settings as ModelSettings
from avdialog.models.turn import Attachment, Message
from avdialog.protocols import Protocol
from avdialog.protocols.dialogue.turns import Turn, dialogue_output
from avdialog.runs.journal import Line
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.scoring.figures import Detail
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import Finding, MediaFacts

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
    parts = (cases.TEXT, cases.ACOUSTIC)
    headline = (DIALOGUE, f"{DIALOGUE}.{cases.TEXT}")
    charts: ClassVar = {"Dialogue, by judge": tuple(f"{DIALOGUE}.{part}" for part in parts)}
    assessing = ASSESSING
    asking = frozenset(MultiSettings.model_fields) - ASSESSING
    settings: MultiSettings

    @cached_property
    def _prompts(self) -> Prompts:
        return Prompts(self.settings.prompts)

    @cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber(self.settings.recogniser)

    @cached_property
    def _staging(self) -> Staging:
        return Staging(self.settings, self._transcriber)

    def is_layout(self, folder: Path) -> bool:
        return layout.is_layout(folder)

    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        return layout.read_layout(folder, tasks)

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        return predictions.read_predictions(path, dataset)

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        return from_reference(reference, position)

    def imported(self, replies: Iterable[tuple[Item, Any]]) -> Predictions:
        return predictions.given(replies)

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaFacts"]
    ) -> Iterable["Finding"]:
        from avdialog.benchmarks.multi.checks import findings

        return findings(items, media)

    def exhibit(self, item: Item) -> Exhibit:
        hidden = item.hidden
        if item.task not in SPOKEN:
            return Exhibit(
                lettered(item, hidden["answer"]), f"{hidden['lang']}, {hidden['difficulty']}"
            )
        lines = [f"{name}: {text}" for name, text in item.inputs["profile"].items()]
        script = item.inputs["script"] or filter(None, [item.inputs["opening"]])
        lines += [f"{n}. ({line['emotion']}) {line['text']}" for n, line in enumerate(script, 1)]
        if item.task == MEMORY:
            planted = hidden["probe"]["distance"] is not None
            lines.append(f"fact: {hidden['probe']['accept'][0] if planted else 'never planted'}")
        return Exhibit("\n".join(lines), f"{hidden['lang']}, {hidden['topic']}")

    def messages(self, item: Item, files: Files) -> tuple[Message, ...]:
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

    def ratings(self) -> list[Rating]:
        return cases.ratings(self.settings)

    def assessors(self, judge: Judge | None, tasks: Collection[str]) -> list[Assessor]:
        found: list[Assessor] = [Transcripts(self._transcriber, cases.to_transcribe)]
        if DIALOGUE in tasks:
            found.append(Quality(self.settings.mos, cases.recordings))
            # First, so that a judge's fault shows before the slow local work.
            found[:0] = raters(self.ratings(), judge, self.settings.acoustic_judge)
        return found

    def needs(self, role: str, item: Item, reply: Line) -> bool:
        if role == TRANSCRIPT:
            return item.task != MEMORY and bool(cases.to_transcribe(reply))
        if role == MOS:
            return item.task == DIALOGUE and bool(cases.recordings(reply))
        return item.task == DIALOGUE and (role != cases.ACOUSTIC or reply.output["spoken"])

    def statistics(self, task: str, items: Sequence[Item], evidence: Evidence) -> Statistics:
        spoken = {DIALOGUE: dialogue_statistics, MEMORY: memory_statistics}
        return spoken.get(task, choice_statistics)(items, evidence)

    def summarise(self, scores: Mapping[str, Estimate], run: Basis) -> Summary:
        return {}  # accuracies and judges' points have no meaningful total

    def details(self, run: Basis) -> dict[str, Detail]:
        return diagnostics(run.items, run.trials, run.manifest)

    def readings(
        self, task: str, items: Sequence[Item], evidence: Evidence, variant: str
    ) -> Mapping[str, Reading]:
        if task != DIALOGUE:
            return (memory_readings if task == MEMORY else choice_readings)(items, evidence)
        return {
            item.key: Reading(
                truth="",
                context=[(f"The user's {n}", text) for n, text in item.inputs["profile"].items()],
            )
            for item in items
        }

    def floors(self, run: Basis) -> Mapping[str, Floor]:
        def talk(item: Item, text: str) -> Mapping[str, Any]:
            turns = [Turn("", "", text)] * item.hidden["probe"]["turn"]
            return dialogue_output(turns, "", spoken=False)

        how = "the exact accuracy of a random choice among each item's options"
        asked = {task: run.items[task] for task in CHOICES if task in run.items}
        found = {task: Floor(fmean(map(chance, items)), how) for task, items in asked.items()}
        if MEMORY in run.items:
            found |= floors_of(guessed(self, {MEMORY: run.items[MEMORY]}, talk))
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
        if cases.TEXT in manifest.assessors and cases.TURN not in manifest.assessors:
            notes.append("Text scores by turn need --set per_turn=true.")
        return notes
