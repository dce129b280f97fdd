"""How far a judge agrees with people or another judge, and how far each follows length."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

from avdialog.base.progress import printable
from avdialog.judging.ratings import Place
from avdialog.results.rateable import Rateable
from avdialog.results.tables import table
from avdialog.scoring.agreement import Measure, Pair, following, length_of
from avdialog.scoring.agreement import agreement as agreement_figures

#: By criterion.
Scores = Mapping[str, int]
#: Two sides' scores of one case, after its group.
_Both = tuple[str, Scores, Scores]
_AGREEMENT = {"spearman": "Spearman", "kappa": "Kappa", "mean_difference": "Judge minus other"}
_LENGTH = {"judge": "Judge", "other": "Other", "difference": "Difference"}
_LEFT_OUT = {
    "no_verdict": "with no verdict to match",
    "empty": "of empty replies",
    "superseded": "repeated or corrected",
    "blank": "with no score",
}


def compare_role(
    cases: Mapping[Place, Rateable],
    criteria: Sequence[str],
    judge: Mapping[Place, Scores],
    others: Mapping[Place, Mapping[str, Scores]],
) -> dict[str, Any]:
    """`others` is by case and then by rater. Each rating and the judge's score are one pair."""
    by_rater: dict[str, list[_Both]] = defaultdict(list)
    between: list[_Both] = []
    for place, raters in others.items():
        group = cases[place].item.group
        between += [(group, one, other) for one, other in combinations(raters.values(), 2)]
        for rater, scores in raters.items():
            by_rater[rater].append((group, judge.get(place, {}), scores))
    several = sorted(by_rater) if len(by_rater) > 1 else []
    return {
        "raters": len(by_rater),
        **_rows([both for some in by_rater.values() for both in some], criteria),
        "by_rater": {rater: _row(_means(by_rater[rater])) for rater in several},
        "between_raters": _rows(between, criteria, unordered=True) if between else None,
        "length": _by_length(cases, judge, others),
    }


def _rows(both: list[_Both], criteria: Sequence[str], unordered: bool = False) -> dict[str, Any]:
    def pairs(name: str) -> list[Pair]:
        return [Pair(group, a[name], b[name]) for group, a, b in both if name in a and name in b]

    return {
        "criteria": {name: _row(pairs(name), unordered) for name in criteria},
        "mean": _row(_means(both), unordered),
    }


def _means(both: list[_Both]) -> list[Pair]:
    """Over the criteria that both sides scored."""
    return [
        Pair(group, *(sum(side[name] for name in shared) / len(shared) for side in (one, other)))
        for group, one, other in both
        if (shared := one.keys() & other.keys())
    ]


def _row(pairs: Sequence[Pair], unordered: bool = False) -> dict[str, Any]:
    return _record(pairs, agreement_figures(pairs, unordered=unordered))


def _record(pairs: Sequence[Pair], measures: Mapping[str, Measure]) -> dict[str, Any]:
    sizes = {"n": len(pairs), "groups": len({pair.group for pair in pairs})}
    return sizes | {name: asdict(measure) for name, measure in measures.items()}


def _by_length(
    cases: Mapping[Place, Rateable],
    judge: Mapping[Place, Scores],
    others: Mapping[Place, Mapping[str, Scores]],
) -> dict[str, Any]:
    """Each language and unit apart: pooled, a gap between languages would pass for length."""
    sides: dict[str, dict[str, list[Pair]]] = defaultdict(lambda: {"judge": [], "other": []})
    for place, raters in others.items():
        rated = cases[place]
        size, unit = length_of(rated.case.words)
        lang = rated.item.hidden.get("lang") or rated.item.inputs.get("lang") or "und"
        both = [(rated.item.group, judge.get(place, {}), scores) for scores in raters.values()]
        # Speech that has no transcript has no length in words.
        for group, first, second in _means(both) if size else ():
            found = sides[f"{lang}, {unit}"]
            found["judge"].append(Pair(group, size / rated.turns, first))
            found["other"].append(Pair(group, size / rated.turns, second))
    return {name: _record(sides[name]["judge"], following(sides[name])) for name in sorted(sides)}


class Agreement(dict[str, Any]):
    """The object that `--json` prints. `str()` gives the tables."""

    def __str__(self) -> str:
        blocks = [block for role in self["roles"].items() for block in _blocks(*role)]
        counts = self["counts"]
        left = [f"{counts[name]} {text}" for name, text in _LEFT_OUT.items() if counts[name]]
        total = f"{counts['matched']} ratings were compared."
        notes = [f"{total} Left out: {', '.join(left)}." if left else total, *self["notes"]]
        if blocks:
            notes.append("Kappa has quadratic weights. Brackets hold 95% intervals.")
        blocks.append([f"- {note}" for note in notes])
        return printable("\n\n".join("\n".join(block) for block in blocks))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _blocks(name: str, role: Mapping[str, Any]) -> Iterator[list[str]]:
    def rows(part: Mapping[str, Any]) -> dict[str, Any]:
        return {**part["criteria"], "mean of criteria": part["mean"]}

    raters = f" ({role['raters']} raters)" if role["raters"] > 1 else ""
    yield _block(f"{name}: {role['judge']} against {role['against']}{raters}", rows(role))
    if role["by_rater"]:
        yield _block(f"{name}: against each rater, on the mean of criteria", role["by_rater"])
    if role["between_raters"]:
        yield _block(f"{name}: rater against rater, the ceiling", rows(role["between_raters"]))
    if role["length"]:
        title = f"{name}: Spearman of the mean of criteria with the length of a reply"
        yield _block(title, role["length"], _LENGTH)


def _block(
    title: str, rows: Mapping[str, Mapping[str, Any]], titles: Mapping[str, str] = _AGREEMENT
) -> list[str]:
    columns = [name for name in titles if name in next(iter(rows.values()))]
    marks: dict[str, int] = {}

    def cell(measure: Mapping[str, Any]) -> str:
        value = "-" if measure["value"] is None else f"{measure['value']:z.2f}"
        if measure["reason"] is None:
            return f"{value} ({measure['low']:z5.2f} to {measure['high']:z5.2f})"
        lacking = "value" if measure["value"] is None else "interval"
        note = f"No {lacking}: {measure['reason']}."
        return f"{value} [{marks.setdefault(note, len(marks) + 1)}]"

    cells = [
        [name, str(row["n"]), str(row["groups"]), *(cell(row[column]) for column in columns)]
        for name, row in rows.items()
    ]
    lines = table([["", "n", "Groups", *(titles[column] for column in columns)], *cells])
    lines += [f"[{number}] {note}" for note, number in marks.items()]
    return [title, *(f"  {line}" for line in lines)]
