"""The check of a judge: how many planted pairs it puts in the right order."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from avdialog.annotation.planted.pairs import KINDS, SETS, PlantedPair, score_in
from avdialog.annotation.verdict_store import Verdicts, VerdictStore, account_lines
from avdialog.base.concurrency import run_sync
from avdialog.base.mappings import grouped
from avdialog.reports.report import PrintableDict, align_table
from avdialog.runs.scheduler import MAX_CONSECUTIVE_FAILURES
from avdialog.scoring.figures import Observation, bootstrap_mean

#: A tie counts as half, so a judge that ignores the replies gets this, however often it ties.
CHANCE = 50
_CREDIT = {"right": 100, "tied": CHANCE, "wrong": 0}
_UNRATED = "no_verdict"
_LENGTHS = _LONGER, _SHORTER, _EQUAL = (
    "the better reply is longer",
    "the better reply is shorter",
    "the two are equally long",
)

#: By request, the valid verdicts.
Outputs = Mapping[str, Mapping[str, Any]]


class JudgeCheck(PrintableDict):
    """The object that `--json` prints. `str()` gives the tables."""

    def _blocks(self) -> list[list[str]]:
        kinds = {KINDS[kind]: row for kind, row in self["by_kind"].items()}
        sections = {
            "Criterion": self["by_criterion"],
            "Kind of pair": kinds,
            "Length": self["by_length"],
            "Overall": {"all pairs": self["overall"]},
        }
        header = ["Share", "95% interval", "Right", "Tied", "Wrong", "No verdict"]
        cells = [
            line
            for title, rows in sections.items()
            for line in ([""] * 7, [title, *header], *map(_cells, rows.items()))
        ]
        heading = [
            f"Judge: {self['judge']['model']}",
            f"Planted pairs ordered rightly. A tie counts as half, so chance is {CHANCE}.",
        ]
        notes = [f"- {note}" for note in (*self["notes"], *account_lines(self["judge"]))]
        return [heading + align_table(cells), notes, [self["conclusion"]]]


def check_judge(store: VerdictStore) -> JudgeCheck:
    """Have a judge rate each planted reply alone, as in a run, and compare the ratings of pairs."""
    pairs, unchecked, verdicts = run_sync(_rate(store))
    account, result = verdicts.account, order_pairs(pairs, verdicts.outputs)
    notes = []
    if unchecked:
        notes.append(f"Not checked, since this judge cannot hear: {', '.join(unchecked)}.")
    # A cost limit or Ctrl+C says nothing of the judge, whereas a run of failures does.
    if account["pending"] and (result["passed"] or account["failed"] < MAX_CONSECUTIVE_FAILURES):
        result["passed"] = None
    if result["passed"]:
        notes += _weaknesses(result)
    remarks = Counter(note for each in verdicts.outputs.values() for note in each.get("notes", ()))
    notes += [f"The judge: {note} ({count} requests)." for note, count in remarks.items()]
    return JudgeCheck(
        **result,
        conclusion=_conclusion(result),
        complete=not account["failed"] + account["pending"],
        not_checked=unchecked,
        judge=account,
        notes=notes,
    )


def order_pairs(pairs: Sequence[PlantedPair], outputs: Outputs) -> dict[str, Any]:
    """Return the shares of pairs in the right order, and whether the judge `passed`.

    It must beat chance where the better reply is the longer, the shorter and as long as the other,
    which no judge that goes by length can, whichever length it likes.
    """

    def rows(name: Callable[[PlantedPair], str], some: Iterable[PlantedPair]) -> dict[str, Any]:
        split = grouped((name(pair), pair) for pair in some)
        return {each: _row(own, outputs) for each, own in split.items()}

    overall = _row(pairs, outputs)
    by_length = rows(_length, (pair for pair in pairs if pair.longer_by is not None))
    by_kind = rows(lambda pair: pair.kind, pairs)
    return {
        "passed": all(row["above_chance"] for row in (overall, *by_length.values())),
        "overall": overall,
        "by_criterion": rows(lambda pair: pair.criterion, pairs),
        "by_kind": {kind: by_kind[kind] for kind in KINDS if kind in by_kind},
        "by_length": {name: by_length[name] for name in _LENGTHS if name in by_length},
    }


async def _rate(store: VerdictStore) -> tuple[list[PlantedPair], list[str], Verdicts]:
    try:
        await store.client.open()
        hears = await store.client.hears()
        used = [each for each in SETS if hears or not each.judge.listens]
        requests = [request for each in used for request in each.requests(store.client)]
        verdicts = await store.get(requests, "Rating planted replies")
    finally:
        await store.client.close()
    unchecked = [f"{s.name}: {name}" for s in SETS if s not in used for name in s.criteria]
    return [pair for each in used for pair in each.pairs()], unchecked, verdicts


def _length(pair: PlantedPair) -> str:
    return _EQUAL if not pair.longer_by else _LONGER if pair.longer_by > 0 else _SHORTER


def _outcome(pair: PlantedPair, outputs: Outputs) -> str:
    if pair.better not in outputs or pair.worse not in outputs:
        return _UNRATED
    better, worse = (score_in(outputs[key], pair.score) for key in (pair.better, pair.worse))
    return "right" if better > worse else "tied" if better == worse else "wrong"


def _row(pairs: Sequence[PlantedPair], outputs: Outputs) -> dict[str, Any]:
    outcomes = [(pair.situation, _outcome(pair, outputs)) for pair in pairs]
    counts = Counter(outcome for _, outcome in outcomes)
    # The pairs of one situation share their good reply, so they are resampled together.
    share = bootstrap_mean(Observation(group, _CREDIT[o]) for group, o in outcomes if o in _CREDIT)
    # A judge must gain nothing by giving no verdict on the replies that it would get wrong.
    least = share
    if counts[_UNRATED]:
        least = bootstrap_mean(Observation(group, _CREDIT.get(o, 0)) for group, o in outcomes)
    return {
        "share": share.value,
        "low": share.low,
        "high": share.high,
        "above_chance": share.is_surely_above(CHANCE) and least.is_surely_above(CHANCE),
        "situations": share.groups,
        **{name: counts[name] for name in (*_CREDIT, _UNRATED)},
    }


def _weaknesses(result: Mapping[str, Any]) -> list[str]:
    rows = {**result["by_criterion"], **{KINDS[k]: row for k, row in result["by_kind"].items()}}
    weak = [name for name, row in rows.items() if not row["above_chance"]]
    return [f"Warning: it is not shown to beat chance on {'; '.join(weak)}."] if weak else []


def _conclusion(result: Mapping[str, Any]) -> str:
    if result["passed"] is None:
        return "No conclusion yet: repeat the command to go on."
    if result["passed"]:
        return "This judge is better than chance, whatever the lengths of the replies."
    fix = "Fix: name a stronger judge, and do not rely on this one's scores."
    if result["overall"]["share"] is None:
        return "This judge cannot be told from chance, since no pair has two valid verdicts."
    rows = {"": result["overall"], **result["by_length"]}
    weak = {name: row for name, row in rows.items() if not row["above_chance"]}
    where = "" if "" in weak else f" where {' or where '.join(weak)}"
    if all(row[_UNRATED] and (row["low"] is None or row["low"] > CHANCE) for row in weak.values()):
        where += ", since too many pairs lack a valid verdict"
        fix = "Fix: repeat the command, which asks for those again, or name another judge."
    return f"This judge cannot be told from chance{where}. {fix}"


def _cells(named: tuple[str, Mapping[str, Any]]) -> list[str]:
    name, row = named
    counts = [str(row[each]) for each in (*_CREDIT, _UNRATED)]
    if row["share"] is None:
        return [f"  {name}", "-", "-", *counts]
    return [f"  {name}", f"{row['share']:.1f}", f"{row['low']:5.1f} to {row['high']:5.1f}", *counts]
