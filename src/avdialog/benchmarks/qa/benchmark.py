"""The benchmark that a definition describes, and `qa`, whose definition is its `--set`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Literal

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import (
    ChanceLevel,
    Display,
    Metric,
    Summary,
    aggregate_chance_levels,
)
from avdialog.benchmarks.qa import scoring
from avdialog.benchmarks.qa.checked import checked_replies
from avdialog.benchmarks.qa.data import TableFormat
from avdialog.benchmarks.qa.definition import (
    NO_COLUMN,
    TASK,
    Definition,
    SplitKeys,
    TableKeys,
    TaskKeys,
    as_names,
)
from avdialog.benchmarks.qa.judges import QuestionRubricJudge, ReferenceJudge
from avdialog.benchmarks.qa.prompts import check_template, read_prompts
from avdialog.benchmarks.qa.task import TableTask
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.data.data_files import DataFiles
from avdialog.data.items import Item
from avdialog.data.table import Table
from avdialog.judging.assessor import Assessor
from avdialog.media.files import MediaFile
from avdialog.runs.manifest import BenchmarkFile, Manifest, PromptRecord
from avdialog.runs.settings import setting
from avdialog.scoring.contradictions import CheckedVerdicts
from avdialog.scoring.ratings import RANGE
from avdialog.scoring.statistics import Estimate, mean_of

OVERALL = "overall"


class FileSettings(SplitKeys):
    """The keys of `--set` for a benchmark file. Its `by` adds to the file's own."""

    #: The scoring rules. This benchmark has no official ones.
    rules: Literal["strict"] = setting("strict", decides="scores")
    #: A file with `system` and `prompt`, or a task's name for `prompt`. Also `--prompts`.
    prompts: str | None = setting(None, decides="replies", signed=False)

    def data_keys(self) -> dict[str, Any]:
        """Return those that were set of the keys that say how the table is read."""
        return {k: v for k, v in self if k in TableKeys.model_fields and v is not None}


class OfficialSettings(FileSettings):
    """The keys of `--set` for a benchmark whose own scorer differs from ours."""

    #: `official` reads replies as the benchmark's own scorer does. Also `--rules`.
    rules: Literal["strict", "official"] = setting("strict", decides="scores")  # type: ignore[assignment]


class QaSettings(FileSettings, TableKeys):
    """The keys of `--set` for `qa`."""

    #: The request's wording, with `{question}` and `{choices}`, in place of ours.
    prompt: str | None = setting(None, decides=("replies", "scores"), signed=False)
    #: The system message.
    system: str | None = setting(None, decides="replies", signed=False)
    #: A rubric file by which the judge rates open answers, in place of right or wrong.
    rubric: str | None = setting(None, decides="verdicts", signed=False)
    #: Give the judge the item's media too.
    judge_media: bool = setting(False, decides="verdicts", signed=False)


def _describe_overall(definition: Definition) -> str:
    if definition.summary or len(definition.tasks) > 1:
        return f"The mean of {', '.join(definition.summary) or 'the tasks'}"
    return f"The mean over {definition.aggregation}"


class TableBenchmark(Benchmark):
    """A benchmark of questions from a table. A subclass sets `definition`, and the rest follows."""

    definition: ClassVar[Definition]
    #: The points of a rubric's lowest rating.
    lowest_points: ClassVar[float] = RANGE[0]
    #: Whether its official scorer leaves a missing reply out, rather than count it as wrong.
    skips_missing: ClassVar[bool] = False
    #: Where `--rules official` cannot do as its official scorer does.
    official_note: ClassVar[str] = ""
    #: Where its labels are, if its Hub dataset does not hold them as a file.
    labels_url: ClassVar[str] = ""
    averages_categories = True

    data_format = TableFormat()
    evaluate_modules = ("qa",)
    Settings = FileSettings
    settings: FileSettings

    def __init_subclass__(cls) -> None:
        if definition := vars(cls).get("definition"):
            cls._take_on(definition)
        super().__init_subclass__()

    @classmethod
    def _take_on(cls, definition: Definition) -> None:
        cls.name, cls.title = definition.name, definition.title or definition.name
        cls.description, cls.citation = definition.description, definition.citation
        cls.beside = definition.beside
        cls.tasks = [
            TableTask(name, keys, cls.judges(keys)) for name, keys in definition.tasks.items()
        ]
        for keys in definition.tasks.values():
            check_template(keys.prompt or "")
        if cls.read_official is not TableBenchmark.read_official:
            cls.Settings = OfficialSettings
        groups = [
            Metric(name, f"The mean of {', '.join(t)}") for name, t in definition.summary.items()
        ]
        if "metrics" not in vars(cls):
            cls.metrics = (*groups, Metric(OVERALL, _describe_overall(definition)))
        parts = [n for task in cls.tasks if isinstance(task, TableTask) for n in task.metrics]
        columns = tuple(dict.fromkeys(parts))
        cls.display = Display(
            tuple(dict.fromkeys([OVERALL, *(metric.name for metric in cls.metrics)])),
            columns=columns,
            parts=tuple(name for name in columns if "f1" in name),
            fixed_answer=scoring.MAJORITY,
        )

    # What a recorded benchmark may write.

    @classmethod
    def judges(cls, keys: TaskKeys) -> list[Assessor]:
        if keys.rubric:
            return [QuestionRubricJudge(keys.rubric, keys.judge_media)]
        is_closed = keys.choices not in (None, NO_COLUMN) or keys.labels or keys.answer_as
        return [] if is_closed else [ReferenceJudge(keys.judge_media)]

    def questions(self, task: str, record: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
        """Return a task's rows in one record of its table."""
        return [record]

    def find_media(self, table: Table, name: str, item: Item) -> MediaFile:
        return table.find_media(name)

    def published_labels(self, files: DataFiles) -> Path | None:
        """Return the label file from outside the data, or None."""
        return None

    def read_official(self, item: Item, reply: str) -> str | bool | None:
        """Read a reply by the official rule: as a letter, as right or wrong, or as no answer."""
        raise NotImplementedError

    # What follows from the definition and the settings.

    @property
    def is_official(self) -> bool:
        return str(self.settings.rules) == "official"

    def keys(self, task: str, copy: TableKeys | None = None) -> TaskKeys:
        """Return a task's keys, under `--set` and for another `copy` of the data."""
        keys = self.definition.tasks[task]
        if copy:
            keys = keys.model_copy(update=copy.model_dump(exclude_none=True))
        given = self.settings.data_keys()
        if keys.by and "by" in given:
            given["by"] = tuple(dict.fromkeys([*as_names(keys.by), *as_names(given["by"])]))
        return keys.model_copy(update=given)

    def has_rubric(self, task: str) -> bool:
        return bool(self.definition.tasks[task].rubric)

    def table_task(self, name: str) -> TableTask:
        task = self.get_task(name)
        assert isinstance(task, TableTask)
        return task

    @cached_property
    def given_prompts(self) -> Mapping[str, str]:
        file = self.settings.prompts
        return read_prompts(file, self.task_names) if file else {}

    def prompt_record(self) -> PromptRecord:
        wording = {name: self.table_task(name).wording for name in self.task_names}
        file = self.settings.prompts
        return PromptRecord(name=Path(file).stem if file else "avdialog", digest=digest(wording))

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        definition, [first, *others] = self.definition, self.task_names
        if not (others or definition.summary):
            start = f"{first}.{scoring.MACRO}"
            macro = {n.partition(".")[2]: s for n, s in scores.items() if n.startswith(start)}
            by_categories = definition.aggregation == "categories"
            overall = next(iter(macro.values()), None) if by_categories else scores.get(first)
            return {OVERALL: overall, **macro}
        groups = {name: mean_of(scores, tasks) for name, tasks in definition.summary.items()}
        overall = mean_of(groups, groups) if groups else mean_of(scores, self.task_names)
        return {**groups, OVERALL: overall}

    def tasks_behind(self, aggregate: str, run: ScoringInputs) -> Sequence[str]:
        groups = self.definition.summary
        return (
            groups.get(aggregate)
            or [t for some in groups.values() for t in some]
            or self.task_names
        )

    def checked_verdicts(self, run: ScoringInputs) -> list[CheckedVerdicts]:
        replies = {task: list(checked_replies(run, task)) for task in run.items}
        tasks, groups = [task for task in replies if replies[task]], self.definition.summary
        totals = [name for name, members in groups.items() if set(members) & set(tasks)]
        pooled = [reply for task in tasks for reply in replies[task]]
        columns = {name for t in tasks for item in run.items[t] for name in item.hidden["by"]}
        means = sorted(map(scoring.macro_name, columns))
        scores = [*tasks, *totals, OVERALL, *means, *(f"{t}.{m}" for t in tasks for m in means)]
        return [CheckedVerdicts("verdicts", "references, read by rule", pooled, scores)]

    def cautions(self, manifest: Manifest) -> list[str]:
        return [self.official_note] if self.is_official and self.official_note else []

    def chance_levels(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        levels: dict[str, ChanceLevel] = {}
        for name, items in run.items.items():
            levels |= self.get_task(name).known_chance_levels(items)
        summarise = partial(TableBenchmark.summarise, self, run=run)
        stated = {m.name: level for m in self.metrics if (level := m.chance_level)}
        return levels | aggregate_chance_levels(levels, run.items, summarise) | stated

    @classmethod
    def get_metric(cls, name: str) -> Metric:
        if column := name.partition(scoring.MACRO)[2].replace("_", " "):
            meaning = f"The mean over the categories of {column}, each of which counts the same"
            return Metric(name, meaning, title=f"Mean by {column}")
        return super().get_metric(name)


class Qa(TableBenchmark):
    """Any table of questions. `--set` says which column holds what."""

    definition = Definition(
        name="qa",
        title="Questions from any table",
        description="Multiple choice or open questions on sound, video or images, from your table.",
        tasks={TASK: TaskKeys(description="Answer the row's question")},
    )
    Settings = QaSettings
    settings: QaSettings

    @classmethod
    def judges(cls, keys: TaskKeys) -> list[Assessor]:
        return [ReferenceJudge(), QuestionRubricJudge(None)]

    def keys(self, task: str, copy: TableKeys | None = None) -> TaskKeys:
        words = {"prompt": self.settings.prompt, "system": self.settings.system}
        return super().keys(task).model_copy(update=words)

    def has_rubric(self, task: str) -> bool:
        return bool(self.settings.rubric)


def define_benchmark(definition: Definition, file: str, default_data: str = "") -> type[Benchmark]:
    """Return the benchmark of the TOML file named `file`."""
    members = {"definition": definition, "default_data": default_data, "__module__": __name__}
    kind: type[Benchmark] = type("FileBenchmark", (TableBenchmark,), members)
    kind.source_file = BenchmarkFile(
        name=file, digest=definition.digest, definition=definition.stored
    )
    return kind
