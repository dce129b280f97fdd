"""The base class of every benchmark, ours and other packages'."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.writers import digest
from avdialog.benchmarks.data_format import DataFormat, Question
from avdialog.benchmarks.metric import (
    FROM_TASKS,
    SCORE,
    ChanceLevel,
    Display,
    Metric,
    Summary,
    aggregate_chance_levels,
    as_chance_levels,
)
from avdialog.benchmarks.paper_tables import PaperTable, read_declaration
from avdialog.benchmarks.published import PaperComparison
from avdialog.benchmarks.task import GUESSES, PROMPT, Task
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.data.dataset import Dataset, DatasetSchema
from avdialog.data.items import Item, by_task
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.judging.response import Response, user_code
from avdialog.models.client import LLMClient
from avdialog.protocols.base import PROTOCOLS, Protocol, ProtocolName, dialogue_cautions
from avdialog.runs import settings as base_settings
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import BenchmarkFile, Manifest, PromptRecord
from avdialog.scoring.contradictions import CheckedVerdicts
from avdialog.scoring.figures import DetailTable
from avdialog.scoring.statistics import TINY, Estimate, Statistics, score_name

#: The benchmarks that this process has defined, which a notebook can name without an entry point.
DEFINED: dict[str, type["Benchmark"]] = {}
_GUESSED = (
    f"the score of {GUESSES} or more seeded random replies a task, on these items and by these "
    "rules, so it may be a few points off"
)


class Benchmark:
    """A benchmark with its settings. Set `name` and `tasks`, and write `question` and `score`.

    `__init__` must not read files or load models.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str] = ""
    citation: ClassVar[str] = ""
    #: A bare name is a single turn, scored by `score`.
    tasks: ClassVar[Sequence[str | Task]]
    data_format: DataFormat = DataFormat()
    #: The keys of `--set`. Those of its tasks' protocols are added.
    Settings: ClassVar[type[base_settings.Settings]] = base_settings.Settings
    #: Raise it whenever a change to scoring can change a score.
    scorer_version: ClassVar[int] = 1
    #: Its aggregates. A task has its own metrics.
    metrics: ClassVar[Sequence[Metric]] = (Metric("overall", "The mean of the tasks' scores"),)
    #: What only some runs have, or only counts: further aggregates, parts and columns.
    further_metrics: ClassVar[Sequence[Metric]] = ()
    #: The meanings of the terms in the rows and columns of its `details`.
    detail_terms: ClassVar[Mapping[str, str]] = {}
    #: By task, what it asks under these settings, where that is not its usual description.
    reworded: Mapping[str, str] = {}
    #: By default, every metric of a task is shown beside its score.
    display: Display
    #: The tables of `report --layout paper`. By default there is one, of tasks and aggregates.
    paper_tables: ClassVar[Sequence[PaperTable | Mapping[str, Any]]] = ()
    #: The default data: the name of its open suite's script, `@`, and that suite's version.
    open_suite: ClassVar[str] = ""
    #: Its earlier versions, whose default builds still open for stored runs and entries.
    earlier_suites: ClassVar[Sequence[str]] = ()
    #: The default data of a benchmark with no open suite: a Hub id or a path.
    default_data: ClassVar[str] = ""
    #: The benchmark whose question it answers too, under which `avdialog list` shows it.
    beside: ClassVar[str] = ""
    #: Whether its breakdowns also give the unweighted mean of a task's categories.
    averages_categories: ClassVar[bool] = False
    #: Its `evaluate` modules, for its datasets' cards. The first gives its whole table.
    evaluate_modules: ClassVar[Sequence[str]] = ("benchmark",)

    # These are worked out from the above.
    task_names: ClassVar[tuple[str, ...]]
    declared_tasks: ClassVar[Mapping[str, Task]]
    declared_tables: ClassVar[tuple[PaperTable, ...]]
    schema: ClassVar[DatasetSchema]
    #: The file that the user named, for a benchmark that was given as FILE.py or FILE.toml.
    source_file: ClassVar[BenchmarkFile | None] = None
    _has_own_display: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls._has_own_display |= "display" in vars(cls)
        if not hasattr(cls, "name"):
            return
        if not isinstance(getattr(cls, "tasks", None), tuple | list) or not cls.tasks:
            raise InputError(f"{cls.__name__} has no `tasks`.", 'set tasks = ("NAME",).')
        if taken := _misused_name(cls):
            raise InputError(
                f"{cls.__name__}.{taken} hides a part of avdialog.Benchmark.",
                "rename it, or see docs/benchmarks.md for what it must be.",
            )
        tasks = [task if isinstance(task, Task) else Task(task) for task in cls.tasks]
        cls.declared_tasks = {task.name: task for task in tasks}
        cls.task_names = tuple(cls.declared_tasks)
        cls.declared_tables = _read_paper_tables(cls)
        cls.title = getattr(cls, "title", cls.name)
        cls.schema = DatasetSchema(cls.name, cls.data_format.media)
        cls.Settings = _with_protocol_settings(cls.Settings, tasks)
        cls.source_file = None
        if not cls._has_own_display:
            parts = tuple({name: None for task in tasks for name in task.metrics if name != SCORE})
            headline = tuple(metric.name for metric in cls.metrics)
            cls.display = Display(headline, columns=parts, parts=parts)
        if "name" in vars(cls):
            DEFINED[cls.name] = cls

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @cached_property
    def bound_format(self) -> DataFormat:
        """Its data format, with these settings."""
        return self.data_format.bind(self)

    @cached_property
    def _bound_tasks(self) -> dict[str, Task]:
        return {name: task.bind(self) for name, task in self.declared_tasks.items()}

    @cached_property
    def _shared_protocols(self) -> dict[ProtocolName, Protocol]:
        return {}

    # What a benchmark may write.

    def question(self, row: Mapping[str, Any]) -> Question:
        """Return what a row of the data asks. Raise `ValueError` to say what is wrong with it."""
        raise NotImplementedError

    def score(self, task: str, answer: Any, reply: str) -> float | None:
        """Return a score from 0 to 1, or None if the reply holds no answer, which earns 0."""
        raise NotImplementedError

    def aggregates(self, scores: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        """Combine the scores of all the tasks, and their parts as `TASK.PART`.

        Each is an array of the score and its resamples, so numpy's arithmetic gives an interval.
        """
        return {"overall": np.mean([scores[task] for task in self.task_names], axis=0)}

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        """Return a run's aggregates, given the scores of only those tasks that are complete."""
        if not (self.metrics and all(task in scores for task in self.task_names)):
            return {metric.name: None for metric in self.metrics}
        summary = self._checked_aggregates(scores)
        if self.has_own_aggregates():
            # Only the score itself: `compare` puts values just past the range among the rest.
            self._check_ranges(summary, slice(1))
        return summary

    def details(self, run: ScoringInputs) -> dict[str, DetailTable]:
        """Return a run's diagnostics. Its breakdowns by category need no code of its own."""
        return {}

    def checked_verdicts(self, run: ScoringInputs) -> Sequence[CheckedVerdicts]:
        """Return a judge's verdicts beside rule checks, where the same replies have both."""
        return ()

    def details_between(self, runs: Sequence[ScoringInputs]) -> dict[str, DetailTable]:
        """Return the diagnostics that take several runs."""
        return {}

    def chance_levels(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        """Return the chance level of each task, `TASK.PART` and aggregate that has one."""
        levels: dict[str, ChanceLevel] = {}
        for name, items in run.items.items():
            task = self.get_task(name)
            levels |= as_chance_levels(task.random_scores(items), _GUESSED, sampled=True)
            levels |= task.known_chance_levels(items)
        if self.has_own_aggregates():
            totals = self._own_chance_levels(levels, run)
        else:
            totals = aggregate_chance_levels(levels, run.items, lambda s: self.summarise(s, run))
        stated = {m.name: level for m in self.metrics if (level := m.chance_level)}
        return totals | levels | stated

    def failures(self, statistics: Mapping[str, Statistics]) -> dict[str, Counter[str]]:
        """Count by kind and task the failures of which a reply may hold several."""
        return {}

    def why_undefined(self, task: str, part: str, run: ScoringInputs) -> str | None:
        """Return why a task's part, or with no task an aggregate, has no value, if it knows."""
        return None

    def tasks_behind(self, aggregate: str, run: ScoringInputs) -> Sequence[str]:
        """Return the tasks whose scores an aggregate needs."""
        return self.task_names

    def cautions(self, manifest: Manifest) -> list[str]:
        """Return what a reader of this run's scores must know."""
        has_dialogue = any(task.protocol_name == "dialogue" for task in self._bound_tasks.values())
        return dialogue_cautions(manifest.conditions) if has_dialogue else []

    def usage_hints(self, manifest: Manifest) -> list[str]:
        """Return what the run's owner could do to get more from it."""
        return []

    def beside_paper(self, manifest: Manifest) -> PaperComparison | None:
        """Return the published rows, if the run was made to be compared with them."""
        return None

    def prompt_record(self) -> PromptRecord:
        """Return the name and digest of the wording that the model is given."""
        templates = {name: task.template for name, task in self._bound_tasks.items()}
        templates = {name: text for name, text in templates.items() if text != PROMPT}
        wording = templates or "in the items, and so in their fingerprint"
        return PromptRecord(name=self.name, digest=digest(wording))

    def model_overrides(self) -> dict[str, Any]:
        """Return the model settings that the benchmark's own settings fix."""
        return {}

    def make_protocol(self, name: ProtocolName) -> Protocol:
        """Create a protocol, which all the tasks that name it then share."""
        return PROTOCOLS[name].create(self.settings)

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        """Raise `InputError`, before any request, if the run could not be finished."""
        if self.has_own_aggregates():
            rng, made_up = np.random.default_rng(0), {}
            for name, task in self._bound_tasks.items():
                for part in task.metrics.values():
                    made_up[f"{name}.{part.name}"] = rng.uniform(part.low, part.high, 50)
                made_up[name] = rng.uniform(0, 100, 50)
            self._check_ranges(self._checked_aggregates(made_up), slice(None))
        # A label that is corrected afterwards changes the data, and the replies would be lost.
        for name, items in dataset.tasks.items():
            if problems := self.get_task(name).unscorable(items):
                first = problems[0]
                raise InputError(first.problem, first.fix).at(dataset.where(first.item))

    # What the rest of the toolkit looks up.

    def get_task(self, name: str) -> Task:
        return self._bound_tasks[name]

    def get_protocol(self, name: ProtocolName) -> Protocol:
        if name not in self._shared_protocols:
            self._shared_protocols[name] = self.make_protocol(name)
        return self._shared_protocols[name]

    @classmethod
    def get_metric(cls, name: str) -> Metric:
        """Return the metric of a task, `TASK.PART`, aggregate or part. The default is points."""
        for task_name, task in cls.declared_tasks.items():
            part = SCORE if name == task_name else name.removeprefix(f"{task_name}.")
            if part != name:
                further = (m for m in cls.further_metrics if m.name == part)
                return task.metrics.get(part) or next(further, Metric(name))
        parts = (metric for task in cls.declared_tasks.values() for metric in task.metrics.values())
        declared = (*cls.metrics, *parts, *cls.further_metrics)
        return next((m for m in declared if m.name == name), Metric(name))

    @classmethod
    def has_suite(cls, name: object) -> bool:
        """Return whether `name` is a version of its open suite."""
        return bool(name) and name in (cls.open_suite, *cls.earlier_suites)

    @classmethod
    def has_own_aggregates(cls) -> bool:
        return cls.aggregates is not Benchmark.aggregates

    def bind_data(self, dataset: Dataset) -> None:
        """Show the protocols the dataset, before items are selected from it."""
        for protocol in self.tasks_by_protocol(dataset.tasks):
            protocol.bind_data(dataset)

    def is_asked(self, item: Item) -> bool:
        return self._bound_tasks[item.task].is_asked(item)

    def arms(self, items: Iterable[Item]) -> dict[str, Sequence[str]]:
        """Return by key the arms of items of any tasks."""
        arms: dict[str, Sequence[str]] = {}
        for name, some in by_task(items).items():
            arms |= self.get_task(name).arms(some)
        return arms

    def tasks_by_protocol(self, tasks: Iterable[str]) -> dict[Protocol, list[str]]:
        """Return the protocols of `tasks`, each with the names of those that use it."""
        protocols: dict[Protocol, list[str]] = {}
        for name in tasks:
            protocols.setdefault(self._bound_tasks[name].protocol, []).append(name)
        return protocols

    def needs_verdict(self, role: str, item: Item, reply: JournalRecord) -> bool:
        """Return whether a reply needs a verdict from the assessor in `role`."""
        assessor = self._bound_tasks[item.task].assessors.get(role)
        if assessor is None or (assessor.uses_answers and not item.hidden):
            return False
        with user_code("applies_to", item.key):
            return assessor.applies_to(Response(item, reply))

    def declared_assessors(self, tasks: Iterable[str] | None = None) -> dict[str, Assessor]:
        """Return by role the assessors of `tasks`, or of all. They are not ready to run."""
        chosen = self._bound_tasks.values() if tasks is None else map(self.get_task, tasks)
        return {role: each for task in chosen for role, each in task.assessors.items()}

    def assessors(self, judge: LLMClient | None, tasks: Collection[str]) -> list[Assessor]:
        """Return the assessors that a command with this `--judge` runs on `tasks`, in order."""
        if judge and not any(isinstance(a, Judge) for a in self.declared_assessors().values()):
            raise InputError(f"{self.name} has no use for a judge.", "leave out --judge.")
        copies = (each.for_command(judge) for each in self.declared_assessors(tasks).values())
        # An identity reads the rubric's file, whose faults must show before any work.
        used = [each for each in copies if each and each.identity]
        # Judges first, so that a judge's fault shows before the slow local work.
        return sorted(used, key=lambda each: (not isinstance(each, Judge), each.listens))

    def _checked_aggregates(self, scores: Mapping[str, Estimate]) -> Summary:
        """Call `aggregates`, and hold what it gives to `metrics`. An undefined one is None."""
        with user_code("aggregates", self.name), np.errstate(all="ignore"):
            given = dict(self.aggregates(scores))
        names, shape = [m.name for m in self.metrics], scores[self.task_names[0]].shape
        if given.keys() != set(names) or any(np.shape(each) != shape for each in given.values()):
            raise InputError(
                f"{self.name}: aggregates() must give an array for each of {', '.join(names)}.",
                "name each in `metrics`, and combine whole arrays, as with np.mean(..., axis=0).",
            )
        return {name: given[name] if np.isfinite(given[name]).all() else None for name in names}

    def _own_chance_levels(
        self, levels: Mapping[str, ChanceLevel], run: ScoringInputs
    ) -> dict[str, ChanceLevel]:
        """Return the levels of the `aggregates` that need only exact ones.

        The others get no range, since they need not rise with each score.
        """
        exact = {name: level for name, level in levels.items() if level.most is None}
        names = (score_name(t, n) for t in run.items for n in (SCORE, *self.get_task(t).metrics))
        scores = {n: np.array([exact[n].value if n in exact else np.nan]) for n in names}
        sampled = any(level.sampled for level in exact.values())
        return as_chance_levels(self.summarise(scores, run), FROM_TASKS, sampled=sampled)

    def _check_ranges(self, summary: Summary, entries: slice) -> None:
        for metric in self.metrics:
            if (estimate := summary[metric.name]) is None:
                continue
            values = np.atleast_1d(estimate)[entries]
            if values.min() < metric.low - TINY or values.max() > metric.high + TINY:
                raise InputError(
                    f'{self.name}: the aggregate "{metric.name}" can lie outside '
                    f"{metric.low:g} to {metric.high:g}.",
                    "give its Metric a wider `low` and `high`.",
                )


def _misused_name(kind: type[Benchmark]) -> str | None:
    """Return an attribute that a subclass has taken for something else of its own."""
    lookups = ("get_task", "get_protocol", "get_metric", "bound_format", "tasks_by_protocol")
    is_sound = {
        "metrics": isinstance(kind.metrics, Sequence)
        and all(isinstance(metric, Metric) for metric in kind.metrics),
        "data_format": isinstance(kind.data_format, DataFormat),
        "display": not kind._has_own_display or isinstance(kind.display, Display),
        **{name: name not in vars(kind) for name in lookups},
    }
    return next((name for name, sound in is_sound.items() if not sound), None)


def _read_paper_tables(kind: type[Benchmark]) -> tuple[PaperTable, ...]:
    scores = {metric.name: False for metric in kind.metrics}
    for name, task in kind.declared_tasks.items():
        scores |= {score_name(name, part): True for part in (SCORE, *task.metrics)}
    try:
        return read_declaration(kind.paper_tables, scores)
    except InputError as error:
        raise error.at(f"{kind.__name__}.paper_tables") from None


def _with_protocol_settings(
    own: type[base_settings.Settings], tasks: Sequence[Task]
) -> type[base_settings.Settings]:
    if not (isinstance(own, type) and issubclass(own, base_settings.Settings)):
        raise InputError(f"{own} is no class of settings.", "subclass avdialog.Settings.")
    for task in tasks:
        if task.protocol_name not in PROTOCOLS:
            raise unknown_name_error("protocol", task.protocol_name, PROTOCOLS).at(task.name)
        needed = PROTOCOLS[task.protocol_name].Settings
        if not issubclass(own, needed):
            own = needed if issubclass(needed, own) else type(own.__name__, (own, needed), {})
    return own
