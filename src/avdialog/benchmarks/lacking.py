"""What a run's evidence lacks, counted and worded alike in every benchmark."""

from collections.abc import Sequence

from avdialog.benchmarks.interface import Evidence
from avdialog.data.items import Item


def absent(items: Sequence[Item], evidence: Evidence) -> int:
    """How many of the items the predictions leave out. A run of our own leaves none out."""
    return sum(item.key not in evidence.replies for item in items) if evidence.imported else 0


def why_unrated(role: str, items: Sequence[Item], evidence: Evidence, listener: str) -> str | None:
    """Why the items have no ratings in `role`, if they have none. `listener` rates speech."""
    replies = [evidence.replies[item.key].output for item in items if item.key in evidence.replies]
    if role == listener and replies and not any(reply.get("spoken") for reply in replies):
        return "the model gave no speech"
    return evidence.unjudged(role)
