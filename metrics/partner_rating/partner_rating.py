from dataclasses import asdict
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.partner.scoring.diagnostics import score_figures
from avdialog.benchmarks.partner.scoring.scores import (
    DIMENSIONS,
    GROUPS,
    OVERALL,
    WEIGHTS,
    ItemScores,
)
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.benchmarks.predictions import is_null
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.items import Item
from avdialog.metrics import base
from avdialog.scoring.figures import IntervalEstimate
from avdialog.scoring.ratings import POINTS, level


class PartnerRating(base.JsonMetric):
    """From ratings of 1 to 5 to Partner-Bench's dimensions, IQ, both EQs and overall score."""

    INPUTS = """
    Args:
        predictions: for each reply, a dict of ratings by dimension; None is a missing one.
        references: optionally the dataset's `reference` column, for groups and IQ tags.
    """
    NEEDS_REFERENCES = False
    KEYWORDS = ()

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        untold = {"iq_tags": list(IQ_TAGS)}
        given = [untold if reference is None else reference for reference in references]
        items = base.read_items(make_benchmark("partner"), given, {})
        pairs = zip(items, predictions, strict=True)
        scores = base.map_inputs("prediction", lambda pair: _item_scores(*pair), pairs)
        figures = score_figures(scores)
        overall = figures.get(OVERALL, IntervalEstimate())
        lacking = [group for group in GROUPS if group not in figures]
        return {
            "score": overall.value,
            "low": overall.low,
            "high": overall.high,
            **{
                name: asdict(figures[name]) if name in figures else None
                for name in (*DIMENSIONS, *GROUPS, *WEIGHTS)
            },
            "left_out": sum(not each.values for each in scores),
            "reason": f"there is no rating of {' or '.join(lacking)}" if lacking else None,
        }


def _item_scores(item: Item, ratings: Any) -> ItemScores:
    if not (is_null(ratings) or isinstance(ratings, dict)):
        raise InputError("it is not a dict of ratings.", 'write, say, {"persona": 4}.')
    values = {}
    for name, rating in ({} if is_null(ratings) else ratings).items():
        if name not in DIMENSIONS:
            raise unknown_name_error("dimension", name, DIMENSIONS)
        # As in a run, an IQ dimension counts only where the item is tagged with it.
        if not is_null(rating) and (name not in IQ_TAGS or name in item.hidden["iq_tags"]):
            values[name] = float(POINTS * level(name, rating))
    return ItemScores(item, values)
