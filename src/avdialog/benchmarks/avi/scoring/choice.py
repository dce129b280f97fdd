"""Scoring of choice tasks: accuracy on formal questions, each zeroed if its check is wrong."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from avdialog.base.mappings import grouped
from avdialog.benchmarks.avi.scoring.case import UNANSWERED, ScoringCase, counted_cases, percent
from avdialog.benchmarks.avi.scoring.synonyms import as_asked, has_synonyms, reworded
from avdialog.benchmarks.avi.tasks import is_check, is_ignored_check, question_id
from avdialog.benchmarks.views import PredictionView
from avdialog.scoring.answers import normalise, parse_choices, parse_count, stated_answer
from avdialog.scoring.statistics import Estimate, Statistics

_SYMBOLS = re.compile(r"[^\w\s]")
_DIGITS = re.compile(r"\d+")
_HEDGE = re.compile(r"\bor\b|/", re.IGNORECASE)
# A label's set here serves as its options, even where no options were shown.
_CLOSED_SETS = (("yes", "no"), ("left", "right", "middle"), ("indoor", "outdoor"))

_RightByKey = dict[str, bool]


class _ChoiceAnswer(NamedTuple):
    """A parsed answer and whether it is right."""

    #: None when the reply holds no answer.
    text: str | None = None
    right: bool = False


def choice_statistics(cases: Sequence[ScoringCase], strict: bool) -> Statistics:
    """Score a choice task. A check (an id that starts with `pre_`) earns nothing itself."""
    statistics = Statistics(partial(_reduce, strict=strict))
    right, zeroed = _strict_results(cases, statistics) if strict else _official_results(cases)
    # A formal question cannot be scored while its check is not answered.
    waiting = {question_id(case.item) for case in cases if case.left_out and _is_scored_check(case)}
    statistics.counts["zeroed_by_check"] = 0
    for case in cases:
        key = case.item.key
        if key in right and not (waiting and question_id(case.item) in waiting):
            statistics.add(case.item.group, {"right": right[key] and key not in zeroed}, key)
            statistics.counts["zeroed_by_check"] += right[key] and key in zeroed
    return statistics


def choice_views(cases: Sequence[ScoringCase], strict: bool) -> dict[str, PredictionView]:
    """Return the report's view of each reply, by item key."""
    _, zeroed = _strict_results(cases, Statistics(dict)) if strict else _official_results(cases)
    views: dict[str, PredictionView] = {}
    pairs = grouped((question_id(case.item), case) for case in cases)
    for case in counted_cases(cases, strict):
        void = case.item.hidden.get("void") if strict else is_ignored_check(case.item)
        if void and is_check(case.item):
            views[case.item.key] = PredictionView(remark="A void check, which changes no score.")
            continue
        text, right = _strict_answer(case) if strict else _official_answer(case)
        if text is None:
            view = UNANSWERED
        elif is_check(case.item):
            remark = "A check: it earns nothing, and if it is wrong its question scores 0."
            view = PredictionView(text, "right" if right else "wrong", remark=remark)
        elif right and case.item.key in zeroed:
            remark = "The answer is right, and scores 0 as its check is not."
            view = PredictionView(text, remark=remark, check="zeroed")
        else:
            view = PredictionView(text)
        pair = pairs[question_id(case.item)]
        others = [each for each in pair if is_check(each.item) != is_check(case.item)]
        if is_check(case.item) and not right:
            view = replace(view, check="failed")
        if any(other.left_out and _is_scored_check(other) for other in others):
            view = replace(view, remark="It has no score until its check is answered.")
        heading = "Its question" if is_check(case.item) else "Its check"
        views[case.item.key] = replace(view, linked=[(heading, each.item.key) for each in others])
    return views


def official_clean(text: str) -> str:
    """Clean text as the official scorer does: lower case, no symbols, no trimming."""
    return _SYMBOLS.sub("", text.lower())


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {"score": percent(sums["right"] / sums["n"], strict)}


def _is_scored_check(case: ScoringCase) -> bool:
    return is_check(case.item) and not case.item.hidden.get("void")


def _official_results(cases: Sequence[ScoringCase]) -> tuple[_RightByKey, set[str]]:
    """Return which formal questions are right, and the keys that a wrong check zeroes."""
    void = {question_id(case.item) for case in cases if is_ignored_check(case.item)}
    right: _RightByKey = {}
    first_formal: dict[tuple[str, str], str] = {}
    zeroed = set()
    for case in counted_cases(cases, strict=False):
        subject = question_id(case.item)
        if not is_check(case.item):
            right[case.item.key] = _official_answer(case).right
            first_formal.setdefault(subject, case.item.key)
        elif subject in first_formal and subject not in void and not _official_answer(case).right:
            zeroed.add(first_formal[subject])
    return right, zeroed


def _official_answer(case: ScoringCase) -> _ChoiceAnswer:
    if case.reply is None:
        return _ChoiceAnswer()
    label, hidden = str(case.label), case.item.hidden
    if case.item.task == "AVSQA":
        parts = _sorted_parts(case.reply.replace("*", "").replace("#", ""))
        return _ChoiceAnswer("; ".join(parts), parts == _sorted_parts(label))
    answer = official_clean(case.reply)
    # An undefined key is searched for letter by letter.
    options = tuple(hidden.get("undefined_options") or hidden.get("options") or ())
    hits = [
        (hit.start(), name)
        for name, word in _option_patterns(options)
        if (hit := word.search(answer))
    ]
    if hits:
        answer = min(hits)[1]
    digits = _DIGITS.search(answer) if label.isdigit() else None
    return _ChoiceAnswer(digits[0] if digits else answer, label in (answer, digits and digits[0]))


@lru_cache(maxsize=256)
def _option_patterns(options: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    return [(option, re.compile(rf"\b{re.escape(official_clean(option))}\b")) for option in options]


def _sorted_parts(text: str) -> list[str]:
    return sorted(part.strip() for part in text.lower().split(";"))


def _strict_results(
    cases: Sequence[ScoringCase], statistics: Statistics
) -> tuple[_RightByKey, set[str]]:
    """Return which formal questions are right, and the keys that a wrong check zeroes."""
    right: _RightByKey = {}
    unconfirmed = set()
    statistics.counts["unanswered"] = 0
    for case in counted_cases(cases, strict=True):
        if case.item.hidden.get("void"):
            continue
        answer, mark = _strict_answer(case)
        statistics.counts["unanswered"] += answer is None
        if not is_check(case.item):
            right[case.item.key] = mark
        elif not mark:
            unconfirmed.add(question_id(case.item))
    return right, {
        case.item.key for case in cases if unconfirmed and question_id(case.item) in unconfirmed
    }


def _strict_answer(case: ScoringCase) -> _ChoiceAnswer:
    reply, label = case.reply, normalise(str(case.label))
    if reply is None:
        return _ChoiceAnswer()
    options, lenient = tuple(case.item.hidden.get("options") or ()), has_synonyms(case.item)
    if case.item.task == "AVSQA":
        if reply.count("#") >= 2:
            reply = reply[reply.index("#") : reply.rindex("#")]
        if label not in _CLOSED_SETS[0]:
            parts = _named_options(reply, options) if lenient else _part_set(reply)
            right = parts == _part_set(str(case.label))
            return _ChoiceAnswer("; ".join(sorted(parts)), right) if parts else _ChoiceAnswer()
    if not lenient:
        return _match_label(reply, label, options)
    reply = as_asked(reply, case.item.hidden.get("subtask"))
    if (plain := reworded(reply, options)) != reply:
        answer = _match_label(plain, label, options)
        # A rewording beside an option may be about something else, as in "the volume goes up".
        if answer.text is not None or _HEDGE.search(reply):
            return answer
    return _match_label(reply, label, options)


def _named_options(reply: str, options: tuple[str, ...]) -> set[str]:
    """Return the options that a reply chooses, however it joins them: "red and blue circles"."""
    if (parts := _part_set(reply)) <= set(options):
        return parts
    listed = reworded(re.sub(r"[#;]+", ",", reply.strip("#")), options)
    return {options[n] for n in parse_choices(listed, options, multiple=True, lettered=False)}


def _match_label(reply: str, label: str, options: tuple[str, ...]) -> _ChoiceAnswer:
    """Parse the reply as a count, an option or free text, and compare it with the label."""
    if label not in _normalise_options(options):
        if label.isdecimal() and len(label) < 10:
            count = parse_count(reply)
            if count is None:
                return _ChoiceAnswer()
            return _ChoiceAnswer(str(count), count == int(label))
        # The label may be absent from its own options: one list spells "purple" as "puprle".
        rivals = options or next((words for words in _CLOSED_SETS if label in words), ())
        if not rivals:
            answer = stated_answer(reply)
            return _ChoiceAnswer(answer, answer == label) if answer else _ChoiceAnswer()
        options = rivals if label in rivals else (*rivals, label)
    chosen = parse_choices(reply, options, lettered=False)
    if not chosen:
        return _ChoiceAnswer()
    return _ChoiceAnswer(options[chosen[0]], _normalise_options(options)[chosen[0]] == label)


@lru_cache(maxsize=256)
def _normalise_options(options: tuple[str, ...]) -> list[str]:
    return [normalise(option) for option in options]


def _part_set(text: str) -> set[str]:
    return {normalise(part) for part in text.split(";")} - {""}
