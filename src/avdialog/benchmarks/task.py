"""A benchmark's task: what the model is sent, how its replies are assessed, and their scoring."""

import copy
import json
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from avdialog.base.errors import InputError, describe_user_error
from avdialog.benchmarks.breakdowns import categories_of, named_categories
from avdialog.benchmarks.metric import SCORE, ChanceLevel, Metric, point_scores
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.views import PredictionView, ReferenceView, TimelineSpan, TimelineView
from avdialog.data.dataset import DataProblem, ItemFiles, MediaInfo
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.response import Response, user_code
from avdialog.models.base import Attachment, Message
from avdialog.protocols.base import UNSPOKEN, Protocol, ProtocolName
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.cues import Timeline
from avdialog.scoring.figures import IntervalEstimate, score_row
from avdialog.scoring.statistics import Estimate, Statistics, score_name, sparse_means

#: A task's chance level is measured in as many trials as give this many random replies.
GUESSES = 600
PROMPT = "{prompt}"
_WORST_NOTE = "a missing, refused or unanswered reply counts as the worst value of each metric"
_TIMELINE_LEGEND = {
    "good": "the item scored in full",
    "partly": "it scored in part",
    "bad": "it scored nothing",
    "cue": "an event that waited for the model's speech",
}
_RESCORE = "correct score(). The replies are kept, so `avdialog report` can score them again."


class Task:
    """One kind of question. By default it is a single turn that the benchmark's `score` scores.

    Subclass it and write `score` to use verdicts, utterances or several metrics.
    """

    #: The benchmark that this copy belongs to.
    benchmark: Any
    #: What else than text a metric takes as a reply: the answer as a list or dict; and in a
    #: dialogue, only the reply that is scored.
    takes_json = takes_last_reply = False
    #: The fields of `hidden` by which the benchmark's own tables break its scores down.
    breakdown_fields: Sequence[str] = ()

    def __init__(
        self,
        name: str,
        title: str = "",
        description: str = "",
        *,
        protocol: ProtocolName = "single_turn",
        assessors: Sequence[Assessor] = (),
        metrics: Sequence[Metric] = (),
    ) -> None:
        self.name, self.title, self.description = name, title or name, description
        self.protocol_name = protocol
        self.assessors = _by_role(assessors)
        self.metrics = {metric.name: metric for metric in metrics}

    def bind(self, benchmark: Any) -> Self:
        """Return a copy that, like its assessors, has this benchmark's settings."""
        task = copy.copy(self)
        task.benchmark = benchmark
        task.assessors = {role: copy.copy(each) for role, each in self.assessors.items()}
        for assessor in task.assessors.values():
            assessor.settings = benchmark.settings
        return task

    @property
    def settings(self) -> Any:
        return self.benchmark.settings

    @property
    def protocol(self) -> Protocol:
        protocol: Protocol = self.benchmark.get_protocol(self.protocol_name)
        return protocol

    @property
    def takes_speech(self) -> bool:
        """Whether a reply in speech alone is transcribed."""
        return self.protocol_name != "single_turn"

    # Which items are asked.

    def select(self, items: Sequence[Item]) -> Sequence[Item]:
        """Return the items that a run with these settings covers."""
        return self.protocol.select(items)

    def selects(self, item: Item) -> bool:
        """Return whether a run with these settings would neither refuse nor leave out an item."""
        try:
            return bool(self.select([item]))
        except InputError:
            return False

    def narrow(self, items: Sequence[Item], wanted: Callable[[Item], bool]) -> Sequence[Item]:
        """Return the `wanted` items, with any others that their scores rest on."""
        return list(filter(wanted, items))

    def required_items(
        self, items: Sequence[Item], conditions: Mapping[str, str]
    ) -> Sequence[Item]:
        """Return the items that a board's entry must answer, if made under these `conditions`."""
        if self.protocol_name != "dialogue":
            return items
        unspoken = conditions.get(UNSPOKEN, "").split(",")
        return [item for item in items if item.inputs["lang"] not in unspoken]

    def is_asked(self, item: Item) -> bool:
        """Return False for an item whose reply could change no score, so that nobody pays."""
        return True

    def arms(self, items: Sequence[Item]) -> Mapping[str, Sequence[str]]:
        """Return by key the further variants in which items are asked, for a breakdown only."""
        return {}

    # What the model is sent. Here an item's `hidden` is empty.

    def prompt_template(self) -> str:
        """Return the text to send, with `{prompt}` for the question's. It may use the settings."""
        return PROMPT

    @cached_property
    def template(self) -> str:
        """The checked result of `prompt_template`, which a run signs."""
        with user_code("prompt_template", self.name):
            template = self.prompt_template()
            if PROMPT not in template:
                raise ValueError(f"its text has no {PROMPT}")
            return template

    def messages(self, item: Item, files: ItemFiles, variant: str = "") -> tuple[Message, ...]:
        """Return the request for an item, in a trial or an arm."""
        prompt = self.template.replace(PROMPT, item.inputs["prompt"])
        if self.protocol_name in ("dialogue", "stream"):  # which send the media themselves
            return (Message("system", (prompt,)),)
        columns = self.benchmark.schema.media
        media = (Attachment(column.kind, file) for column in columns for file in files[column.name])
        return (Message("user", (*media, prompt)),)

    def text_messages(self, item: Item, variant: str = "") -> tuple[Message, ...]:
        """Return the request without its media, so that no file is opened."""
        no_files = {column.name: () for column in self.benchmark.schema.media}
        return self.messages(replace(item, hidden={}), no_files, variant)

    def prompt(self, item: Item) -> str:
        """Return the text of a dataset's `prompt` column."""
        return "".join(p for p in self.text_messages(item)[-1].parts if isinstance(p, str))

    def random_reply(self, item: Item, rng: random.Random) -> str:
        """Return a well-formed guess, for `baseline:random` and the chance level."""
        return str(rng.choice(item.inputs["guesses"] or [""]))

    # How replies are scored. This needs no model, media or network.

    def score(self, response: Response) -> float | Mapping[str, float | None] | None:
        """Return a score from 0 to 1, or None if the reply holds no answer.

        A mapping gives that under "score", beside a value for each of the task's other metrics.
        """
        score: float | None = self.benchmark.score(self.name, response.answer, response.text)
        return score

    def statistics(self, items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
        """Return one trial's additive statistics, from which scores and intervals are computed."""
        parts = [metric for name, metric in self.metrics.items() if name != SCORE]
        statistics = Statistics(
            partial(_means, [metric.name for metric in parts]),
            counts=Counter(missing=0, unanswered=0),
            bounds_of={metric.name: (metric.low, metric.high) for metric in parts},
            unscored=self._why_unscored(items, outputs),
        )
        if statistics.unscored:
            return statistics
        for item, values, lack in self._item_scores(items, outputs):
            row = {SCORE: values[SCORE] or 0}
            for name in (metric.name for metric in parts):
                row |= {name: values[name] or 0, f"{name} n": values[name] is not None}
            statistics.add(item.group, row, item.key)
            statistics.counts.update([lack] if lack else [])
            if parts and (lack or item.key in outputs.forfeited):
                statistics.notes = [_WORST_NOTE]
        return statistics

    def breakdown_row(
        self, items: Sequence[Item], statistics: Statistics
    ) -> dict[str, IntervalEstimate]:
        """Return the score and headline parts of one category, given its rows of `statistics`."""
        headline = (name.removeprefix(f"{self.name}.") for name in self.benchmark.display.headline)
        row = score_row(statistics, self.name, {name: name for name in (SCORE, *headline)})
        return row or {SCORE: IntervalEstimate()}

    def random_scores(self, items: Sequence[Item]) -> dict[str, Estimate]:
        """Return the scores of seeded random replies, where they need no assessor."""
        rng = random.Random(self.name)

        def guess(item: Item) -> JournalRecord:
            return JournalRecord(item.key, output=self.random_output(item, rng))

        return self.sampled_scores(items, guess, GUESSES) if self.can_guess(items) else {}

    def sampled_scores(
        self,
        items: Sequence[Item],
        reply: Callable[[Item], JournalRecord],
        enough: int,
        first: TrialOutputs | None = None,
    ) -> dict[str, Estimate]:
        """Pool trials of `reply`, after the `first` if one is given, up to `enough` replies."""

        def trial() -> TrialOutputs:
            return TrialOutputs({item.key: reply(item) for item in items})

        statistics = self.statistics(items, first or trial())
        if statistics.groups and not statistics.unscored:
            for _ in range(math.ceil(enough / len(items)) - 1):
                more = self.statistics(items, trial())
                # One unlucky trial among many must not cost the task its level.
                statistics.no_total = more.no_total = statistics.no_total and more.no_total
                statistics.pool(more)
        return point_scores(self.name, statistics)

    def can_guess(self, items: Sequence[Item]) -> bool:
        """Return whether random replies give these items a chance level."""
        single = self.protocol_name in ("single_turn", "spoken_turn")
        return single and all(item.inputs.get("guesses", True) for item in items)

    def random_output(self, item: Item, rng: random.Random) -> Mapping[str, Any]:
        """Return a random reply as its protocol would store it."""
        return {"text": self.random_reply(replace(item, hidden={}), rng)}

    def known_chance_levels(self, items: Sequence[Item]) -> dict[str, ChanceLevel]:
        """Return the chance levels that take no sampling, of the task and of `TASK.PART`."""
        levels = {name: metric.chance_level for name, metric in self.metrics.items()}
        return {score_name(self.name, name): level for name, level in levels.items() if level}

    # What `data check` and pages say of items.

    def check_items(
        self, items: Sequence[Item], media: Mapping[str, MediaInfo]
    ) -> Iterable[DataProblem]:
        """Return the problems of well-formed items, given what decoding their `media` showed."""
        return self.unscorable(items)

    def unscorable(self, items: Sequence[Item]) -> list[DataProblem]:
        """Try `score` on each item's first guess, and return the problems that this shows."""
        if self.assessors or self.protocol_name not in ("single_turn", "spoken_turn"):
            return []
        problems = []
        fix = "correct the row, or score(), which was tried on the first of its guesses."
        for item in items:
            if item.hidden and (guesses := item.inputs.get("guesses")):
                try:
                    self._values(
                        Response(item, JournalRecord(item.key, output={"text": guesses[0]}))
                    )
                except InputError as error:
                    problems.append(DataProblem(item, error.problem, fix))
        return problems

    def reference_view(self, item: Item) -> ReferenceView:
        """Return an item's answer, for a page."""
        answer = item.hidden["answer"]
        text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        return ReferenceView(text, plain="" if answer is None else None)

    def categories(self, item: Item) -> Mapping[str, Sequence[str]]:
        """Return by column the categories under which a report counts an item."""
        own = {name: value for name in self.breakdown_fields if (value := item.hidden.get(name))}
        return categories_of(item.hidden) | named_categories(own)

    def prediction_views(
        self, items: Sequence[Item], outputs: TrialOutputs, variant: str = ""
    ) -> Mapping[str, PredictionView]:
        """Return by key what scoring made of the replies of one trial or arm, for a page."""
        if self._why_unscored(items, outputs):
            return {}
        views = {}
        for item, values, lack in self._item_scores(items, outputs):
            reply = outputs.replies.get(item.key)
            streamed = self.protocol_name == "stream"
            mark = "good" if values[SCORE] == 1 else "partly" if values[SCORE] else "bad"
            views[item.key] = PredictionView(
                outcome="unanswered" if lack == "unanswered" else None,
                remark="; ".join(
                    f"{name}: {value:.4g} {self.metrics[name].unit}"
                    for name, value in values.items()
                    if name != SCORE and value is not None
                ),
                timeline=self._timeline(item, reply, mark) if reply and streamed else None,
            )
        return views

    def ungraded_timeline(self, item: Item, reply: JournalRecord) -> TimelineView:
        """Return the timeline of a stream that has no other view, as when a verdict fails."""
        return self._timeline(item, reply, "plain")

    def _timeline(self, item: Item, reply: JournalRecord, mark: Any) -> TimelineView:
        spans = [
            TimelineSpan(each.start, each.end, each.text or "(no words)", mark)
            for each in Response(item, reply).utterances
        ]
        times = [(span.start, span.end) for span in spans]
        headline = (
            f"spoke {len(spans)} times" if len(spans) > 1 else "spoke once" if spans else "silent"
        )
        played = Timeline.of(item.hidden or item.inputs, reply.output)
        audio = reply.output.get("audio")
        lanes, noise = {"model": spans}, self.settings.background
        return TimelineView(
            item, headline, lanes, played.starts, audio, times, played, noise, _TIMELINE_LEGEND
        )

    def _why_unscored(self, items: Sequence[Item], outputs: TrialOutputs) -> str | None:
        for role in self.assessors:
            if why := outputs.why_unjudged(role):
                return why
        replies = filter(None, (outputs.replies.get(item.key) for item in items))
        if self.protocol_name == "stream" and any(r.output.get("untranscribed") for r in replies):
            return "the speech was not transcribed"
        return None

    def _item_scores(
        self, items: Sequence[Item], outputs: TrialOutputs
    ) -> Iterator[tuple[Item, Mapping[str, float | None], str]]:
        """Yield each scored item, its values, and "missing", "unanswered" or ""."""
        # So that leaving out a reply never raises a score.
        worst = {name: m.low if m.higher_is_better else m.high for name, m in self.metrics.items()}
        worst[SCORE] = 0
        for item in items:
            if item.key in outputs.left_out:
                continue
            reply = outputs.replies.get(item.key)
            if item.key in outputs.forfeited:
                yield item, worst, ""
            elif reply is None or reply.output.get("text", "") is None:
                yield item, worst, "missing"
            elif values := self._values(
                Response(item, reply, verdicts=self._verdicts(item, outputs))
            ):
                yield item, values, ""
            else:
                yield item, worst, "unanswered"

    def _verdicts(self, item: Item, outputs: TrialOutputs) -> dict[str, Any]:
        verdicts = {}
        for role, assessor in self.assessors.items():
            record = outputs.verdicts[role].get(item.key)
            if record and self.benchmark.needs_verdict(role, item, outputs.replies[item.key]):
                try:
                    verdicts[role] = assessor.scored_verdict(record.output)
                except ValidationError:
                    raise InputError(
                        f"{item.key}: the stored {role} verdict is no {assessor.Output.__name__}.",
                        "have the run judged again with `avdialog judge`.",
                    ) from None
        return verdicts

    def _values(self, response: Response) -> dict[str, float | None] | None:
        """Call `score`, and check what it gives. None is a reply without an answer."""
        key = response.item.key
        try:
            given: object = self.score(response)
        except Exception as error:
            reply = response.reply.output.get("text")
            inputs = f"the answer {response.answer!r:.80}"
            inputs += "" if reply is None else f" and the reply {reply!r:.80}"
            said = f"{key}: score() raised {describe_user_error(error)}, given {inputs}."
            is_unmarked = isinstance(error, AttributeError) and isinstance(error.obj, BaseModel)
            hint = " It sees only the fields that are marked by submitted()." if is_unmarked else ""
            raise InputError(said, _RESCORE + hint) from error
        if given is None:
            return None
        named: Mapping[str, Any] = given if isinstance(given, Mapping) else {SCORE: given}
        if named.keys() != {SCORE, *self.metrics}:
            wanted = ", ".join(f'"{name}"' for name in {SCORE: None, **self.metrics})
            raise InputError(
                f"{key}: score() gave {given!r:.80}, not a dict of {wanted}.", _RESCORE
            )
        if named[SCORE] is None:
            return None
        values: dict[str, float | None] = {}
        for name, value in named.items():
            metric = Metric(SCORE, high=1) if name == SCORE else self.metrics[name]
            is_number = isinstance(value, Real | np.bool_)
            if value is not None and not (is_number and metric.low <= float(value) <= metric.high):
                what = "" if name == SCORE else f' as "{name}"'
                limits = f"{metric.low:g} to {metric.high:g} or None"
                raise InputError(
                    f"{key}: score() gave {value!r:.80}{what}, not {limits}.", _RESCORE
                )
            values[name] = None if value is None else float(value)
        return values


def _by_role(assessors: Sequence[Assessor]) -> dict[str, Assessor]:
    by_role = {}
    for assessor in assessors:
        if not isinstance(assessor, Assessor):
            name = getattr(assessor, "__name__", "Grader")
            raise InputError(f"{assessor!r:.80} is no assessor.", f"create one, as in {name}().")
        if not hasattr(assessor, "role"):
            raise InputError(f"there is no `{type(assessor).__name__}.role`.", "set it to a word.")
        if assessor.role in by_role:
            raise InputError(f'two assessors have the role "{assessor.role}".', "rename one.")
        by_role[assessor.role] = assessor
    return by_role


def _means(parts: Sequence[str], sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Return the mean score in points, and the mean of each part over the items that have it."""
    return {SCORE: 100 * sums[SCORE] / sums["n"], **sparse_means(parts, sums)}
