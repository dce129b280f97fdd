"""A run's tokens and cost, over all its launches and judges."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from avdialog.runs.folder import Run


@dataclass(frozen=True)
class PartyUsage:
    """The replies, tokens and cost of one party: the model, a judge or the simulated user."""

    replies: int
    cached: int
    input_tokens: int
    output_tokens: int
    #: None if no reply had a price.
    cost: float | None
    unpriced: int


def usage_by_party(run: Run) -> dict[str, PartyUsage]:
    """Return the usage of each party that counted tokens or used the cache."""
    totals: dict[str, Counter[str]] = {"model": Counter()}
    for party, used in run.usage_totals():
        totals.setdefault(party, Counter()).update(used.usage)
    return {
        name: PartyUsage(
            replies=total["replies"],
            cached=total["cached"],
            input_tokens=total["input_tokens"],
            output_tokens=total["output_tokens"],
            cost=total["cost"] if total["priced"] else None,
            unpriced=total["replies"] - total["cached"] - total["priced"],
        )
        for name, total in totals.items()
        if total["input_tokens"] or total["cached"]
    }


def tokens_text(used: Mapping[str, Any]) -> str:
    return f"{used['input_tokens']:,} input and {used['output_tokens']:,} output tokens"


def usage_lines(used: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """Yield a sentence for each party of a report's `usage`."""
    for name, each in used.items():
        line = f"Used by {name}: {tokens_text(each)}"
        if each["cost"] is not None:
            line += f", costing {each['cost']:,.4f}"
            if each["unpriced"]:
                line += f" without {each['unpriced']:,} unpriced replies"
        if each["cached"]:
            line += f"; {each['cached']:,} of {each['replies']:,} replies came from the cache"
        yield f"{line}."
