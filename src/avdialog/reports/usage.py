"""What a run has used, over all its launches and judges."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from avdialog.runs.folder import Run

_COUNTS = ("replies", "cached", "input_tokens", "output_tokens")


def usage_by_party(run: Run) -> dict[str, dict[str, Any]]:
    """By party, for those that counted tokens or used the cache."""
    totals: dict[str, Counter[str]] = {"model": Counter()}
    for party, used in run.usage_totals():
        totals.setdefault(party, Counter()).update(used.usage)
    return {
        name: {
            **{count: total[count] for count in _COUNTS},
            "cost": total["cost"] if total["priced"] else None,
            "unpriced": total["replies"] - total["cached"] - total["priced"],
        }
        for name, total in totals.items()
        if total["input_tokens"] or total["cached"]
    }


def tokens_text(used: Mapping[str, Any]) -> str:
    return f"{used['input_tokens']:,} input and {used['output_tokens']:,} output tokens"


def usage_lines(used: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, each in used.items():
        line = f"Used by {name}: {tokens_text(each)}"
        if each["cost"] is not None:
            line += f", costing {each['cost']:,.4f}"
            line += f" without {each['unpriced']:,} unpriced replies" * bool(each["unpriced"])
        if each["cached"]:
            line += f"; {each['cached']:,} of {each['replies']:,} replies came from the cache"
        yield f"{line}."
