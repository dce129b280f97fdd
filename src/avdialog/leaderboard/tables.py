"""Sorting a benchmark's entries into tables, and choosing the main one and its ranking column."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.leaderboard.main_conditions import Recipe, score_names
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.reports.conditions import ConditionDifference, assessor_roles, differences
from avdialog.reports.signature import Signature

#: How a stream reaches a model and when it may speak. A baseline's own rule needs none of them.
_DRIVING = ("trigger", "chunk", "speech")


@dataclass
class EntryGroup:
    """The entries that were run on the same data under the same conditions, whoever judged them."""

    #: The key of the data.
    data: str
    signature: Signature
    entries: list[BoardEntry] = field(default_factory=list)

    @property
    def id(self) -> str:
        return digest([self.data, self.signature.key])[:10]

    @property
    def contenders(self) -> list[BoardEntry]:
        """Its complete entries, without the baselines if there are others."""
        complete = [entry for entry in self.entries if entry.complete]
        return [entry for entry in complete if not entry.baseline] or complete


def group_entries(
    benchmark: type[Benchmark], entries: Iterable[BoardEntry], stated: Recipe | None
) -> list[EntryGroup]:
    """Put each entry in one group. The first is the main table's, if there is any."""
    roles = assessor_roles(benchmark)
    groups: dict[tuple[str, Signature], EntryGroup] = {}
    by_rule = []
    for entry in entries:
        signature = _without(entry.signature, roles)
        trigger = signature.get("trigger")
        if entry.baseline and trigger and not trigger.startswith("polled"):
            by_rule.append((entry, _without(signature, _DRIVING)))
        else:
            key = entry.data, signature
            groups.setdefault(key, EntryGroup(*key)).entries.append(entry)

    def is_stated(group: EntryGroup) -> bool:
        if not stated or group.data != stated.reference.key or stated.unmet(group.signature):
            return False
        is_driven = group.signature.get("trigger") is not None
        return not is_driven or any(map(stated.has_fixed_settings, group.entries))

    def merit(group: EntryGroup) -> tuple[object, ...]:
        models = sum(entry.complete and not entry.baseline for entry in group.entries)
        name, sign = default_column(benchmark, group), 1
        if name and not benchmark.get_metric(name).higher_is_better:
            sign = -1
        values = (sign * s.value for e in group.contenders if (s := e.scores.get(name)))
        best = max(values, default=float("-inf"))
        changes = len(group.entries[0].settings) + bool(group.signature.get("dropped"))
        return is_stated(group), models, len(group.contenders), -changes, best, group.id

    hosts = sorted(groups.values(), key=merit, reverse=True)
    for entry, signature in by_rule:
        fitting = (
            g for g in hosts if (g.data, _without(g.signature, _DRIVING)) == (entry.data, signature)
        )
        if not (host := next(fitting, None)):
            hosts.append(host := EntryGroup(entry.data, signature))
        host.entries.append(entry)
    hosts.sort(key=merit, reverse=True)
    if stated and not (hosts and is_stated(hosts[0])):
        hosts.insert(0, EntryGroup(stated.reference.key, stated.signature))
    return hosts


def condition_differences(
    benchmark: type[Benchmark], signatures: tuple[Signature, Signature], data: tuple[str, str]
) -> list[ConditionDifference]:
    """Return what differs between two signatures, given the titles of their `data`."""
    found = {each.name: each for each in differences(*signatures, benchmark)}
    # On a board the selection only follows from other conditions, and the data's digest from it.
    if found.pop("tasks", None) and found.keys() - {"data"}:
        found.pop("data", None)
    if data[0] != data[1]:
        found["data"] = ConditionDifference("data", "Data", *data)
    return sorted(found.values(), key=lambda each: each.name != "data")


def column_names(benchmark: type[Benchmark], entries: Sequence[BoardEntry]) -> list[str]:
    """List the scores that some entry has: the headline, other aggregates, then tasks and parts."""
    present = dict.fromkeys(name for entry in entries for name in (*entry.scores, *entry.figures))
    declared = dict.fromkeys([*score_names(benchmark), *present])
    place = {task: number for number, task in enumerate(benchmark.task_names)}
    names = sorted(declared, key=lambda name: place.get(name.partition(".")[0], -1))
    return [
        name for name in dict.fromkeys([*benchmark.display.headline[:1], *names]) if name in present
    ]


def default_column(benchmark: type[Benchmark], group: EntryGroup) -> str:
    """Return the first score that most of a group's models have, or else the commonest; or ""."""
    entries = group.contenders or group.entries
    counts = Counter(name for entry in entries for name in entry.scores)
    names = [name for name in column_names(benchmark, entries) if counts[name]]
    headlines = [name for name in benchmark.display.headline if name in names]
    shared = (name for name in headlines if 2 * counts[name] > len(entries))
    return next(shared, None) or max(headlines or names, key=counts.__getitem__, default="")


def entry_labels(entries: Sequence[BoardEntry]) -> dict[str, str]:
    """Return by id each entry's name, with its user and its id where they are needed."""
    labels = {entry.id: entry.name for entry in entries}
    additions: list[Callable[[BoardEntry], str]] = [
        lambda entry: f" (by {entry.user})" if entry.user else "",
        lambda entry: f" (entry {entry.id[:6]})",
        lambda entry: f" (entry {entry.id})",
    ]
    for addition in additions:
        counts = Counter(map(as_seen, labels.values()))
        for entry in (entry for entry in entries if counts[as_seen(labels[entry.id])] > 1):
            labels[entry.id] += addition(entry)
    return labels


def as_seen(text: str) -> str:
    """Return text without the differences of case, spacing and encoding that a reader misses."""
    visible = filter(str.isprintable, unicodedata.normalize("NFKC", text))
    return " ".join("".join(visible).casefold().split())


def _without(signature: Signature, names: Collection[str]) -> Signature:
    return Signature(signature.benchmark, tuple(p for p in signature.parts if p[0] not in names))
