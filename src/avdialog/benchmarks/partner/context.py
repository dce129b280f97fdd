"""How much of an item's history a model is given, and which items can be given less."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE
from avdialog.data.items import Item

LENGTHS = (1, 2, 4, 8, 16)
#: A default ladder reaches as far as this many items do, or half of them if that is fewer.
_ENOUGH = 20
#: Of the pause before a turn, so that its first sound is whole.
_LEAD_SECONDS = 0.2
_ARM = "context="

Turn = Mapping[str, Any]


@dataclass(frozen=True)
class Ladder:
    lengths: Sequence[int]
    items: Sequence[Item]
    #: How many items are left out, by the reason.
    excluded: Mapping[str, int]


def ladder(task: str, items: Sequence[Item], setting: bool | Sequence[int]) -> Ladder:
    """Every length is put to the same items, so that only the length differs."""
    early = task == EARLY_EVIDENCE
    lengths = [n for n in (LENGTHS if isinstance(setting, bool) else setting) if n > early]
    placed = [item for item in items if _is_placed(item)]
    sizes = [len(item.inputs["history"]) for item in placed]
    if isinstance(setting, bool):
        enough = max(1, min(_ENOUGH, len(placed) / 2))
        lengths = [n for n in lengths if sum(size >= n for size in sizes) >= enough]
    longest = max(lengths, default=0)
    chosen = [item for item, size in zip(placed, sizes, strict=True) if size >= longest]
    excluded = Counter(
        {
            f"evidence outside the {'first' if early else 'last'} turn": len(items) - len(placed),
            f"fewer than {longest} turns": len(placed) - len(chosen),
        }
    )
    return Ladder(lengths, chosen if len(lengths) > 1 else [], +excluded)


def variant_for(item: Item, length: int) -> str:
    """The whole history is the item itself, which is not paid for twice."""
    return "" if length == len(item.inputs["history"]) else f"{_ARM}{length}"


def is_arm(variant: str) -> bool:
    return variant.startswith(_ARM)


def shown(item: Item, variant: str) -> tuple[list[Turn], list[tuple[float, float]]]:
    """The turns that a variant keeps, and the spans of the video that hold them."""
    history, cut = list(item.inputs["history"]), item.inputs["cut_s"]
    if not is_arm(variant):
        return history, [(0, cut)]
    kept = history[:1] if item.task == EARLY_EVIDENCE else []
    first = len(history) - int(variant.removeprefix(_ARM)) + len(kept)
    opening = [(0.0, opens_at(history, 1))] if kept else []
    return kept + history[first:], [*opening, (opens_at(history, first), cut)]


def opens_at(history: Sequence[Turn], number: int) -> float:
    """Where a clip that starts with this turn starts."""
    start = float(history[number]["start"])
    before = history[number - 1]["end"] if number else 0.0
    return min(start, max(start - _LEAD_SECONDS, float(before)))


def _is_placed(item: Item) -> bool:
    """Whether its evidence, if it states any, is in the turn that every length keeps."""
    history = item.inputs["history"]
    times = [each["time_s"] for each in item.hidden.get("evidence") or ()]
    if item.task == EARLY_EVIDENCE:
        return len(history) > 1 and all(t < opens_at(history, 1) for t in times)
    return all(t >= history[-1]["start"] for t in times)
