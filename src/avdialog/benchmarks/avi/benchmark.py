"""AVI-Bench: its settings, data format, tasks and aggregates."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from avdialog.base.errors import InputError, UnavailableError
from avdialog.benchmarks.avi import paper
from avdialog.benchmarks.avi.data import predictions, rows
from avdialog.benchmarks.avi.judges import FENSE, OFFICIAL_FENSE, REWRITE, FenseAssessor, Rewriter
from avdialog.benchmarks.avi.prompts import OfficialPrompts, OwnPrompts, read_prompts
from avdialog.benchmarks.avi.scoring import scores as scoring
from avdialog.benchmarks.avi.tasks import (
    DESCRIPTIONS,
    SCHEMA,
    STAGES,
    TASKS,
    folder_of,
    is_check,
    is_ignored_check,
    question_id,
)
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.data_format import DataFormat
from avdialog.benchmarks.metric import SCORE, Display, Metric, Summary
from avdialog.benchmarks.predictions import Predictions
from avdialog.benchmarks.published import PaperComparison
from avdialog.benchmarks.task import Task
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.benchmarks.views import PredictionView
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.models.base import Attachment, Message
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.runs.settings import Settings, setting
from avdialog.scoring.statistics import Estimate, Statistics

# The official code computes no aggregate, so L2 to L4 are reconstructions.
_level = partial(Metric, approximate=True)
#: How each scheme scores a task.
_MEASURES = {
    "choice": "The share of right answers",
    "counting": "Half for the kinds named, and half for their counts",
    "localization": "Mostly the boxes' overlap with the true ones, and partly their number",
    "grounding": "The boxes' mean overlap with the true ones",
    "retrieval": "How well the picked candidates match the true ones",
    "caption": "FENSE: likeness to the reference captions, less for broken language",
}


class AviSettings(Settings):
    """The keys of `--set`, `--rules`, `--prompts` and `--paper`."""

    #: The scoring rules: by default `strict`, or `official` with `paper`. Also `--rules`.
    rules: Literal["strict", "official"] | None = setting(None, decides="scores")
    #: Use the paper's setup: official data, prompts and rules, and 16 frames. Also `--paper`.
    paper: bool = setting(False, decides=("replies", "scores"), signed=False)
    #: A prompts file, or a clone of the official repository. Also `--prompts`.
    prompts: str | None = setting(None, decides=("replies", "scores"), signed=False)
    #: FENSE's sentence-transformers model: a Hub id, a folder, or `none` to leave AVC unscored.
    embedding: str = setting(OFFICIAL_FENSE["embedding"], decides="verdicts", signed=False)
    #: FENSE's fluency error detector: a checkpoint's path, or `none` for no penalty.
    fluency: str = setting(OFFICIAL_FENSE["fluency"], decides="verdicts", signed=False)

    @property
    def rules_in_force(self) -> str:
        return self.rules or ("official" if self.paper else "strict")

    @property
    def is_strict(self) -> bool:
        return self.rules_in_force == "strict"

    def signed_value(self, name: str) -> str:
        return self.rules_in_force if name == "rules" else super().signed_value(name)


class AviFormat(DataFormat):
    """The official `levels/` folders, and the official files of predictions."""

    media = SCHEMA.media
    read_layout = staticmethod(rows.read_levels)
    read_reference = staticmethod(rows.from_reference)

    def is_layout(self, folder: Path) -> bool:
        return bool(rows.find_levels(folder)[1])

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        return Predictions(predictions.read_predictions(path, dataset))

    def check_inputs(self, item: Item) -> None:
        if not item.inputs.keys() >= {"prompt", "options_key", "options", "text"}:
            raise InputError(f"it is not of {item.key}.", "give the dataset's `inputs` column.")

    def in_order(self, items: Sequence[Item]) -> Sequence[Item]:
        # The official rules pair checks with questions in the order of the files.
        places = [str(item.key).partition("/") for item in items]
        if not all(number.isdecimal() for _, _, number in places):
            return items
        return sorted(items, key=lambda i: (folder_of(i.key), int(i.key.partition("/")[2])))

    def scores_as_written(self) -> bool:
        return not self.benchmark.settings.is_strict


class AviTask(Task):
    """A single turn, scored by its task's scheme under the strict or the official rules."""

    benchmark: "Avi"
    random_reply = staticmethod(scoring.random_reply)
    check_items = staticmethod(rows.check_items)
    reference_view = staticmethod(scoring.reference_view)

    def __init__(self, name: str) -> None:
        assessors = [Rewriter(), FenseAssessor()] if name == "AVC" else [Rewriter()]
        metrics = [Metric(SCORE, _MEASURES[TASKS[name].scheme])]
        super().__init__(name, *DESCRIPTIONS[name], assessors=assessors, metrics=metrics)
        self.takes_json = TASKS[name].scheme not in ("choice", "caption")

    def is_asked(self, item: Item) -> bool:
        return not is_ignored_check(item)

    def narrow(self, items: Sequence[Item], wanted: Callable[[Item], bool]) -> Sequence[Item]:
        # A check may have a subtask of its own, and is scored with its question.
        kept = {question_id(item) for item in items if not is_check(item) and wanted(item)}
        return [item for item in items if question_id(item) in kept]

    def messages(self, item: Item, files: ItemFiles, variant: str = "") -> tuple[Message, ...]:
        prompts = self.benchmark.prompts
        media = (
            # Every other question can be answered of a silent clip.
            Attachment(column.kind, file, needs_sound=self.name == "AVM")
            for column in SCHEMA.media
            for file in files[column.name]
        )
        user = Message("user", (*media, prompts.text(item)))
        return (Message("system", (prompts.system,)), user) if prompts.system else (user,)

    def statistics(self, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        return scoring.task_statistics(self.name, items, outputs, self.settings.is_strict)

    def prediction_views(
        self, items: Sequence[Item], outputs: TrialOutputs, variant: str = ""
    ) -> Mapping[str, PredictionView]:
        return scoring.prediction_views(self.name, items, outputs, self.settings.is_strict)


class Avi(Benchmark):
    """AVI-Bench, on the official data or on its open suite."""

    name = "avi"
    title = "AVI-Bench: audio-visual perception and reasoning"
    description = "Does a model perceive, understand and reason over sound and picture?"
    citation = (
        "Wang et al. (2026). AVI-Bench: Toward Human-like Audio-Visual Intelligence of "
        "Omni-MLLMs. arXiv 2606.07643."
    )
    tasks = tuple(map(AviTask, TASKS))
    data_format = AviFormat()
    open_suite = "avi_open@2"
    earlier_suites = ("avi_open@1",)
    evaluate_modules = (
        "avi",
        "choice_accuracy",
        "instance_counting",
        "localization",
        "grounding",
        "retrieval",
        "fense",
    )
    Settings = AviSettings
    scorer_version = 2
    metrics = (
        *(Metric(stage, f"The mean of {', '.join(names)}") for stage, names in STAGES.items()),
        Metric("overall", "The mean of the four stages"),
        Metric("L1", "The mean of perception, understanding and reasoning", title="Task-Adaptive"),
        _level("L2", "L1 times the balance of audio and visual tasks", title="Modality-Adaptive"),
        _level(
            "L3",
            "L2, less if reasoning exceeds perception or understanding",
            title="Stage-Adaptive",
        ),
        _level(
            "L4", "The harmonic mean of L3 and a balanced sensation score", title="Domain-Adaptive"
        ),
    )
    further_metrics = (
        Metric("audio_dominant", f"The mean of {', '.join(scoring.AUDIO_DOMINANT)}"),
        Metric("visual_dominant", f"The mean of {', '.join(scoring.VISUAL_DOMINANT)}"),
    )
    display = Display(
        headline=("overall", "perception", "reasoning", "sensation"),
        charts={"Stages": (*STAGES, "overall"), "Levels": ("L1", "L2", "L3", "L4")},
    )
    paper_tables = paper.TABLES
    settings: AviSettings

    @cached_property
    def prompts(self) -> OwnPrompts | OfficialPrompts:
        return read_prompts(self.settings.prompts)

    def prompt_record(self) -> PromptRecord:
        return self.prompts.record()

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        return scoring.aggregates(scores, dominant=self.settings.paper)

    def tasks_behind(self, aggregate: str, run: ScoringInputs) -> Sequence[str]:
        first_three = [task for tasks in list(STAGES.values())[:3] for task in tasks]
        behind = {**STAGES, **dict.fromkeys(("L1", "L2", "L3"), first_three)}
        behind["audio_dominant"] = list(scoring.AUDIO_DOMINANT)
        behind["visual_dominant"] = list(scoring.VISUAL_DOMINANT)
        return behind.get(aggregate, self.task_names)

    def model_overrides(self) -> dict[str, Any]:
        # No reply is spoken here, so a model file's voice is neither checked nor recorded.
        return {"voice": None} | ({"frames": paper.FRAMES} if self.settings.paper else {})

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        if not self.settings.paper:
            return
        roles = {assessor.role: assessor for assessor in assessors}
        missing = list(paper.missing_requirements(dataset, self.prompts, REWRITE in roles))
        if self.settings.is_strict:
            missing.append(InputError("the rules are strict.", "leave out --rules."))
        if FENSE in roles:
            try:
                await roles[FENSE].open()
            except UnavailableError as error:
                missing.append(error)
        if missing:
            listed = "".join(f"\n- {error.problem} Fix: {error.fix}" for error in missing)
            raise InputError(f"--paper cannot start, and nothing was sent:{listed}")

    def cautions(self, manifest: Manifest) -> list[str]:
        if self.settings.is_strict or not manifest.prompts or REWRITE in manifest.assessors:
            return []
        return [
            "The official rules expect rewritten replies, and cannot read even the `answer=` that "
            "the AVL and AVLG prompts ask for. Add --judge, or use the strict rules."
        ]

    def beside_paper(self, manifest: Manifest) -> PaperComparison | None:
        if not (self.settings.paper and manifest.data.source.official):
            return None
        differences = paper.differences(manifest, self.settings.rules_in_force)
        return PaperComparison(paper.published_scores(), list(differences))
