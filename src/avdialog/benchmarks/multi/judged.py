"""The judges' scores, broken down: by language, criterion, topic and turn."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from avdialog.benchmarks.multi.cases import ACOUSTIC, TEXT, TURN
from avdialog.benchmarks.multi.rated import MEAN, Rated
from avdialog.benchmarks.multi.tasks import DIALOGUE
from avdialog.scoring.figures import Detail, Figure, Sample, fall, mean, paired, unpaired
from avdialog.scoring.ratings import POINTS, RANGE

#: Good dialogues stop early, so turns are compared within those that reach this one.
COHORT = 5
_EARLY_TURNS = 3
#: A smaller drop in points is not reported as a finding, even if it is significant.
_MIN_DROP = 5


def columns(dialogues: Sequence[Rated]) -> list[str]:
    """Return which of `text`, `acoustic` and `mean` these dialogues have points for."""
    return [name for name in (TEXT, ACOUSTIC, MEAN) if dialogues and name in dialogues[0].points]


def samples(dialogues: Sequence[Rated], column: str) -> list[Sample]:
    return [Sample(each.item.group, each.points[column]) for each in dialogues]


def by_language(dialogues: Sequence[Rated]) -> Detail:
    """Return the table of judges' points by language."""
    rows = {"all": _rating_row(dialogues)} if columns(dialogues) else {}
    languages = _group_by(dialogues, "lang")
    rows |= {
        lang: _rating_row(some) for lang, some in languages.items() if rows and len(languages) > 1
    }
    return Detail("Dialogue by language", rows)


def by_criterion(dialogues: Sequence[Rated]) -> Detail:
    """Return the table of judges' points by rubric criterion."""
    found = defaultdict(list)
    for dialogue in dialogues:
        for role in (role for role in (TEXT, ACOUSTIC) if role in dialogue.verdicts):
            cases = list(dialogue.verdicts[role].values())
            for name in cases[0]:
                value = POINTS * fmean(case[name] for case in cases)
                found[f"{role}: {name}"].append(Sample(dialogue.item.group, value))
    rows = {name: {"points": mean(each, RANGE)} for name, each in sorted(found.items())}
    return Detail("Dialogue by criterion", rows)


def by_topic(dialogues: Sequence[Rated]) -> Detail:
    """Return the table of judges' points by topic, with emotional minus daily."""
    topics = _group_by(dialogues, "topic") if columns(dialogues) else {}
    rows = {topic: _rating_row(some) for topic, some in topics.items()}
    if {"daily", "emotional"} <= topics.keys():
        rows["emotional minus daily"] = {
            name: unpaired(
                samples(topics["emotional"], name), samples(topics["daily"], name), RANGE
            )
            for name in columns(dialogues)
        }
    return Detail("Dialogue by topic", rows, spread=True)


def by_turn(dialogues: Sequence[Rated], role: str) -> Detail:
    """Return the table of one judge's points by turn, with late turns minus early ones."""
    every = [(each.item.group, each.by_turn(role)) for each in dialogues]
    cohort = [(group, turns) for group, turns in every if len(turns) >= COHORT]
    title, reaching = f"Score by turn ({TEXT if role == TURN else role})", f"reaching turn {COHORT}"

    def part(among: list[tuple[str, list[float]]], at: slice) -> list[Sample]:
        return [Sample(group, fmean(turns[at])) for group, turns in among if turns[at]]

    rows: dict[str, dict[str, Figure]] = {}
    for n in range(max((len(turns) for _, turns in every), default=0)):
        at = slice(n, n + 1)
        rows[f"turn {n + 1}"] = {"all": mean(part(every, at), RANGE)}
        # Past that turn, the cohort is all who are left.
        if cohort and n < COHORT:
            rows[f"turn {n + 1}"][reaching] = mean(part(cohort, at), RANGE)
    curve = list(rows)
    if not cohort:
        return Detail(title, rows, plotted=curve)
    late, early = (part(cohort, at) for at in (slice(_EARLY_TURNS, None), slice(_EARLY_TURNS)))
    change = paired(late, early, RANGE)
    rows[f"later turns minus the first {_EARLY_TURNS}"] = {reaching: change}
    finding = f"It worsens late: turns after the third score {-(change.value or 0):.1f} lower."
    return Detail(title, rows, plotted=curve, **fall(change, finding, _MIN_DROP))


def _group_by(dialogues: Sequence[Rated], field: str) -> dict[str, list[Rated]]:
    values = sorted({each.item.hidden[field] for each in dialogues})
    return {v: [each for each in dialogues if each.item.hidden[field] == v] for v in values}


def _rating_row(dialogues: Sequence[Rated]) -> dict[str, Figure]:
    return {name: mean(samples(dialogues, name), RANGE, DIALOGUE) for name in columns(dialogues)}
