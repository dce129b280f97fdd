"""Partner-Bench's scores by item, dimension, group and overall, and their report views."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from avdialog.benchmarks.partner.judges import CONTENT, LINGUISTIC, PROSODIC, PROSODY
from avdialog.benchmarks.partner.protocol import OVERFLOW, visible_history
from avdialog.benchmarks.partner.scoring.contrasts import without_contrasts
from avdialog.benchmarks.partner.scoring.feelings import meets_feeling, read_tone
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.views import PredictionView
from avdialog.data.items import Item
from avdialog.judging.rubric import REPLY_STEP
from avdialog.scoring.answers import Checks, read_checks
from avdialog.scoring.figures import PERCENT
from avdialog.scoring.ratings import LEVELS, POINTS, RANGE
from avdialog.scoring.statistics import Estimate, Statistics, sparse_means

IQ, EQ_L, EQ_P = "iq", "linguistic_eq", "prosodic_eq"
GROUPS = {IQ: IQ_TAGS, EQ_L: LINGUISTIC, EQ_P: PROSODIC}
DIMENSIONS = (*IQ_TAGS, *LINGUISTIC, *PROSODIC)
ACCURACY, OVERALL, TEXT_OVERALL, EQUAL = "accuracy", "overall", "text_overall", "equal_weights"
#: The two halves of `accuracy`, which only an item with a check of feeling has.
FACT, FEELING = "fact_accuracy", "feeling_accuracy"
CHECKED = (ACCURACY, FACT, FEELING)
#: The groups' weights in each total. The first is the paper's.
WEIGHTS = {
    OVERALL: {IQ: 2, EQ_L: 1, EQ_P: 1},
    TEXT_OVERALL: {IQ: 2, EQ_L: 1},
    EQUAL: {IQ: 1, EQ_L: 1, EQ_P: 1},
}
_MEASURES = (*DIMENSIONS, *CHECKED)

_TWO_MEASURES = "Right or wrong is by the item's check. Its score is from the judges."


@dataclass(frozen=True)
class ItemScores:
    """One reply's points by dimension."""

    item: Item
    #: Points for each dimension that was scored, and the results of the item's checks.
    values: Mapping[str, float]

    def score(self, name: str) -> float | None:
        """Return one of its values, or a weighted total, without IQ if it has no tags."""
        if name not in WEIGHTS:
            return self.values.get(name)
        means = {
            group: np.mean(scored)
            for group in WEIGHTS[name]
            if (scored := [self.values[d] for d in GROUPS[group] if d in self.values])
        }
        if WEIGHTS[name].keys() - {IQ} - means.keys():
            return None
        weights = [WEIGHTS[name][group] for group in means]
        return float(np.average(list(means.values()), weights=weights))


def item_scores(items: Sequence[Item], outputs: TrialOutputs) -> Iterator[ItemScores]:
    """Yield each item's scores. A missing reply gets the lowest, and an overflow is skipped."""
    roles = [role for role in (CONTENT, PROSODY) if not outputs.why_unrated(role, items, PROSODY)]
    for item in items:
        reply = outputs.replies.get(item.key)
        if item.key in outputs.left_out or (reply and reply.output.get(OVERFLOW)):
            continue
        lost = reply is None or item.key in outputs.forfeited
        values: dict[str, float] = {}
        for role in roles:
            verdict = outputs.verdicts[role].get(item.key)
            own = PROSODIC if role == PROSODY else (*item.hidden["iq_tags"], *LINGUISTIC)
            scores = dict.fromkeys(own, LEVELS[0]) if lost else {}
            if verdict and not lost:
                scores = verdict.output["cases"][REPLY_STEP]["scores"]
            values |= {name: POINTS * score for name, score in scores.items()}
        if item.hidden["checks"]:
            text = reply.output["text"] if reply and not lost else ""
            values |= _check_scores(text, item)
        yield ItemScores(item, values)


def _check_scores(text: str, item: Item) -> dict[str, float]:
    fact = 100.0 * passes_checks(text, item)
    if not (feeling := item.hidden["checks"].get("feeling")):
        return {ACCURACY: fact}
    met = 100.0 * meets_feeling(text, feeling)
    return {ACCURACY: min(fact, met), FACT: fact, FEELING: met}


def passes_checks(text: str, item: Item) -> bool:
    """Return whether a reply passes the item's accept and reject checks."""
    # The history cannot be used: a leaderboard and a metric have only the hidden fields.
    checks, reference = item.hidden["checks"], item.hidden.get("reference") or ""
    if "feeling" in checks:
        text = without_contrasts(text, [*checks["accept"], *checks["reject"]])
    return read_checks(text, Checks.of(checks["accept"], checks["reject"], reference)).right


def task_statistics(items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
    """Score one task, noting why it has no total if a group of dimensions is missing."""
    statistics = statistics_of(list(item_scores(items, outputs)))
    reasons = {role: outputs.why_unrated(role, items, PROSODY) for role in (CONTENT, PROSODY)}
    lacking = [f"{role} is n/a ({why})" for role, why in reasons.items() if why]
    if not any(item.hidden["iq_tags"] for item in items):
        lacking.append("IQ is n/a (no item has iq_tags)")
    if lacking:
        statistics.no_total = f"it needs all three groups, and {'; '.join(lacking)}"
    statistics.counts = Counter(missing=outputs.count_missing(items))
    return statistics


def why_undefined(name: str, items: Sequence[Item], outputs: TrialOutputs) -> str | None:
    """Return why a dimension, a group or a total cannot be scored on these items, if it cannot."""
    if name in CHECKED:
        has_checks = any(item.hidden["checks"] for item in items)
        if not has_checks or name == ACCURACY:
            return None if has_checks else "the items have no checks"
        has_feeling = any((item.hidden["checks"] or {}).get("feeling") for item in items)
        return None if has_feeling else "the items have no checks of feeling"
    needed = [d for group in WEIGHTS.get(name, [name]) for d in GROUPS.get(group, [group])]
    for role in dict.fromkeys(PROSODY if each in PROSODIC else CONTENT for each in needed):
        if why := outputs.why_unrated(role, items, PROSODY):
            return why
    tags = [tag for tag in needed if tag in IQ_TAGS]
    if tags and not any(tag in item.hidden["iq_tags"] for item in items for tag in tags):
        return f"no item tests {' or '.join(tags)}"
    return None


def statistics_of(results: Sequence[ItemScores]) -> Statistics:
    """Collect item scores into statistics for each dimension, group and total."""
    bounds_of = dict.fromkeys(CHECKED, PERCENT)
    statistics = Statistics(_reduce, bounds=RANGE, bounds_of=bounds_of, totals=_totals)
    for each in (each for each in results if each.values):
        row = {name: each.values.get(name, 0.0) for name in _MEASURES}
        counts = {f"{name} n": float(name in each.values) for name in _MEASURES}
        statistics.add(each.item.group, row | counts, each.item.key)
    return statistics


def _reduce(sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    means = sparse_means(_MEASURES, sums)
    return means | _totals(means)


def _totals(scores: Mapping[str, Estimate]) -> dict[str, Estimate]:
    totals: dict[str, Estimate] = {}
    for group, dimensions in GROUPS.items():
        if scored := [scores[name] for name in dimensions if name in scores]:
            totals[group] = np.mean(scored, axis=0)
    for name, weights in WEIGHTS.items():
        if weights.keys() <= totals.keys():
            groups = [totals[group] for group in weights]
            total = np.average(groups, axis=0, weights=list(weights.values()))
            totals["score" if name == OVERALL else name] = total
    return totals


def prediction_views(
    items: Sequence[Item], outputs: TrialOutputs, variant: str = ""
) -> dict[str, PredictionView]:
    """Return the report's view of each reply: the history it was given, and its check's result."""
    scores = {each.item.key: each for each in item_scores(items, outputs)}
    views = {}
    for item in items:
        hidden, (turns, spans) = item.hidden, visible_history(item, variant)
        truth = [f"The real turn: {hidden['reference']}"] if hidden["reference"] else []
        truth += [f"In the picture: {each['fact']}" for each in hidden["evidence"]]
        context = [(turn["speaker"], turn["text"]) for turn in turns]
        own = scores.get(item.key) or ItemScores(item, {})
        # The task's formula needs IQ, which an item without tags lacks.
        untagged = None if hidden["iq_tags"] else own.score(OVERALL)
        view = PredictionView(truth="\n".join(truth), context=context, spans=spans, score=untagged)
        if (right := own.values.get(ACCURACY)) is not None:
            reply = outputs.replies.get(item.key)
            answer = _check_summary(item, own.values, reply.output["text"] if reply else "")
            view = replace(view, answer=answer, outcome="right" if right else "wrong")
            if outputs.verdicts:
                view = replace(view, remark=_TWO_MEASURES)
        views[item.key] = view
    return views


def _check_summary(item: Item, values: Mapping[str, float], text: str) -> str:
    checks = item.hidden["checks"]
    value = " or ".join(checks["accept"])
    named = values.get(FACT, values[ACCURACY])
    fact = f"names {value}" if named else f"does not name {value}, or names a rival too"
    if FEELING not in values:
        return fact
    meets = "meets" if values[FEELING] else "does not meet"
    return f"{fact}; reads as {read_tone(text)}, and {meets} {checks['feeling']}"
