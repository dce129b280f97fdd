"""The playground: open-suite items for a person to answer, scored as a model would be."""

import random
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import make_benchmark
from avdialog.benchmarks.views import PredictionView, ReferenceView
from avdialog.catalog.default_suite import DefaultSuite, suite_class
from avdialog.catalog.loader import identify_data, is_generated, read_folder, suite_folder
from avdialog.catalog.suite_names import SuiteName
from avdialog.data.dataset import INDEX_FILE, Dataset, read_index
from avdialog.data.items import Item, first_groups
from avdialog.engine.resume import new_manifest, start_or_resume
from avdialog.leaderboard.reply_forms import ReplyForm, reply_form
from avdialog.metrics.predictions import as_given
from avdialog.models.base import Attachment
from avdialog.reports.result import EvalResult, TaskResult
from avdialog.reports.scores import score_run
from avdialog.runs.manifest import ModelRecord

_SHOWN_PER_TASK = 12


@dataclass(frozen=True)
class PlaygroundQuestion:
    """An item as a model gets it. Nothing here comes from its answer."""

    system: str
    text: str
    media: Sequence[Attachment]
    #: None where the reply can only be typed.
    form: ReplyForm | None
    #: A random reply, which shows the form of one.
    guess: str


@dataclass(frozen=True)
class ScoredRound:
    """The score of a visitor's replies, with the references to show beside them."""

    result: TaskResult
    answers: Sequence[ReferenceView]
    views: Sequence[PredictionView]

    def right_replies(self) -> list[str]:
        """Return each question's answer, in a form that the scorer reads."""
        pairs = zip(self.answers, self.views, strict=True)
        return [answer.plain or view.truth or answer.answer for answer, view in pairs]


class Playground:
    """One benchmark's playground, in rounds of one item, or of a question with its check."""

    def __init__(self, benchmark: Benchmark, dataset: Dataset) -> None:
        self.benchmark, self._dataset = benchmark, dataset
        self.rounds: dict[str, list[list[Item]]] = {}
        #: Why each of the other tasks cannot be tried.
        self.left_out: dict[str, str] = {}
        for task, every in dataset.tasks.items():
            items = first_groups(benchmark.get_task(task).select(every), _SHOWN_PER_TASK)
            groups = defaultdict(list)
            for item in items:
                groups[item.group].append(item)
            if not (first := next(iter(groups.values()), None)):
                continue
            if benchmark.get_task(task).protocol_name == "dialogue":
                self.left_out[task] = "it is a whole conversation"
            elif not self._is_scored(first):
                self.left_out[task] = "only a model can score it"
            elif len(first) == 1 or all(self._is_scored([item]) for item in first[:2]):
                self.rounds[task] = [[item] for item in items]
            else:
                self.rounds[task] = list(groups.values())
        if dataset.maker:
            dataset.maker.check([i for some in self.rounds.values() for one in some for i in one])

    @property
    def description(self) -> str:
        return self._dataset.source.description

    def questions(self, task: str, number: int) -> list[PlaygroundQuestion]:
        return [self._question(item) for item in self._round(task, number)]

    def mark(self, task: str, number: int, replies: Sequence[Any]) -> ScoredRound:
        """Score a visitor's replies to one round."""
        items = self._round(task, number)
        if len(replies) != len(items):
            raise InputError(f"there are {len(replies)} replies to {len(items)} questions.")
        result = self._score(items, replies)
        views = self.benchmark.get_task(task).prediction_views(items, result.inputs.trials[0], "")
        return ScoredRound(
            result.tasks[task],
            [self.benchmark.get_task(item.task).reference_view(item) for item in items],
            [views.get(item.key, PredictionView()) for item in items],
        )

    def _round(self, task: str, number: int) -> list[Item]:
        if task not in self.rounds:
            raise unknown_name_error("task", task[:80], self.rounds)
        if not 0 <= number < len(self.rounds[task]):
            raise InputError(f"{task} has no item {number}.", "reload the page.")
        return self.rounds[task][number]

    def _is_stream(self, item: Item) -> bool:
        return self.benchmark.get_task(item.task).protocol_name == "stream"

    def _random_reply(self, item: Item) -> str:
        unlabelled = replace(item, hidden={})
        return self.benchmark.get_task(item.task).random_reply(unlabelled, random.Random(item.key))

    def _question(self, item: Item) -> PlaygroundQuestion:
        files, columns = self._dataset.files(item), self.benchmark.schema.media
        # A built dataset's media is already what a model may get, so nothing has to be decoded.
        media = [
            Attachment(c.kind, file) for c in columns if not c.hidden for file in files[c.name]
        ]
        words: dict[bool, list[str]] = {True: [], False: []}
        for message in self.benchmark.get_task(item.task).text_messages(item):
            words[message.role == "system"] += [p for p in message.parts if isinstance(p, str)]
        system, text = "\n".join(words[True]), "\n".join(words[False])
        form = reply_form(self.benchmark.name, replace(item, hidden={}))
        if not self._is_stream(item):
            return PlaygroundQuestion(system, text, media, form, self._random_reply(item))
        return PlaygroundQuestion("", system + text, media, form, "")

    def _is_scored(self, items: Sequence[Item]) -> bool:
        replies = [[] if self._is_stream(item) else self._random_reply(item) for item in items]
        result = self._score(items, replies).tasks[items[0].task]
        return bool(result.score or result.parts)

    def _score(self, items: Sequence[Item], replies: Sequence[Any]) -> EvalResult:
        """Score with no assessor, so that no visitor can make a model load or a judge be paid."""
        model = ModelRecord(label="a visitor", settings={"model": "a visitor"}, imported=True)
        benchmark, tasks = self.benchmark, {items[0].task: list(items)}
        manifest = new_manifest(benchmark, benchmark.open_suite, self._dataset, model, None)
        run = start_or_resume(benchmark, None, manifest, tasks, keep_judge=False)
        given = [
            (item, as_given(benchmark.get_task(item.task), reply, f"answer {number}"))
            for number, (item, reply) in enumerate(zip(items, replies, strict=True), 1)
        ]
        run.replies.add(benchmark.bound_format.read_metric_predictions(given).records)
        return score_run(benchmark, run, brief=True)


class PlaygroundCache:
    """Each benchmark's playground, made on first use from the public, default-seed suite only.

    `named` are built copies of those suites. Without one, an item is rendered when it is shown.
    """

    def __init__(self, named: Sequence[Location] = ()) -> None:
        self._unread = list(named)
        self._folders: dict[str, Path] = {}
        self._playgrounds: dict[str, Playground] = {}
        self._lock = threading.Lock()

    def of(self, name: str) -> Playground:
        if name not in self._playgrounds:
            with self._lock:
                if name not in self._playgrounds:
                    self._playgrounds[name] = self._open(make_benchmark(name))
        return self._playgrounds[name]

    def _open(self, benchmark: Benchmark) -> Playground:
        try:
            folder = self._find_named(benchmark)
            dataset = read_folder(benchmark, folder) if folder else _open_default(benchmark)
            return Playground(benchmark, dataset.require_valid())
        except MediaError as error:
            raise InputError(str(error)) from error

    def _find_named(self, wanted: Benchmark) -> Path | None:
        # Those whose names suggest the benchmark come first, to spare the other downloads.
        for location in sorted(self._unread, key=lambda each: wanted.name not in Path(each).name):
            if wanted.name in self._folders:
                break
            try:
                benchmark, folder = identify_data(location)
            except InputError as error:
                print_status(f"warning: the sample {location} cannot be read: {error}")
                continue
            self._unread.remove(location)
            if _is_public(benchmark, folder):
                self._folders.setdefault(benchmark.name, folder)
            else:
                print_status(
                    f"warning: {location} is no sample: it is not an open suite's default seed."
                )
        return self._folders.get(wanted.name)


def _is_public(benchmark: Benchmark, folder: Path) -> bool:
    if is_generated(benchmark, folder):
        return SuiteName.parse(folder.name).seed in (None, suite_class(benchmark).DEFAULT_SEED)
    if not (benchmark.open_suite and (folder / INDEX_FILE).is_file()):
        return False
    index, seed = read_index(folder), str(suite_class(benchmark).DEFAULT_SEED)
    return index.source.name == benchmark.open_suite and index.seed == seed and not index.withheld


def _open_default(benchmark: Benchmark) -> Dataset:
    """Open the default suite: the cache's whole build only if it is sure to be that."""
    folder = suite_folder(benchmark, benchmark.open_suite)
    if folder is None:
        raise InputError(f"{benchmark.name} has no items to try: it has no open suite.")
    if _is_public(benchmark, folder):
        return read_folder(benchmark, folder)
    return DefaultSuite(benchmark, benchmark.task_names).dataset()
