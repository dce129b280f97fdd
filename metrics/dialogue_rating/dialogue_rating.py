from collections import Counter
from dataclasses import asdict
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.multi.judges import ACOUSTIC, TEXT, WHOLE
from avdialog.benchmarks.multi.scoring import diagnostics
from avdialog.benchmarks.multi.scoring.scores import MEAN, RatedDialogue, StepScores
from avdialog.benchmarks.predictions import is_null
from avdialog.metrics import base, multi
from avdialog.protocols.dialogue.turns import turn_step
from avdialog.reports.report import details_as_json
from avdialog.scoring.figures import IntervalEstimate
from avdialog.scoring.ratings import level

_SHAPE = 'write {"text": RATINGS, "acoustic": [RATINGS for each turn]}.'


class DialogueRating(base.JsonMetric):
    """From judges' ratings of 1 to 5 to MULTI-Bench's acoustic and text scores, and their mean."""

    INPUTS = """
    Args:
        predictions: for each dialogue, {"text": RATINGS, "acoustic": [RATINGS for each turn]}.
            RATINGS is a dict by criterion, a list or one rating; None is a missing one.
        references: optionally the dataset's `reference` column, for groups, languages and topics.
    """
    NEEDS_REFERENCES = False
    KEYWORDS = ()

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        items = multi.dialogue_items(references)
        counts = Counter(missing=0)
        verdicts = base.map_inputs("prediction", lambda one: _verdicts(one, counts), predictions)
        roles = {role for each in verdicts for role in each}
        # As in a run, a dialogue that lacks a judge's verdict enters no score.
        rated = [
            RatedDialogue(item, each)
            for item, each in zip(items, verdicts, strict=True)
            if roles and each.keys() == roles
        ]
        tables = {"dialogue": diagnostics.by_language(rated), "topics": diagnostics.by_topic(rated)}
        figures = tables["dialogue"].rows.get("all", {})
        lacking = " or ".join(role for role in (TEXT, ACOUSTIC) if role not in roles)
        reason = f"there is no {lacking} rating" if lacking else "no dialogue has both ratings"
        return {
            **multi.headline(figures.get(MEAN, IntervalEstimate(n=len(rated)))),
            **{n: asdict(figures[n]) if n in figures else None for n in (ACOUSTIC, TEXT, MEAN)},
            **counts,
            "left_out": len(items) - len(rated),
            "reason": None if MEAN in figures else reason,
            "details": details_as_json(
                {n: table for n, table in tables.items() if len(table.rows) > 1}
            ),
        }


def _verdicts(given: Any, counts: Counter[str]) -> dict[str, StepScores]:
    """By role, for the roles that have a rating."""
    if is_null(given):
        counts["missing"] += 1
        return {}
    if not isinstance(given, dict):
        raise InputError("it is not a dict of ratings.", _SHAPE)
    verdicts: dict[str, StepScores] = {}
    for role, ratings in given.items():
        if role not in (TEXT, ACOUSTIC):
            raise unknown_name_error("judge", role, (TEXT, ACOUSTIC))
        cases = {WHOLE: ratings}
        if role == ACOUSTIC and not is_null(ratings):
            if not isinstance(ratings, list):
                raise InputError('"acoustic" is not a list of turns.', _SHAPE)
            cases = {turn_step(number): turn for number, turn in enumerate(ratings, 1)}
        read = {step: _scores(case, f"{role}, {step}", counts) for step, case in cases.items()}
        if kept := {step: scores for step, scores in read.items() if scores}:
            verdicts[role] = kept
    return verdicts


def _scores(case: Any, where: str, counts: Counter[str]) -> dict[str, float]:
    if not isinstance(case, dict):
        ratings = case if isinstance(case, list) else [case]
        case = {f"rating {number}": rating for number, rating in enumerate(ratings, 1)}
    scores = {name: rating for name, rating in case.items() if not is_null(rating)}
    counts["missing"] += len(case) - len(scores) if case else 1
    place = where.removesuffix(f", {WHOLE}")
    return {name: level(f"{place}: {name}", rating) for name, rating in scores.items()}
