"""A run's rateable cases, and matching the rows of a ratings table to them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from avdialog.base.errors import InputError, MediaError, unknown_name_error
from avdialog.base.mappings import grouped
from avdialog.base.tables import TableRow, normalise_name
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.data.items import Item
from avdialog.judging.human_ratings import (
    CaseId,
    HumanRating,
    latest_ratings,
    parse_rating,
    read_rating_rows,
    saved_time,
)
from avdialog.judging.response import Response
from avdialog.judging.right_or_wrong import RightOrWrongJudge
from avdialog.judging.rubric import RatingCase, RubricJudge
from avdialog.protocols.dialogue.turns import turn_step
from avdialog.reports.run_media import Opener
from avdialog.reports.trials import to_assess
from avdialog.runs.folder import Run
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.ratings import LEVELS

RatingJudge = RubricJudge | RightOrWrongJudge

_ITEM_COLUMNS = ("item", "id", "key")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")


@dataclass(frozen=True)
class RateableCase:
    """One reply, or one turn of a dialogue, that a rubric applies to."""

    place: CaseId
    case: RatingCase
    item: Item
    #: The reply's digest, which tells its ratings from those of another run's reply.
    reply: str
    #: How many of the model's turns the case's text covers.
    turns: int


def rubrics_of(benchmark: Benchmark, run: Run) -> list[RatingJudge]:
    """Return a benchmark's judges whose verdicts people can give too. Raise if it has none."""
    assessors = benchmark.declared_assessors().values()
    if judges := [a for a in assessors if isinstance(a, RatingJudge) and a.is_enabled()]:
        return judges
    raise InputError(
        f"{run.folder} is a run of {benchmark.name}, which has no rubric to rate by.",
        "give a run of a benchmark that judges rate, such as multi, dive or qa.",
    )


def reply_digest(reply: JournalRecord) -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    return f"r{digest(reply.output)}"


def rateable_cases(
    benchmark: Benchmark, run: Run, judge: RatingJudge, files: Opener
) -> Iterator[RateableCase]:
    """Yield a run's cases under one rubric, including those with an empty reply."""
    for item, variant in to_assess(benchmark, run, judge.role):
        reply = run.replies.results(variant)[item.key]
        steps = [turn_step(n) for n, _ in enumerate(reply.output.get("turns", ()), 1)]
        rated = reply_digest(reply)
        try:
            cases = judge.cases(Response(item, reply, run.audio, files))
        except MediaError as error:
            raise InputError(f"{run.folder}, {item.key}: {error}") from error
        for case in cases:
            turns = 1 if case.step in steps else max(1, len(steps))
            yield RateableCase(
                CaseId(judge.role, item.key, variant, case.step), case, item, rated, turns
            )


class RatingScale(NamedTuple):
    """The rubric that one role is compared under."""

    label: str
    criteria: Sequence[str]
    levels: Sequence[int] = LEVELS


def read_ratings(
    path: Path,
    items: Sequence[Item],
    cases: Mapping[CaseId, RateableCase],
    scales: Mapping[str, RatingScale],
) -> tuple[list[HumanRating], Counter[str]]:
    """Read a table's latest ratings, and count its `blank` and `superseded` rows."""
    rows, matcher = read_rating_rows(path), _RowMatcher(items, cases, scales)
    ratings = []
    for row in (row for row in rows if row["score"] or row.get("format")):
        # First, since a row of a newer format or one cut short cannot be matched to a case.
        saved_time(row)
        try:
            place, criterion = matcher.find(row)
        except InputError as error:
            raise error.at(row.where) from None
        ratings.append(parse_rating(row, place, criterion, scales[place.role].levels))
    if not ratings:
        raise InputError(f"{path} holds no rating yet.", "rate some with `avdialog review`.")
    kept = latest_ratings(ratings)
    for rating in kept:
        _check_rating(rating, scales[rating.place.role], cases.get(rating.place))
    return kept, Counter(blank=len(rows) - len(ratings), superseded=len(ratings) - len(kept))


def _check_rating(rating: HumanRating, scale: RatingScale, case: RateableCase | None) -> None:
    if rating.rubric not in ("", scale.label, scale.label.partition("#")[0]):
        raise InputError(
            f"{rating.where}: it was rated under the rubric {rating.rubric[:80]}, and the judge's "
            f"is {scale.label}.",
            "rate it again, or judge the run under that rubric with `avdialog judge`.",
        )
    if rating.criterion not in scale.criteria:
        error = unknown_name_error("criterion", rating.criterion[:80], scale.criteria)
        raise error.at(rating.where)
    if rating.reply and case and rating.reply != case.reply:
        raise InputError(
            f"{rating.where}: it rates another reply to {rating.place.item} than this run's.",
            "give the ratings that were made for this run.",
        )


class _RowMatcher:
    """A matcher of table rows to cases. It fills in a missing column only if unambiguous."""

    def __init__(
        self, items: Sequence[Item], cases: Iterable[CaseId], scales: Mapping[str, RatingScale]
    ) -> None:
        self._scales = scales
        self._cases_of_item = grouped((place.item, place) for place in cases)
        self._task_of = {item.key: item.task for item in items}
        self._roles_of_task: dict[str, set[str]] = defaultdict(set)
        for key, places in self._cases_of_item.items():
            self._roles_of_task[self._task_of[key]].update(place.role for place in places)
        self._named: dict[str, list[Item]] = defaultdict(list)
        self._numbered: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            bare = item.key.removeprefix(f"{item.task}/")
            for name in {item.key, bare}:
                self._named[name].append(item)
            if number := _whole_number(bare):
                self._numbered[number].append(item)
                self._numbered[f"{item.task}/{number}"].append(item)

    def find(self, row: TableRow) -> tuple[CaseId, str]:
        key, criterion = self._item(row), normalise_name(row.get("criterion", ""))
        roles = list(self._scales)
        if role := normalise_name(row.get("role", "")):
            if role not in roles:
                raise unknown_name_error("role", row["role"][:80], roles)
            roles = [role]
        elif not criterion:  # one task may be rated by a rubric, and another be right or wrong
            roles = [each for each in roles if each in self._roles_of_task[self._task_of[key]]]
        known = {
            normalise_name(name): name for each in roles for name in self._scales[each].criteria
        }
        if criterion in known:
            criterion = known[criterion]
            roles = [each for each in roles if criterion in self._scales[each].criteria]
        elif not criterion:
            criterion = _only("criterion", known.values())
        elif not (role and row.get("rubric")):  # or it may be an older rubric's, and superseded
            raise unknown_name_error("criterion", row["criterion"][:80], known.values())
        variant, step = row.get("variant"), row.get("step") or row.get("turn", "")
        if key not in self._cases_of_item:  # it has no reply, and so no verdict
            return CaseId(roles[0], key, variant or "", step), criterion
        places = [place for place in self._cases_of_item[key] if place.role in roles]
        if not places:
            raise InputError(f"{key} has nothing to rate for {criterion}.", "remove the row.")
        if variant is not None:
            places = _filter_cases(
                places, "variant", "" if _whole_number(variant) == "1" else variant
            )
        if step:
            places = _filter_cases(places, "step", step)
        for column in ("role", "variant", "step"):
            _only(column, {getattr(place, column) for place in places})
        return places[0], criterion

    def _item(self, row: TableRow) -> str:
        name = next(filter(None, map(row.get, _ITEM_COLUMNS)), "")
        if not name:
            raise InputError("it names no item.", 'give its id in a column "item".')
        task = row.get("task", "").casefold()
        head, slash, last = name.rpartition("/")
        candidates = (
            self._named.get(name, []),
            self._numbered.get(f"{head}{slash}{_whole_number(last)}", []),
        )
        for items in candidates:
            of_task = [item for item in items if task in ("", item.task.casefold())]
            if keys := [item.key for item in of_task if item.task in self._roles_of_task]:
                return _only("item", keys)
        if any(candidates) and not task:
            raise InputError(f'no rubric applies to the item "{name}".', "remove the row.")
        near = get_close_matches(name[:200], self._cases_of_item, n=1, cutoff=0)
        raise InputError(
            f'the run has no item "{name[:80]}" to rate.',
            f"use the keys in its items.jsonl{''.join(f', such as {key}' for key in near)}.",
        )


def _whole_number(text: str) -> str | None:
    """Return a whole number without the zeros that a spreadsheet adds or drops."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else None


def _filter_cases(places: list[CaseId], column: str, given: str) -> list[CaseId]:
    """Keep the cases whose `column` is `given`. A number may stand for "turn-3" or "repeat=3"."""
    values: list[str] = [getattr(place, column) for place in places]
    chosen = {value for value in values if normalise_name(value) == normalise_name(given)}
    if not chosen and (number := _whole_number(given)):
        chosen = {value for value in values if re.split("[-=]", value)[-1] == number}
    if not chosen:
        raise InputError(
            f'{places[0].item} has no {column} "{given[:80]}" for this criterion.',
            f"use one of: {_format_choices(values)}.",
        )
    return [place for place, value in zip(places, values, strict=True) if value in chosen]


def _only(column: str, values: Collection[str]) -> str:
    if len(values) > 1:
        raise InputError(
            f"it could mean more than one {column}.",
            f'say which in a column "{column}": {_format_choices(values)}.',
        )
    return next(iter(values))


def _format_choices(values: Iterable[str]) -> str:
    return ", ".join(value or "1" for value in sorted(set(values), key=lambda v: (len(v), v))[:20])
