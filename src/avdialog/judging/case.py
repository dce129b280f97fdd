"""The material that is rated. A judge and a person on the review page are shown the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.models.base import Attachment
from avdialog.runs.folder import RunAudio
from avdialog.runs.journal import JournalRecord


@dataclass(frozen=True)
class Response:
    """A reply to assess, with its item and access to their media."""

    item: Item
    reply: JournalRecord
    audio: RunAudio
    #: Opens the dataset, if it is not open yet.
    files: Callable[[Item], ItemFiles]


class CaseSection(NamedTuple):
    """One titled piece of the material to rate."""

    #: Our own words. Whatever a model or dataset wrote belongs in `content`.
    title: str
    content: str | Attachment


@dataclass(frozen=True)
class RatingCase:
    """One thing to rate, such as a turn or a whole conversation. It never names the model."""

    #: Unique among the reply's cases for one rubric, such as "turn-3".
    step: str
    sections: Sequence[CaseSection]
    #: The words that are being rated, for their length.
    words: str
    #: There is nothing to rate, so every criterion scores 1 and nobody is asked.
    empty: bool = False
    #: The rubric's criteria that apply. None is all of them.
    criteria: Sequence[str] | None = None
