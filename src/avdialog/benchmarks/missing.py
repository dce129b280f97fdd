"""What a run's evidence lacks, counted and worded alike in every benchmark."""

from collections.abc import Sequence

from avdialog.benchmarks.base import TrialOutputs
from avdialog.data.items import Item


def count_missing(items: Sequence[Item], outputs: TrialOutputs) -> int:
    """How many of the items the predictions leave out. A run of our own leaves none out."""
    return sum(item.key not in outputs.replies for item in items) if outputs.imported else 0


def why_unrated(
    role: str, items: Sequence[Item], outputs: TrialOutputs, listener: str
) -> str | None:
    """Why the items have no ratings in `role`, if they have none. `listener` rates speech."""
    replies = [outputs.replies[item.key].output for item in items if item.key in outputs.replies]
    if role == listener and replies and not any(reply.get("spoken") for reply in replies):
        return "the model gave no speech"
    return outputs.unjudged(role)
