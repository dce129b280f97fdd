"""The text of a comparison's `decision`."""

from collections.abc import Iterator, Mapping
from typing import Any

from avdialog.base.mappings import grouped
from avdialog.reports.gates import format_near
from avdialog.reports.result import tokens_text
from avdialog.scoring.sample_size import MOST_ITEMS

_SCORES_LISTED = 5


def decision_lines(decision: Mapping[str, Any]) -> Iterator[str]:
    """Yield the verdict, the intervals that give it, and what would decide if they do not."""
    verdict, margin = decision["verdict"], decision["margin"]
    points = f"{margin:g} point{'' if margin == 1 else 's'}"
    if verdict == "ship":
        yield f"SHIP: every interval rules out that the second run is worse by {points}."
    elif verdict == "hold":
        yield f"HOLD: the second run is worse by more than {points}."
    else:
        yield f"CANNOT TELL whether the second run is worse by more than {points}."
    if verdict == "hold" or not decision["obstacles"]:
        yield from _score_lines(decision)
    yield from (f"  {obstacle}" for obstacle in decision["obstacles"])
    unchecked = grouped((why, name) for name, why in decision["unchecked"].items())
    yield from (f"  Not checked: {', '.join(names)} ({why})." for why, names in unchecked.items())
    if decision["needed"]:
        yield from _needed_lines(decision["needed"], margin)


def _score_lines(decision: Mapping[str, Any]) -> Iterator[str]:
    """Yield the intervals that give the verdict, the worst first. Of a ship, the nearest miss."""

    def room(score: Mapping[str, Any]) -> float:
        end = score["low"] if score["higher_is_better"] else -score["high"]
        return float(end / (abs(score["threshold"]) or 1))

    verdict = decision["verdict"]
    scores = {name: s for name, s in decision["scores"].items() if s["verdict"] == verdict}
    names = sorted(scores, key=lambda name: room(scores[name]))
    for name in names[: 1 if verdict == "ship" else _SCORES_LISTED]:
        score = scores[name]
        threshold = score["threshold"]
        low, high = (_signed(format_near(score[end], threshold)) for end in ("low", "high"))
        side = "above" if (verdict == "ship") == score["higher_is_better"] else "below"
        lies = "includes" if verdict == "cannot_tell" else f"lies {side}"
        line = f"{name}, {low} to {high}, {lies} {_signed(f'{threshold:g}')}"
        line += "" if score["higher_is_better"] else " (less is better)"
        yield f"  The nearest, {line}." if verdict == "ship" else f"  {line}."
    if verdict != "ship" and (rest := names[_SCORES_LISTED:]):
        yield f"  So do {', '.join(rest)}."


def _signed(number: str) -> str:
    return number if number.startswith("-") or number == "0" else f"+{number}"


def _needed_lines(needed: Mapping[str, Any], margin: float) -> Iterator[str]:
    if limit := needed["limit"]:
        yield (
            f"If the models are equal, {limit:,} items a task would ship the second about 4 times "
            "in 5. More --repeats are no substitute."
        )
        yield from (f"  {line}" for line in (*needed["advice"], *_cost_lines(needed)))
    elif margin:
        yield f"Even {MOST_ITEMS:,} items a task would not ship an equal model at this margin."
    else:
        yield "A margin of 0 ships only a model that is better in every score, never an equal one."
    if measured := needed["as_measured"]:
        yield (
            f"If instead the measured differences are the true ones, {measured['limit']:,} items "
            f"a task would {measured['verdict']} it as often."
        )


def _cost_lines(needed: Mapping[str, Any]) -> Iterator[str]:
    parties = (used for run in needed["runs"].values() for used in run["usage"].values())
    if needed["cost"] is not None:
        cost = f", costing about {needed['cost']:,.4f}"
    elif priced := sum(used["cost"] or 0 for used in parties):
        cost = f", costing about {priced:,.4f} without what has no price"
    else:
        cost = ""
    yield f"That is {needed['items']:,} more items over both runs{cost}:"
    for side, run in needed["runs"].items():
        if not run["items"]:
            yield f"  The {side} run has enough."
        for party, used in run["usage"].items():
            if used["requests"] is None:
                yield f"  The {side} run's replies were made elsewhere, so their cost is not known."
                continue
            line = f"  {side.capitalize()} run, {party}: {used['requests']:,} requests"
            if used["input_tokens"] is not None and used["output_tokens"] is not None:
                line += f", about {tokens_text(used)}"
            if used["cost"] is None:
                yield f"{line}, with no recorded price."
            else:
                yield f"{line}, costing about {used['cost']:,.4f}."
