"""The stored replies and verdicts that a benchmark scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import Manifest


@dataclass(frozen=True)
class TrialOutputs:
    """The replies and verdicts of one trial of a run's items, without those that failed."""

    replies: Mapping[str, JournalRecord]
    #: Verdicts by role, then by key. A role that was never asked for is absent.
    verdicts: Mapping[str, Mapping[str, JournalRecord]] = field(default_factory=dict)
    #: Why a role's assessor could not be run.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    #: Items that failed or are not done yet. They enter no score.
    left_out: Collection[str] = ()
    #: Items that earn nothing, whatever their text: refusals, and failures counted as wrong.
    forfeited: Collection[str] = ()
    #: Whether the replies were made elsewhere, and so may not line up with the items.
    imported: bool = False
    #: The last failure of each item that has no reply.
    failures: Mapping[str, JournalRecord] = field(default_factory=dict)
    #: Whether they were made elsewhere from unknown prompts. This holds on a board too.
    saved: bool = False
    #: In a run's first trial: the outputs of each of its tasks' `arms`.
    arms: Mapping[str, "TrialOutputs"] = field(default_factory=dict)

    def count_missing(self, items: Sequence[Item]) -> int:
        """Count the items that saved predictions leave out. A run of our own leaves none out."""
        return sum(item.key not in self.replies for item in items) if self.imported else 0

    def earning_reply(self, item: Item) -> JournalRecord | None:
        """Return an item's reply, or None if it is missing or forfeited."""
        return None if item.key in self.forfeited else self.replies.get(item.key)

    def why_unjudged(self, role: str) -> str | None:
        """Return why there are no verdicts in `role`, or None if there are."""
        if role in self.unavailable:
            return self.unavailable[role].rstrip(".")
        return None if role in self.verdicts else f"no {role} judge was named"

    def why_unrated(self, role: str, items: Sequence[Item], speech_role: str) -> str | None:
        """Like `why_unjudged`, where `speech_role` has nothing to rate if the model is mute."""
        if role == speech_role:
            outputs = [self.replies[item.key].output for item in items if item.key in self.replies]
            if outputs and not any(output.get("spoken") for output in outputs):
                return "the model gave no speech"
        return self.why_unjudged(role)


@dataclass(frozen=True)
class ScoringInputs:
    """Everything that a run's aggregates and breakdowns are computed from."""

    manifest: Manifest
    #: By task, for the tasks whose answers are not withheld.
    items: Mapping[str, Sequence[Item]]
    trials: Sequence[TrialOutputs]
