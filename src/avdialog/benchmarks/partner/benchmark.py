"""Partner-Bench: its settings, data format, tasks and aggregates."""

import random
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal

from pydantic import PositiveInt, field_validator

from avdialog.base.imports import has_extra
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.data_format import DataFormat
from avdialog.benchmarks.metric import SCORE, Display, Metric, Summary, rated_metric
from avdialog.benchmarks.partner import paper, protocol
from avdialog.benchmarks.partner.data import predictions, rows
from avdialog.benchmarks.partner.judges import ContentJudge, ProsodyJudge
from avdialog.benchmarks.partner.prompts import PartnerPrompts
from avdialog.benchmarks.partner.scoring import scores as scoring
from avdialog.benchmarks.partner.scoring.checked import checked_verdicts
from avdialog.benchmarks.partner.scoring.diagnostics import compare_systems, diagnostics
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE, NEXT_TURN, SCHEMA
from avdialog.benchmarks.predictions import Predictions, RowShape
from avdialog.benchmarks.task import Task
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.benchmarks.views import ReferenceView
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.media.decoder import check_decoder
from avdialog.media.excerpt import excerpt
from avdialog.models.base import Attachment, Message
from avdialog.models.settings import components
from avdialog.protocols.base import Protocol, ProtocolName, SpeechSettings
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.runs.replies import without_turns_of
from avdialog.runs.settings import setting
from avdialog.scoring.figures import DetailTable, IntervalEstimate, score_row
from avdialog.scoring.statistics import Estimate, Statistics

#: The values that version 1 of the open suite asks for, and what to say to any other.
_GUESSES = (
    ("colour", ("red", "green", "blue", "yellow", "purple", "orange")),
    ("how many", ("two", "three", "four", "five")),
    ("which", ("circle", "square", "triangle", "star")),
    ("", ("right", "hard to say", "a good point")),
)
_HALVES = (scoring.FACT, scoring.FEELING)
_OVERALL = "Half IQ, a quarter linguistic EQ and a quarter prosodic EQ"
#: The parts of a task's score that are a run's aggregates too.
_TOTALS = (
    rated_metric(
        scoring.IQ,
        "Grasp of what is seen: the mean of recognition, comprehension and reasoning",
        "IQ",
    ),
    rated_metric(
        scoring.EQ_L,
        "Emotional intelligence in the words: the mean of persona and cohesion",
        "Linguistic EQ",
    ),
    rated_metric(
        scoring.EQ_P,
        "Emotional intelligence in the voice: the mean of naturalness and affect",
        "Prosodic EQ",
    ),
    rated_metric(
        scoring.TEXT_OVERALL, "The score without the voice: two thirds IQ and a third linguistic EQ"
    ),
    Metric(
        scoring.ACCURACY,
        "The share of replies that pass all their item's checks, which are rules and need no judge",
        unit="%",
    ),
    Metric(scoring.FACT, "The share of replies that commit to the accepted value", unit="%"),
    Metric(scoring.FEELING, "The share of replies whose words meet the feeling", unit="%"),
)
_DIMENSIONS = {
    "recognition": "naming what is seen, and inventing nothing",
    "comprehension": "linking what is said to what is seen",
    "reasoning": "causes, counts and predictions that follow from the evidence",
    "persona": "staying the given speaker, with no narrator's or assistant's voice",
    "cohesion": "answering the last turn, and agreeing with earlier ones",
    "naturalness": "clear speech with a natural rhythm",
    "affect": "a tone that suits the moment and the words",
}
_METRICS = (
    rated_metric(SCORE, _OVERALL),
    *_TOTALS,
    rated_metric(scoring.EQUAL, "The mean of IQ, linguistic EQ and prosodic EQ"),
    *(rated_metric(n, f"The judge's points for {_DIMENSIONS[n]}") for n in scoring.DIMENSIONS),
)
# Each judge signs what its own settings stand for.
_judging = partial(setting, decides="verdicts", signed=False)


class PartnerSettings(SpeechSettings):
    """The keys of `--set` and `--prompts`."""

    #: `transcript` gives the model the history's text in place of its sound.
    input: Literal["audio", "transcript"] = setting("audio", decides="replies")
    #: A TOML or JSON file that replaces any of the default prompts. Also `--prompts`.
    prompts: str | None = setting(None, decides="replies", signed=False)
    #: Run the context experiment: `true`, or history lengths in turns such as `1,2,4`.
    cliff: bool | tuple[PositiveInt, ...] = setting(False, decides="replies", signed=False)

    #: Also score the real next turns.
    human: bool = _judging(True)
    #: The judge of reply speech, or `none`. By default the `--judge`.
    prosody_judge: str | None = _judging(None)
    #: A rubric file for the judge of content, with the same dimensions as ours.
    content_rubric: str | None = _judging(None)
    #: A rubric file for the judge of reply speech, with the same dimensions as ours.
    prosody_rubric: str | None = _judging(None)

    @field_validator("cliff", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) and "," in value else value

    @field_validator("cliff")
    @classmethod
    def _check_lengths(cls, value: bool | tuple[int, ...]) -> bool | tuple[int, ...]:
        if isinstance(value, tuple) and len(set(value)) < 2:
            raise ValueError("it needs two lengths or more, such as 1,2,4")
        return value if isinstance(value, bool) else tuple(sorted(set(value)))

    def scores_real_turn(self, item: Item) -> bool:
        """Return whether an item's real next turn is judged beside the model's."""
        return self.human and item.task == NEXT_TURN and bool(item.hidden.get("reference"))


class PartnerFormat(DataFormat):
    """Rows of conversations in `items.jsonl`."""

    media = SCHEMA.media
    is_layout = staticmethod(rows.is_layout)
    read_layout = staticmethod(rows.read_layout)
    read_reference = staticmethod(rows.from_reference)
    check_inputs = staticmethod(rows.check_inputs)

    def with_arms(
        self, replies: Predictions, dataset: Dataset, items: Iterable[Item]
    ) -> Predictions:
        with_real_turn = filter(self.benchmark.settings.scores_real_turn, items)
        return predictions.with_real_turns(replies, dataset, with_real_turn)

    def own_answers(
        self, records: Iterable[JournalRecord], items: Iterable[Item]
    ) -> list[JournalRecord]:
        known = {item.key: item for item in items}
        return [
            r if r.variant else without_turns_of(protocol.other_speakers(known[r.key]), r)
            for r in super().own_answers(records, known.values())
        ]

    @property
    def _shape(self) -> RowShape:
        return predictions.SHAPE


class NextTurnTask(Task):
    """One spoken turn that continues a conversation on video."""

    benchmark: "Partner"
    breakdown_fields = ("iq_tags", "twin")
    statistics = staticmethod(scoring.task_statistics)
    prediction_views = staticmethod(scoring.prediction_views)
    check_items = staticmethod(rows.check_items)

    def __init__(self, name: str, title: str, description: str) -> None:
        judges = ContentJudge(), ProsodyJudge()
        super().__init__(
            name, title, description, protocol="spoken_turn", assessors=judges, metrics=_METRICS
        )

    def select(self, items: Sequence[Item]) -> Sequence[Item]:
        return items if self.settings.cliff or self.name != EARLY_EVIDENCE else ()

    def required_items(
        self, items: Sequence[Item], conditions: Mapping[str, str]
    ) -> Sequence[Item]:
        return () if self.name == EARLY_EVIDENCE else items

    def arms(self, items: Sequence[Item]) -> Mapping[str, Sequence[str]]:
        with_real_turn = filter(self.settings.scores_real_turn, items)
        arms = {item.key: [protocol.HUMAN] for item in with_real_turn}
        if self.settings.cliff:
            sweep = protocol.plan_context_sweep(self.name, items, self.settings.cliff)
            for item in sweep.items:
                variants = (protocol.variant_for(item, length) for length in sweep.lengths)
                arms.setdefault(item.key, []).extend(filter(None, variants))
        return arms

    def messages(self, item: Item, files: ItemFiles, variant: str = "") -> tuple[Message, ...]:
        turns, spans = protocol.visible_history(item, variant)
        prompts, hears = self.benchmark.prompts, self.settings.input == "audio"
        clips = (excerpt(file, spans) for file in files["video"])
        videos = (Attachment("video", clip, sound=hears, needs_sound=hears) for clip in clips)
        user = Message("user", (*videos, prompts.text(item, () if hears else turns)))
        return Message("system", (prompts.system(item),)), user

    def random_reply(self, item: Item, rng: random.Random) -> str:
        # Imported here, since the suite brings in drawing and speech.
        from avdialog.benchmarks.partner.suite import guess

        turns = [turn["text"] for turn in item.inputs["history"]]
        if guessed := guess(turns, rng):
            return guessed
        question = turns[-1].lower()
        values = next(values for cue, values in _GUESSES if cue in question)
        return f"I would say {rng.choice(values)}."

    def breakdown_row(
        self, items: Sequence[Item], statistics: Statistics
    ) -> dict[str, IntervalEstimate]:
        halves = score_row(statistics, self.name, {name: name for name in _HALVES})
        return super().breakdown_row(items, statistics) | halves

    def reference_view(self, item: Item) -> ReferenceView:
        hidden = item.hidden
        history = [(turn["speaker"], turn["text"]) for turn in item.inputs["history"]]
        lines = [f"{item.inputs['role']} (the next turn): {hidden['reference'] or 'not given'}"]
        lines += [f"evidence: {each['fact']}" for each in hidden["evidence"]]
        if feeling := (hidden["checks"] or {}).get("feeling"):
            lines.append(f"feeling: {feeling}")
        tag = ", ".join(hidden["iq_tags"])
        return ReferenceView("\n".join(lines), tag, (), hidden["reference"] or "", history)


class Partner(Benchmark):
    """Partner-Bench, on its open suite, on mined items or on a user's rows."""

    name = "partner"
    title = "Partner-Bench: the next turn of an audio-visual conversation"
    description = "Can a model take one speaker's part in a conversation that it sees and hears?"
    citation = (
        "Cheng, Du, Liu, Hu, Li, Hao and Lu. Partner-Bench: Evaluating Visually-Grounded IQ and "
        "Interactive EQ in Audio-Visual Dialogue. OpenReview."
    )
    tasks = (
        NextTurnTask(NEXT_TURN, "Next turn", "Say the next turn, in one speaker's role"),
        NextTurnTask(EARLY_EVIDENCE, "Early evidence", "Answer from what the first turn showed"),
    )
    data_format = PartnerFormat()
    open_suite = "partner_open@2"
    earlier_suites = ("partner_open@1",)
    evaluate_modules = ("partner", "partner_rating")
    Settings = PartnerSettings
    scorer_version = 2
    metrics = (rated_metric("overall", _OVERALL), *_TOTALS)
    display = Display(
        headline=("overall", scoring.TEXT_OVERALL, scoring.ACCURACY),
        charts={"The seven dimensions": tuple(f"{NEXT_TURN}.{d}" for d in scoring.DIMENSIONS)},
    )
    paper_tables = paper.TABLES
    detail_terms = {  # noqa: RUF012
        "both twins": "Pairs of items with one sound and different pictures, with both right",
    }
    checked_verdicts = staticmethod(checked_verdicts)
    details_between = staticmethod(compare_systems)
    settings: PartnerSettings

    @cached_property
    def prompts(self) -> PartnerPrompts:
        return PartnerPrompts(self.settings.prompts)

    def prompt_record(self) -> PromptRecord:
        return self.prompts.record()

    def make_protocol(self, name: ProtocolName) -> Protocol:
        return protocol.NextTurnProtocol(self.settings)

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        if has_extra("torch"):
            return
        # A model that takes only text would be paid before the judge met the first video.
        for judge in (each for each in assessors if isinstance(each, ContentJudge)):
            if (await judge.client.open()).takes & {"audio", "video"}:
                check_decoder()

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        totals = {metric.name: scores.get(f"{NEXT_TURN}.{metric.name}") for metric in _TOTALS}
        # Data without checks of feeling has no halves, not even as n/a.
        known = {n: each for n, each in totals.items() if each is not None or n not in _HALVES}
        return {"overall": scores.get(NEXT_TURN), **known}

    def why_undefined(self, task: str, part: str, run: ScoringInputs) -> str | None:
        items = run.items.get(task or NEXT_TURN)
        return scoring.why_undefined(part, items, run.trials[0]) if items else None

    def tasks_behind(self, aggregate: str, run: ScoringInputs) -> Sequence[str]:
        return [NEXT_TURN]

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        return diagnostics(run, self.settings.cliff)

    def cautions(self, manifest: Manifest) -> list[str]:
        notes = []
        if manifest.conditions.get("input") == "transcript":
            notes.append("Transcript-fed: the model read the history, and heard nothing.")
        own = {} if manifest.model.imported else components(manifest.model.settings)
        for role, record in manifest.assessors.items():
            judge = record.settings.get("judge", {}).get("model", "")
            if stages := [s for s, spec in own.items() if _model_name(spec) == _model_name(judge)]:
                notes.append(
                    f"The {role} judge, {judge}, is also the system's {' and '.join(stages)}, "
                    "and may favour its own words."
                )
        return notes


def _model_name(spec: str) -> str:
    """Return a model's name without its protocol or gateway."""
    return spec.partition(":")[2].rpartition("/")[2].lower()
