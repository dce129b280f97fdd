"""How much of an item's history a model is given, and which items can be given less."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE
from avdialog.data.items import Item

LENGTHS = (1, 2, 4, 8, 16)
#: By default a length is tested if this many items reach it, or half of them if that is fewer.
_MIN_ITEMS = 20
#: How much of the pause before a turn is kept, so that its first sound is not clipped.
_LEAD_SECONDS = 0.2
_VARIANT_PREFIX = "context="

HistoryTurn = Mapping[str, Any]


@dataclass(frozen=True)
class Ladder:
    """The history lengths that the context experiment tests, and the items it tests them on."""

    lengths: Sequence[int]
    items: Sequence[Item]
    #: How many items are left out, by the reason.
    excluded: Mapping[str, int]


def ladder(task: str, items: Sequence[Item], setting: bool | Sequence[int]) -> Ladder:
    """Choose the lengths and the items. Each length gets the same items, so only length differs."""
    early = task == EARLY_EVIDENCE
    lengths = [n for n in (LENGTHS if isinstance(setting, bool) else setting) if n > early]
    eligible = [item for item in items if _keeps_evidence(item)]
    sizes = [len(item.inputs["history"]) for item in eligible]
    if isinstance(setting, bool):
        enough = max(1, min(_MIN_ITEMS, len(eligible) / 2))
        lengths = [n for n in lengths if sum(size >= n for size in sizes) >= enough]
    longest = max(lengths, default=0)
    chosen = [item for item, size in zip(eligible, sizes, strict=True) if size >= longest]
    excluded = Counter(
        {
            f"evidence outside the {'first' if early else 'last'} turn": len(items) - len(eligible),
            f"fewer than {longest} turns": len(eligible) - len(chosen),
        }
    )
    return Ladder(lengths, chosen if len(lengths) > 1 else [], +excluded)


def variant_for(item: Item, length: int) -> str:
    """Return the variant for a history length; "" for the whole history, to avoid asking twice."""
    return "" if length == len(item.inputs["history"]) else f"{_VARIANT_PREFIX}{length}"


def is_arm(variant: str) -> bool:
    """Return whether a variant belongs to the context experiment."""
    return variant.startswith(_VARIANT_PREFIX)


def shown(item: Item, variant: str) -> tuple[list[HistoryTurn], list[tuple[float, float]]]:
    """Return the turns that a variant keeps, and the spans of the video that hold them."""
    history, cut = list(item.inputs["history"]), item.inputs["cut_s"]
    if not is_arm(variant):
        return history, [(0, cut)]
    kept = history[:1] if item.task == EARLY_EVIDENCE else []
    first = len(history) - int(variant.removeprefix(_VARIANT_PREFIX)) + len(kept)
    opening = [(0.0, opens_at(history, 1))] if kept else []
    return kept + history[first:], [*opening, (opens_at(history, first), cut)]


def opens_at(history: Sequence[HistoryTurn], number: int) -> float:
    """Return the time at which a clip should start for turn `number` to be its first."""
    start = float(history[number]["start"])
    before = history[number - 1]["end"] if number else 0.0
    return min(start, max(start - _LEAD_SECONDS, float(before)))


def _keeps_evidence(item: Item) -> bool:
    """Return whether the item's evidence, if any, is in the turn that every length keeps."""
    history = item.inputs["history"]
    times = [each["time_s"] for each in item.hidden.get("evidence") or ()]
    if item.task == EARLY_EVIDENCE:
        return len(history) > 1 and all(t < opens_at(history, 1) for t in times)
    return all(t >= history[-1]["start"] for t in times)
