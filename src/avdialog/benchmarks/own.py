"""The public base of another package's benchmark: questions with media, scored by a rule."""

import json
import random
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError, describe_user_error
from avdialog.base.writers import digest
from avdialog.benchmarks import base, registry
from avdialog.benchmarks.base import Predictions, ScoringInputs, TrialOutputs
from avdialog.benchmarks.chance import as_chance_levels, random_scores
from avdialog.benchmarks.predictions import RowShape, is_null, predictions_file, read_rows
from avdialog.benchmarks.views import ChanceLevel, PredictionView, ReferenceView
from avdialog.data.dataset import Dataset, DatasetSchema, ItemFiles, MediaColumn, Source, media_name
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields, has_items, read_items
from avdialog.judging.assessor import Assessor
from avdialog.models.base import Attachment, Message
from avdialog.runs.journal import JournalRecord, imported_output
from avdialog.runs.manifest import PromptRecord
from avdialog.scoring.statistics import Estimate, Statistics

if TYPE_CHECKING:
    from avdialog.data.check import DataProblem, MediaInfo

_Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
_MEND = "correct the row, or score(), which was tried on the first of its guesses."
_MEDIA = (
    MediaColumn("video", "video", many=True),
    MediaColumn("image", "image", many=True),
    MediaColumn("audio", "audio", many=True),
)


@dataclass(frozen=True)
class Question:
    """One item. Media paths are relative to the data's folder. The model never sees `answer`."""

    prompt: str
    #: Any JSON value, which `Benchmark.score` is given.
    answer: Any
    _: KW_ONLY
    video: _Paths = ()
    image: _Paths = ()
    audio: _Paths = ()
    #: Well-formed replies, from which `baseline:random` and the chance floor draw.
    guesses: Sequence[str] = ()
    #: Questions that are not independent, such as those on one clip, share a group.
    group: str | None = None


class _NoSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Benchmark(base.Benchmark):
    """Set `name`, `title` and `tasks`, and write `question` and `score`. The rest is private."""

    Settings = _NoSettings
    #: Raise it whenever a change to `score` can change a score.
    scorer_version: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if not isinstance(getattr(cls, "tasks", None), tuple | list) or not cls.tasks:
                raise InputError(f"{cls.__name__} has no `tasks`.", 'set tasks = ("NAME",).')
            cls.title = getattr(cls, "title", cls.name)
            cls.schema = DatasetSchema(cls.name, _MEDIA)
            registry.DEFINED[cls.name] = cls

    @abstractmethod
    def question(self, row: Mapping[str, Any]) -> Question:
        """What a row of `items.jsonl` asks. Raise `ValueError` to say what is wrong with it."""

    @abstractmethod
    def score(self, task: str, answer: Any, reply: str) -> float | None:
        """From 0 to 1, or None if the reply holds no answer, which earns 0 and is counted apart."""

    def is_layout(self, folder: Path) -> bool:
        return has_items(folder, self.tasks)

    def read_layout(self, folder: Path, tasks: Collection[str]) -> Dataset:
        source = Source(name=f"{self.name}_layout", description=f"rows for {self.name}")
        return read_items(folder, self.schema, self._item, source, self.tasks, tasks)

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        fix = 'write {"id", "task", "reply"}.'
        shape = RowShape(self.tasks, ("id", "key", "task", "reply"), fix)
        lines = []

        def add(item: Item, row: Mapping[str, Any]) -> None:
            if "reply" not in row:
                raise InputError('it has no "reply".', fix)
            if not is_null(reply := row["reply"]):
                lines.append(JournalRecord(item.key, output=imported_output(reply)))

        read_rows(predictions_file(path), dataset, shape, add)
        return Predictions(lines)

    def findings(
        self, items: Sequence[Item], media: Mapping[str, "MediaInfo"]
    ) -> Iterator["DataProblem"]:
        from avdialog.data.check import DataProblem

        for item, error in self._unscorable(items):
            yield DataProblem(item, error.problem, _MEND)

    async def check_ready(self, dataset: Dataset, assessors: Sequence[Assessor]) -> None:
        # A label that is corrected afterwards changes the data, and the replies would be lost.
        for item, error in self._unscorable(dataset.items):
            raise InputError(error.problem, _MEND).at(dataset.where(item))

    def messages(self, item: Item, files: ItemFiles) -> tuple[Message, ...]:
        media = (Attachment(column.kind, file) for column in _MEDIA for file in files[column.name])
        return (Message("user", (*media, item.inputs["prompt"])),)

    def prompts(self) -> PromptRecord:
        return PromptRecord(
            name=self.name, digest=digest("in the items, and so in their fingerprint")
        )

    def random_reply(self, item: Item, rng: random.Random) -> str:
        return str(rng.choice(item.inputs["guesses"] or [""]))

    def statistics(self, task: str, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        statistics = Statistics(
            lambda sums: {"score": 100 * sums["score"] / sums["n"]},
            counts=Counter(missing=0, unanswered=0),
        )
        for item, score, remark in self._marks(items, outputs):
            statistics.add(item.group, {"score": score}, item.key)
            statistics.counts.update(filter(None, [remark]))
        return statistics

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> base.Summary:
        whole = all(task in scores for task in self.tasks)
        return {"overall": np.mean([scores[t] for t in self.tasks], axis=0) if whole else None}

    def exhibit(self, item: Item) -> ReferenceView:
        answer = item.hidden["answer"]
        return ReferenceView(
            answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        )

    def readings(
        self, task: str, items: Sequence[Item], outputs: TrialOutputs, variant: str
    ) -> Mapping[str, PredictionView]:
        return {
            item.key: PredictionView(outcome="unanswered")
            for item, _, remark in self._marks(items, outputs)
            if remark == "unanswered"
        }

    def floors(self, run: ScoringInputs) -> Mapping[str, ChanceLevel]:
        tasks = {t: some for t, some in run.items.items() if all(i.inputs["guesses"] for i in some)}
        scores = random_scores(self, tasks)
        return as_chance_levels({**scores, **self.summarise(scores, run)})

    def _item(self, row: Any) -> Item:
        fields = RowFields(row, ("id", "task"))
        name, task = fields.text("id"), fields.one_of("task", self.tasks)
        try:
            asked = self.question({**row, "id": name, "task": task})
            if not isinstance(asked, Question) or not isinstance(asked.prompt, str):
                raise TypeError("question() gave no Question with a prompt in text")
            inputs = {"prompt": asked.prompt, "guesses": _listed(asked.guesses)}
            for column in _MEDIA:
                paths = _listed(getattr(asked, column.name))
                inputs[column.name] = [media_name(".", path) for path in paths]
            # As it will be stored, so that a layout and its Parquet score alike.
            hidden = json.loads(json.dumps({"answer": asked.answer}, allow_nan=False))
        except InputError:
            raise
        except Exception as error:
            said = f"question() raised {describe_user_error(error)}."
            raise InputError(said, "correct the row, or question().") from error
        return Item(f"{task}/{name}", task, f"{task}/{asked.group or name}", inputs, hidden)

    def _unscorable(self, items: Iterable[Item]) -> Iterator[tuple[Item, InputError]]:
        """Those on whose first guess `score` fails."""
        for item in (item for item in items if item.hidden and item.inputs["guesses"]):
            try:
                self._scored(item, item.inputs["guesses"][0])
            except InputError as error:
                yield item, error

    def _marks(
        self, items: Sequence[Item], outputs: TrialOutputs
    ) -> Iterator[tuple[Item, float, str]]:
        for item in (item for item in items if item.key not in outputs.left_out):
            reply = outputs.replies.get(item.key)
            if item.key in outputs.forfeited:
                yield item, 0, ""
            elif reply is None or reply.output["text"] is None:
                yield item, 0, "missing"
            else:
                score = self._scored(item, reply.output["text"])
                yield item, score or 0, "unanswered" if score is None else ""

    def _scored(self, item: Item, reply: str) -> float | None:
        fix = "correct score(). The replies are kept, so `avdialog report` can score them again."
        try:
            score: object = self.score(item.task, item.hidden["answer"], reply)
        except Exception as error:
            given = f"the answer {item.hidden['answer']!r:.80} and the reply {reply!r:.80}"
            said = f"{item.key}: score() raised {describe_user_error(error)}, given {given}."
            raise InputError(said, fix) from error
        if score is None:
            return None
        if not (isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1):
            raise InputError(f"{item.key}: score() gave {score!r:.80}, not 0 to 1 or None.", fix)
        return float(score)


def _listed(texts: _Paths | None) -> list[str]:
    return [str(texts)] if isinstance(texts, str | PathLike) else [*map(str, texts or ())]
