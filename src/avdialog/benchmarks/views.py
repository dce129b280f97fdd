"""Views of items and replies, which a task makes for pages and for the table of items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from avdialog.data.items import Item
from avdialog.media.noise import Noise
from avdialog.scoring.boxes import Box
from avdialog.scoring.cues import Timeline


@dataclass(frozen=True)
class MediaHighlight:
    """One media file of an item as (part of) its answer, or a box on it in fractions."""

    column: str
    position: int
    box: Box | None = None
    text: str = ""
    #: How the box's numbers were read, if not as fractions.
    note: str = ""


@dataclass(frozen=True)
class ReferenceView:
    """An item's answer, for a page."""

    #: "" if the item has no one right answer.
    answer: str
    tag: str = ""
    marks: Sequence[MediaHighlight] = ()
    #: For a table: the answer alone, where `answer` is a description. "" if the item has none.
    plain: str | None = None
    #: What else a reader needs, and is no answer, such as a script: each line's heading and text.
    context: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class TimelineSpan:
    """A stretch of a timeline, in seconds."""

    start: float
    end: float
    label: str
    mark: Literal["good", "partly", "bad", "plain"]
    remark: str = ""


@dataclass(frozen=True)
class TimelineView:
    """A streamed item with what the model did, for a page."""

    item: Item
    headline: str
    lanes: Mapping[str, Sequence[TimelineSpan]]
    #: The moments at which the user interrupts.
    cues: Sequence[float]
    #: The model's speech in the run, on the input's clock.
    audio: str | None
    #: When it spoke, for a model whose speech is text alone.
    spoken: Sequence[tuple[float, float]]
    #: How the item's media was played, and the noise that went under it.
    played: Timeline = field(default_factory=Timeline)
    noise: Noise | None = None
    #: What each span's `mark`, a "cue", and each term of the headline and remarks means.
    legend: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PredictionView:
    """What scoring made of one reply, for a page."""

    #: The answer that was read from it, if the task reads one.
    answer: str | None = None
    #: None leaves it to the item's own score or ratings.
    outcome: Literal["right", "partly", "wrong", "unanswered", "untested"] | None = None
    marks: Sequence[MediaHighlight] = ()
    remark: str = ""
    #: The true answer, where the item's `ReferenceView` says more than that.
    truth: str | None = None
    #: What led up to the reply: each line's heading and text.
    context: Sequence[tuple[str, str]] = ()
    #: The stretches of the item's video that the model was given, if not all of it.
    spans: Sequence[tuple[float, float]] = ()
    timeline: TimelineView | None = None
    #: The item's score, where the task's formula is undefined for this item alone.
    score: float | None = None
    #: Items that its score rests on, or that rest on it: each one's heading and key.
    linked: Sequence[tuple[str, str]] = ()
    #: Whether it is a check that "failed", or a right answer that such a check has "zeroed".
    check: Literal["failed", "zeroed"] | None = None


def transcript_spans(item: Item, played: Timeline) -> list[TimelineSpan]:
    """Return the lines of a stream's transcript, on the clock by which it was played."""
    return [
        TimelineSpan(
            played.played(line["start"]), played.played(line["end"]), line["text"], "plain"
        )
        for line in item.inputs.get("transcript") or ()
        if line["text"]
    ]
