"""A task of questions from a table: its prompt, and the reading of its replies."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean
from string import ascii_uppercase
from typing import TYPE_CHECKING

from avdialog.benchmarks.metric import LOWEST_RATING, ChanceLevel, Metric, point_scores
from avdialog.benchmarks.qa import prompts, scoring
from avdialog.benchmarks.qa.columns import KINDS
from avdialog.benchmarks.qa.definition import TASK, TaskKeys
from avdialog.benchmarks.qa.judges import REFERENCE, RUBRIC, is_open
from avdialog.benchmarks.qa.scoring import CHANCE, MAJORITY, RATING, Outcome
from avdialog.benchmarks.task import Task
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.views import PredictionView, ReferenceView
from avdialog.data.dataset import DataProblem, ItemFiles, MediaInfo
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.models.base import Attachment, Message
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.answers import parse_count
from avdialog.scoring.figures import IntervalEstimate
from avdialog.scoring.ratings import LEVELS
from avdialog.scoring.statistics import Statistics

if TYPE_CHECKING:
    from avdialog.benchmarks.qa.benchmark import TableBenchmark

_LEVELS = (
    Metric(CHANCE, "The accuracy of a uniform guess among the options", title="Uniform guess"),
    Metric(
        MAJORITY,
        "The accuracy of the best fixed answer, be it a letter or a text",
        title="Best fixed answer",
    ),
)
_RATING = Metric(RATING, "The mean of the rubric's ratings", unit="levels", low=1, high=5)
_F1 = {
    "macro_f1": ("Macro F1", "The mean of the classes' F1"),
    "weighted_f1": ("Weighted F1", "The mean of the classes' F1, weighted by their sizes"),
    "f1_yes": ("F1 of yes", "The F1 of the first option"),
}


class TableTask(Task):
    """Single turns: multiple choice, a count, or an open question that a judge decides."""

    benchmark: "TableBenchmark"

    def __init__(self, name: str, keys: TaskKeys, judges: Sequence[Assessor]) -> None:
        metrics = [_RATING] if keys.rubric else [*_LEVELS]
        metrics += [Metric(name, _F1[name][1], title=_F1[name][0]) for name in keys.metrics]
        title = keys.title or ("Questions" if name == TASK else "")
        super().__init__(name, title, keys.description, assessors=judges, metrics=metrics)

    @cached_property
    def keys(self) -> TaskKeys:
        return self.benchmark.keys(self.name)

    @cached_property
    def wording(self) -> tuple[str, str, str]:
        """The system message, and the templates of choices and of other questions."""
        given, keys = self.benchmark.given_prompts, self.keys
        own = given.get(self.name, given.get("prompt", keys.prompt))
        prompts.check_template(own or "")
        templates = (prompts.CHOICE, prompts.OPEN) if own is None else (own, own)
        return given.get("system", keys.system or ""), *templates

    def select(self, items: Sequence[Item]) -> Sequence[Item]:
        for item in items:
            prompts.check_fits(self._template(item), item, is_spoken=bool(self.keys.transcript))
        return items

    def messages(self, item: Item, files: ItemFiles, variant: str = "") -> tuple[Message, ...]:
        media = (Attachment(kind, file) for kind in KINDS for file in files[kind])
        text, system = prompts.fill(self._template(item), item), self.wording[0]
        user = Message("user", (*media, text) if text else (*media,))
        return (Message("system", (system,)), user) if system else (user,)

    def random_reply(self, item: Item, rng: random.Random) -> str:
        options = zip(ascii_uppercase, item.inputs["options"], strict=False)
        guesses = [
            f"{letter}. {text}" if self._is_lettered else text for letter, text in options if text
        ]
        if self.keys.answer_as == "count":
            return str(rng.randrange(10))
        return rng.choice(guesses or ["I do not know."])

    def statistics(self, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        if why := self._why_unscored(items, outputs):
            return Statistics(dict, unscored=why)
        outcomes, lowest = self._outcomes(items, outputs), self.benchmark.lowest_points
        statistics = scoring.statistics(outcomes, self.keys.metrics, lowest)
        if skipped := sum(item.key not in outputs.left_out for item in items) - len(outcomes):
            statistics.counts["missing"] += skipped
            statistics.notes.append("missing replies are left out, as the official scorer has it")
        return statistics

    def breakdown_row(
        self, items: Sequence[Item], statistics: Statistics
    ) -> dict[str, IntervalEstimate]:
        return scoring.breakdown_row(items, statistics)

    def outcomes(self, items: Sequence[Item], outputs: TrialOutputs) -> list[Outcome]:
        """Return what each item earns that enters the score, or nothing if the task has none."""
        return [] if self._why_unscored(items, outputs) else self._outcomes(items, outputs)

    def _outcomes(self, items: Sequence[Item], outputs: TrialOutputs) -> list[Outcome]:
        official = self.benchmark.is_official
        # A big set's labels are compressed, and each is read several times from here on.
        items = [
            Item(item.key, item.task, item.group, item.inputs, dict(item.hidden))
            for item in items
            if item.key not in outputs.left_out
        ]
        texts = {item.key: self._text(item, outputs) for item in items}
        replies = [(i, text) for i in items if "options" in i.hidden and (text := texts[i.key])]
        picks = {} if official else scoring.read_choices(replies, self._is_lettered)
        outcomes = []
        for item in items:
            text, is_forfeited = texts[item.key], item.key in outputs.forfeited
            if text is None and not is_forfeited and official and self.benchmark.skips_missing:
                continue
            lack = "" if is_forfeited else "missing" if text is None else "unanswered"
            outcome = None
            if text and is_open(item):
                outcome = self._judged(item, outputs)
            elif text:
                outcome = self._official(item, text) if official else _strict(item, text, picks)
            outcomes.append(outcome or self._unearned(item, outputs, lack))
        return outcomes

    def known_chance_levels(self, items: Sequence[Item]) -> dict[str, ChanceLevel]:
        if self.benchmark.has_rubric(self.name) and all(map(is_open, items)):
            return {self.name: ChanceLevel(self.benchmark.lowest_points, LOWEST_RATING, most=100)}
        how = "the accuracy of a uniform guess among each item's options"
        if not all("options" in item.hidden for item in items):
            how = "the accuracy of a uniform guess among an item's options or, where it has none, "
            how += "among the other items' answers"
        guesses = list(map(Outcome, items, scoring.guess_accuracies(items)))
        scores = point_scores(self.name, scoring.statistics(guesses, (), 0))
        return {
            name: ChanceLevel(float(value[0]), how)
            for name, value in scores.items()
            if name.rpartition(".")[2] not in (CHANCE, MAJORITY)
        }

    def check_items(
        self, items: Sequence[Item], media: Mapping[str, MediaInfo]
    ) -> list[DataProblem]:
        """Warn of oddities, once for each kind. A run survives them all."""
        has_choices = any(item.inputs["options"] for item in items)
        kinds = {
            "an option twice. Either counts as that answer": lambda item: any(
                count > 1 for text, count in Counter(item.inputs["options"]).items() if text
            ),
            "a blank option, which is not shown": lambda item: "" in item.inputs["options"],
            "no options, so that the score needs a judge": lambda item: (
                has_choices and not item.inputs["options"]
            ),
            "a video with no sound": lambda item: any(
                not media[name].has_sound for name in item.inputs["video"] if name in media
            ),
        }
        found = {what: list(filter(has, items)) for what, has in kinds.items()}
        return [
            DataProblem(
                some[0], f"{len(some):,} of the rows, from this one, have {what}.", "", False
            )
            for what, some in found.items()
            if some
        ]

    def reference_view(self, item: Item) -> ReferenceView:
        hidden = item.hidden
        answer = self._shown(item, hidden["right"][0]) if "right" in hidden else hidden["answer"]
        words = hidden.get("transcript")
        context = [("The spoken question", words)] if words else []
        tags = (name for names in hidden["by"].values() for name in names)
        return ReferenceView(
            "" if answer is None else str(answer), ", ".join(tags), context=context
        )

    def prediction_views(
        self, items: Sequence[Item], outputs: TrialOutputs, variant: str = ""
    ) -> Mapping[str, PredictionView]:
        return {
            outcome.item.key: PredictionView(
                None if outcome.picked is None else self._shown(outcome.item, outcome.picked),
                "unanswered" if outcome.lack == "unanswered" else None,
            )
            for outcome in self.outcomes(items, outputs)
        }

    def _template(self, item: Item) -> str:
        return self.wording[1 if item.inputs["options"] else 2]

    @property
    def _is_lettered(self) -> bool:
        """Whether options have letters by the benchmark's own prompt, which a board knows too."""
        own = self.benchmark.definition.tasks[self.name]
        return own.prompt is None or prompts.shows_letters(own.prompt) or bool(own.transcript)

    def _shown(self, item: Item, picked: int) -> str:
        if "options" not in item.hidden:
            return str(picked)
        letter = f"{ascii_uppercase[picked]}. " if self._is_lettered else ""
        return f"{letter}{item.hidden['options'][picked]}"

    def _text(self, item: Item, outputs: TrialOutputs) -> str | None:
        if (reply := outputs.earning_reply(item)) is None:
            return None
        as_written = self.benchmark.is_official and outputs.saved
        text: str | None = reply.output.get("raw" if as_written else "text", reply.output["text"])
        return text

    def _role(self, outputs: TrialOutputs) -> str:
        """Return the role of its judge. `qa` has both, and a run uses one of them."""
        used = [role for role in self.assessors if role in outputs.verdicts]
        return next(iter(used or self.assessors), REFERENCE)

    def _why_unscored(self, items: Sequence[Item], outputs: TrialOutputs) -> str | None:
        if self.benchmark.is_official and outputs.count_missing(items) == len(items):
            return "it has no reply, and the official scorer then gives no score"
        open_items = list(filter(is_open, items)) if self.assessors else []
        if open_items and self._role(outputs) not in outputs.verdicts:
            return "its open questions need a judge: add --judge, or run `avdialog judge`"
        if self._role(outputs) == REFERENCE and not all(i.hidden["answer"] for i in open_items):
            return "some of its questions have no reference, so they need a rubric"
        return None

    def _judged(self, item: Item, outputs: TrialOutputs) -> Outcome | None:
        role = self._role(outputs)
        record: JournalRecord | None = outputs.verdicts[role].get(item.key)
        if record is None:
            return None
        verdict = self.assessors[role].scored_verdict(record.output)
        if role == REFERENCE:
            return Outcome(item, 100.0 * verdict.right)
        rating, lowest = fmean(verdict.scores.values()), self.benchmark.lowest_points
        share = (rating - LEVELS[0]) / (LEVELS[-1] - LEVELS[0])
        return Outcome(item, lowest + share * (100 - lowest), rating=rating)

    def _unearned(self, item: Item, outputs: TrialOutputs, lack: str) -> Outcome:
        if is_open(item) and self._role(outputs) == RUBRIC:
            return Outcome(item, self.benchmark.lowest_points, lack=lack, rating=LEVELS[0])
        return Outcome(item, 0.0, lack=lack)

    def _official(self, item: Item, text: str) -> Outcome | None:
        read = self.benchmark.read_official(item, text)
        if not isinstance(read, str):
            return None if read is None else Outcome(item, 100.0 * read)
        picked = ascii_uppercase.index(read)
        is_option = picked < len(item.hidden["options"])
        right = picked == item.hidden["right"][0]
        return Outcome(item, 100.0 * right, picked if is_option else None)


def _strict(item: Item, text: str, picks: Mapping[str, int | None]) -> Outcome | None:
    picked = picks[item.key] if "options" in item.hidden else parse_count(text)
    right = item.hidden.get("right") or [item.hidden["answer"]]
    return None if picked is None else Outcome(item, 100.0 * (picked in right), picked)
