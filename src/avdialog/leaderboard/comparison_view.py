"""The paired comparison of two entries of a board, with what it cannot show."""

from collections.abc import Iterator, Mapping
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.base import Benchmark
from avdialog.leaderboard.board import Board
from avdialog.leaderboard.ranking import BoardEntry, deciding_roles, unlike_roles
from avdialog.leaderboard.table_view import GroupView, decimals
from avdialog.leaderboard.tables import column_names, condition_differences
from avdialog.leaderboard.view_types import ComparedScore, ComparisonView
from avdialog.reports.conditions import assessor_roles
from avdialog.reports.legend import describe
from avdialog.reports.run_diff import ASKING
from avdialog.scoring.statistics import FEWEST_GROUPS

_OTHER_CONDITIONS = (
    "These entries were run under different conditions, and that alone can move a score. A "
    "difference below does not show that one model is better than the other."
)
_OTHER_DATA = (
    "These entries were run on different items, so nothing can be paired. Their scores stand side "
    "by side, and do not show that one model is better than the other."
)
_OTHER_JUDGES = (
    "These entries were judged differently, and that alone can move a score. In the scores that "
    "rest on those verdicts, a difference does not show that one model is better."
)
#: What a run records of its model, beside the settings that a submitter chose.
_NOT_SETTINGS = ("model", "spec", "loaded", "server", "made_elsewhere", "answered_by", "set")


def compare_entries(
    board: Board, first: BoardEntry, second: BoardEntry, views: tuple[GroupView, GroupView]
) -> ComparisonView:
    """Compare two entries of a benchmark, whose tables are `views`."""
    benchmark, same_table = views[0].benchmark, views[0] is views[1]
    titles = board.reference_of(first).title, board.reference_of(second).title
    in_use = {role for entry in (first, second) for role, label in entry.assessors.items() if label}
    idle = set(assessor_roles(benchmark)) - in_use
    unlike = [
        f"{each.label}. First: {each.first}. Second: {each.second}."
        for each in condition_differences(benchmark, (first.signature, second.signature), titles)
        if each.name not in idle
    ]
    shares_scores = first.data == second.data and first.scores.keys() & second.scores.keys()
    report = board.compare(first.id, second.id) if shares_scores else None
    paired = dict(_paired(report)) if report else {}
    scores, any_misjudged = [], False
    for name in column_names(benchmark, [first, second]):
        misjudged = _judged_differently(first, second, name)
        any_misjudged |= misjudged
        doubt = "by other judging" if misjudged else ""
        doubt = doubt if same_table else "under other conditions"
        scores.append(_compared(benchmark, name, (first, second), views, paired.get(name), doubt))
    caution = _OTHER_JUDGES if any_misjudged else ""
    if not same_table:
        caution = _OTHER_CONDITIONS if first.data == second.data else _OTHER_DATA
    one, other = (view.label(entry) for view, entry in zip(views, (first, second), strict=True))
    return ComparisonView(one, other, unlike, caution, scores, list(_notes(first, second, report)))


def check_pair(first: BoardEntry, second: BoardEntry) -> None:
    """Raise `InputError` unless these are two entries of one benchmark."""
    if first.id == second.id:
        raise InputError("that is the same entry twice.", "choose two entries.")
    if first.benchmark != second.benchmark:
        raise InputError("these entries are of two benchmarks.", "choose two of the same one.")


def _paired(report: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for task, row in report["tasks"].items():
        yield task, row
        yield from ((f"{task}.{part}", each) for part, each in row["parts"].items())
    yield from report["summary"].items()


def _judged_differently(first: BoardEntry, second: BoardEntry, name: str) -> bool:
    if not (first.score(name) and second.score(name)):
        return False
    roles = deciding_roles([first, second], name)
    return all(
        unlike_roles(other, name, {role: one.assessors.get(role) for role in roles})
        for one, other in ((first, second), (second, first))
    )


def _compared(
    benchmark: type[Benchmark],
    name: str,
    entries: tuple[BoardEntry, BoardEntry],
    views: tuple[GroupView, GroupView],
    paired: Mapping[str, Any] | None,
    doubt: str,
) -> ComparedScore:
    info, scores = describe(benchmark, name), [entry.score(name) for entry in entries]
    one, other = (score.value if score else None for score in scores)
    gap = low = high = better = None
    if one is None or other is None:
        side = int(one is not None)
        why = views[side].why_missing(entries[side], name)
        verdict = f"The {('first', 'second')[side]} has no such score: {why}."
    elif entries[0].data != entries[1].data:
        verdict = "Not compared: the items differ."
    elif not paired or paired["low"] is None:
        gap, verdict = other - one, "Not tested: this difference has no interval."
    else:
        one, other, gap = paired["first"], paired["second"], paired["difference"]
        low, high = paired["low"], paired["high"]
        if paired["better"] and doubt:
            verdict = f"The {paired['better']} scores better, but {doubt}."
        elif better := paired["better"]:
            verdict = f"The {better} is better."
        elif min(entry.groups.get(name, 0) for entry in entries) < FEWEST_GROUPS:
            verdict = "Cannot tell: the data has too few independent items."
        else:
            verdict = "Cannot tell: no difference is shown."
    digits = decimals(info, is_figure=any(name in entry.figures for entry in entries))
    return ComparedScore(
        name, info.heading, info.unit, digits, one, other, gap, low, high, better, verdict
    )


def _notes(
    first: BoardEntry, second: BoardEntry, report: Mapping[str, Any] | None
) -> Iterator[str]:
    if report:
        together = ", so that all hold together at 95%" if report["level"] > 95 else ""
        yield (
            "A difference is the second minus the first, on the same items. Each interval is at "
            f"{report['level']:.4g}%{together}. One that includes 0 shows neither a difference nor "
            "that the two are equal."
        )
        signed = {name for entry in (first, second) for name, _ in entry.signature.parts}
        names = (each["name"] for each in report["settings"] if each["kind"] == ASKING)
        own = [name for name in names if name.partition(".")[0] not in (*signed, *_NOT_SETTINGS)]
        if own:
            listed = ", ".join(name.replace("_", " ")[:40] for name in own[:12])
            yield f"The models' own settings differ in: {listed}."
    for side, entry, other in (("first", first, second), ("second", second, first)):
        if entry.submitter_judged:
            yield f"Some scores of the {side} rest on its submitter's own verdicts."
        if entry.contradicted:
            yield f"The judge's verdicts on the {side} contradict the items' own checks."
        if entry.missing_replies:
            count = f"{entry.missing_replies:,} of {entry.replies:,}"
            yield f"The {side} has {count} replies missing or refused."
        yield from (f"{side.capitalize()}: {n}" for n in entry.notes if n not in other.notes)
    yield from (f"Both: {note}" for note in first.notes if note in second.notes)
