"""Accuracy over formal questions, where a wrong check zeroes its formal question."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from avdialog.benchmarks.avi.schemes.case import Case, counted, percent
from avdialog.benchmarks.avi.tasks import CHECK, folder_of
from avdialog.benchmarks.shown import Reading
from avdialog.scoring.answers import normalise, parse_choices, parse_count, stated_answer
from avdialog.scoring.statistics import Estimate, Statistics

_SYMBOLS = re.compile(r"[^\w\s]")
_DIGITS = re.compile(r"\d+")
# A label from one of these sets is read against its rivals, even where no options were shown.
_CLOSED_SETS = (("yes", "no"), ("left", "right", "middle"), ("indoor", "outdoor"))

Marks = dict[str, bool]


class _Answer(NamedTuple):
    #: None when the reply holds no answer.
    text: str | None = None
    right: bool = False


def tally(cases: Sequence[Case], strict: bool) -> Statistics:
    statistics = Statistics(partial(_reduce, strict=strict))
    right, zeroed = _strict(cases, statistics) if strict else _official(cases)
    # A formal question cannot be scored while its check is not answered.
    waiting = {_subject(case) for case in cases if case.left_out and _is_live_check(case)}
    statistics.counts["zeroed_by_check"] = 0
    for case in cases:
        key = case.item.key
        if key in right and not (waiting and _subject(case) in waiting):
            statistics.add(case.item.group, {"right": right[key] and key not in zeroed}, key)
            statistics.counts["zeroed_by_check"] += right[key] and key in zeroed
    return statistics


def readings(cases: Sequence[Case], strict: bool) -> dict[str, Reading]:
    _, zeroed = _strict(cases, Statistics(dict)) if strict else _official(cases)
    found = {}
    for case in counted(cases, strict):
        if (
            _is_check(case)
            and case.item.hidden.get("void")
            and (strict or case.item.task != "AVSQA")
        ):
            found[case.item.key] = Reading(remark="A void check, which changes no score.")
            continue
        text, right = _strict_answer(case) if strict else _official_answer(case)
        if text is None:
            reading = Reading(outcome="unanswered")
        elif _is_check(case):
            remark = "A check: it earns nothing, and if it is wrong its question scores 0."
            reading = Reading(text, "right" if right else "wrong", remark=remark)
        elif right and case.item.key in zeroed:
            reading = Reading(text, remark="The answer is right, and scores 0 as its check is not.")
        else:
            reading = Reading(text)
        found[case.item.key] = reading
    return found


def clean(text: str) -> str:
    """The official cleaning: lower case, no symbols, no trimming."""
    return _SYMBOLS.sub("", text.lower())


def _reduce(sums: Mapping[str, Estimate], strict: bool) -> dict[str, Estimate]:
    return {"score": percent(sums["right"] / sums["n"], strict)}


def _is_check(case: Case) -> bool:
    return bool(case.item.hidden["id"].startswith(CHECK))


def _is_live_check(case: Case) -> bool:
    return _is_check(case) and not case.item.hidden.get("void")


def _subject(case: Case) -> tuple[str, str]:
    """What a formal row shares with its check."""
    return folder_of(case.item.key), case.item.hidden["id"].removeprefix(CHECK)


def _official(cases: Sequence[Case]) -> tuple[Marks, set[str]]:
    void = {_subject(c) for c in cases if c.item.hidden.get("void") and c.item.task != "AVSQA"}
    right: Marks = {}
    first_formal: dict[tuple[str, str], str] = {}
    zeroed = set()
    for case in counted(cases, strict=False):
        subject = _subject(case)
        if not _is_check(case):
            right[case.item.key] = _official_answer(case).right
            first_formal.setdefault(subject, case.item.key)
        elif subject in first_formal and subject not in void and not _official_answer(case).right:
            zeroed.add(first_formal[subject])
    return right, zeroed


def _official_answer(case: Case) -> _Answer:
    if case.reply is None:
        return _Answer()
    label, hidden = str(case.label), case.item.hidden
    if case.item.task == "AVSQA":
        parts = _sorted_parts(case.reply.replace("*", "").replace("#", ""))
        return _Answer("; ".join(parts), parts == _sorted_parts(label))
    answer = clean(case.reply)
    # An undefined key is searched for letter by letter.
    options = tuple(hidden.get("undefined_options") or hidden.get("options") or ())
    hits = [(hit.start(), name) for name, word in _words(options) if (hit := word.search(answer))]
    if hits:
        answer = min(hits)[1]
    digits = _DIGITS.search(answer) if label.isdigit() else None
    return _Answer(digits[0] if digits else answer, label in (answer, digits and digits[0]))


@lru_cache(maxsize=256)
def _words(options: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    return [(option, re.compile(rf"\b{re.escape(clean(option))}\b")) for option in options]


def _sorted_parts(text: str) -> list[str]:
    return sorted(part.strip() for part in text.lower().split(";"))


def _strict(cases: Sequence[Case], statistics: Statistics) -> tuple[Marks, set[str]]:
    right: Marks = {}
    unconfirmed = set()
    statistics.counts["unanswered"] = 0
    for case in counted(cases, strict=True):
        if case.item.hidden.get("void"):
            continue
        answer, mark = _strict_answer(case)
        statistics.counts["unanswered"] += answer is None
        if not _is_check(case):
            right[case.item.key] = mark
        elif not mark:
            unconfirmed.add(_subject(case))
    return right, {case.item.key for case in cases if unconfirmed and _subject(case) in unconfirmed}


def _strict_answer(case: Case) -> _Answer:
    reply, label = case.reply, normalise(str(case.label))
    if reply is None:
        return _Answer()
    if case.item.task == "AVSQA":
        if reply.count("#") >= 2:
            reply = reply[reply.index("#") : reply.rindex("#")]
        if label not in _CLOSED_SETS[0]:
            parts = _part_set(reply)
            right = parts == _part_set(str(case.label))
            return _Answer("; ".join(sorted(parts)), right) if parts else _Answer()
    return _matches(reply, label, tuple(case.item.hidden.get("options") or ()))


def _matches(reply: str, label: str, options: tuple[str, ...]) -> _Answer:
    if label not in _normalised(options):
        if label.isdecimal() and len(label) < 10:
            count = parse_count(reply)
            return _Answer() if count is None else _Answer(str(count), count == int(label))
        # The label may be absent from its own options: one list spells "purple" as "puprle".
        rivals = options or next((words for words in _CLOSED_SETS if label in words), ())
        if not rivals:
            answer = stated_answer(reply)
            return _Answer(answer, answer == label) if answer else _Answer()
        options = rivals if label in rivals else (*rivals, label)
    chosen = parse_choices(reply, options, lettered=False)
    if not chosen:
        return _Answer()
    return _Answer(options[chosen[0]], _normalised(options)[chosen[0]] == label)


@lru_cache(maxsize=256)
def _normalised(options: tuple[str, ...]) -> list[str]:
    return [normalise(option) for option in options]


def _part_set(text: str) -> set[str]:
    return {normalise(part) for part in text.split(";")} - {""}
