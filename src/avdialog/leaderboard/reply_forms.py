"""The forms in which a visitor answers an item, each of which writes what a model would reply."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.avi.tasks import TASKS, candidates_column
from avdialog.data.items import Item
from avdialog.scoring.boxes import Box

#: A box in fractions, after the number of the image that it was drawn on.
DrawnBox = tuple[int, Box]


@dataclass(frozen=True)
class ChoiceForm:
    """One or several of an item's options."""

    #: By its label, what a reply calls each option.
    options: Mapping[str, str]
    many: bool = False
    separator: str = ", "
    template: str = "{}"

    def write(self, chosen: Sequence[str]) -> str:
        if not chosen:
            raise InputError("Choose an answer first.")
        return self.template.format(self.separator.join(self.options[each] for each in chosen))


@dataclass(frozen=True)
class RankingForm:
    """Any of an item's numbered sounds or images, best first."""

    candidates: int

    def write(self, chosen: Sequence[int]) -> str:
        return str(list(chosen))


@dataclass(frozen=True)
class CountForm:
    """A count for each kind of thing."""

    kinds: Sequence[str]

    def write(self, counts: Sequence[float | None]) -> str:
        given = {kind: count for kind, count in zip(self.kinds, counts, strict=True) if count}
        for kind, count in given.items():
            if not 0 < count < 1000 or count % 1:
                raise InputError(f'The count of "{kind}" must be a whole number from 0 to 999.')
        return f"answer={ {kind: int(count) for kind, count in given.items()} }"


@dataclass(frozen=True)
class BoxForm:
    """Boxes on one image, each around one of these kinds of thing."""

    kinds: Sequence[str]

    def write(self, boxes: Sequence[DrawnBox], kinds: Sequence[str | None]) -> str:
        seen: Counter[str] = Counter()
        named = {}
        for number, ((_, box), kind) in enumerate(zip(boxes, kinds, strict=False), 1):
            if not kind:
                raise InputError(f"Choose what box {number} shows.")
            seen[kind] += 1
            named[f"{kind}_{seen[kind]}"] = _rounded(box)
        return f"answer={named}"


@dataclass(frozen=True)
class TrackForm:
    """A box, or none, on each frame of a clip."""

    frames: int

    def write(self, boxes: Sequence[DrawnBox]) -> str:
        drawn = {frame: _rounded(box) for frame, box in boxes}
        return f"answer={ {f'frame_{frame}': drawn.get(frame) for frame in range(self.frames)} }"


@dataclass(frozen=True)
class SpeechForm:
    """What is said during a stream, and when."""

    seconds: float

    def write(self, rows: Sequence[tuple[float | None, float | None, str]]) -> list[dict[str, Any]]:
        utterances = []
        for number, (start, end, text) in enumerate(rows, 1):
            if start is None or end is None:
                raise InputError(f"Line {number} of your speech needs a start and an end time.")
            if not 0 <= start <= math.ceil(self.seconds):
                raise InputError(
                    f"Line {number} of your speech must start within the clip, "
                    f"from 0 to {self.seconds:g} seconds."
                )
            if not start < end <= start + 600:
                raise InputError(
                    f"Line {number} of your speech must end after it starts, and within 10 minutes."
                )
            utterances.append({"start": start, "end": end, "text": text})
        return utterances


ReplyForm = ChoiceForm | RankingForm | CountForm | BoxForm | TrackForm | SpeechForm


def reply_form(benchmark: str, item: Item) -> ReplyForm | None:
    """Return the form for an item, made from its inputs alone, or None if the reply is typed."""
    inputs = item.inputs
    options = list(dict.fromkeys(inputs.get("options") or ()))
    if "duration" in inputs:
        return SpeechForm(inputs["duration"])
    if benchmark == "multi":
        lettered = zip(ascii_uppercase, inputs["options"], strict=False)
        return ChoiceForm({f"{n}. {text}": n for n, text in lettered}, inputs["multiple"])
    if benchmark != "avi":
        return None
    match TASKS[item.task].scheme:
        case "choice" if options and inputs["prompt"] == "prompt_avsqa":
            return ChoiceForm({each: each for each in options}, True, ";", "#{}#")
        case "choice" if options:
            return ChoiceForm({each: each for each in options})
        case "retrieval":
            return RankingForm(len(inputs[candidates_column(item.task)]))
        case "counting" if options:
            return CountForm(options)
        case "localization" if options:
            return BoxForm(options)
        case "grounding":
            return TrackForm(len(inputs["images"]))
    return None


def _rounded(box: Box) -> list[float]:
    return [round(edge, 3) for edge in box]
