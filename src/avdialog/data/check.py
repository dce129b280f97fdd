"""The media check, which decodes a whole dataset to find what would fail during a run."""

from collections.abc import Iterator
from dataclasses import dataclass

from avdialog.base.errors import MediaError
from avdialog.base.progress import progress
from avdialog.base.threads import in_parallel
from avdialog.data.dataset import Dataset, Schema
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.images import load_image
from avdialog.media.video import load_soundtrack, sample_frames

_FRAMES = 16


@dataclass(frozen=True)
class Finding:
    """A problem that `avdialog data check` found in one item."""

    item: Item
    problem: str
    fix: str = ""
    #: False for a warning, which does not make a run fail.
    serious: bool = True


@dataclass(frozen=True)
class MediaFacts:
    """The properties of a media file that decoded without error."""

    #: An image's width and height.
    size: tuple[int, int] = (0, 0)
    has_sound: bool = False
    #: In seconds. For a video, the length of its picture.
    duration: float = 0.0


def check_media(dataset: Dataset, schema: Schema) -> tuple[dict[str, MediaFacts], list[Finding]]:
    """Decode all media. Return each good file's properties, and each use of a bad file."""
    findings: list[Finding] = []
    users: dict[tuple[str, str], tuple[MediaFile, list[Item]]] = {}
    for item in dataset.items:
        for kind, file in _item_files(dataset, schema, item, findings):
            users.setdefault((kind, file.name), (file, []))[1].append(item)
    facts = {}
    outcomes = in_parallel(lambda key: _decode(key[0], users[key][0]), users)
    with progress("Decoding", len(users)) as advance:
        for (file, items), outcome in zip(users.values(), outcomes, strict=True):
            if isinstance(outcome, MediaFacts):
                facts[file.name] = outcome
            else:
                findings += [Finding(item, outcome) for item in items]
            advance(isinstance(outcome, MediaFacts))
    return facts, findings


def _item_files(
    dataset: Dataset, schema: Schema, item: Item, findings: list[Finding]
) -> Iterator[tuple[str, MediaFile]]:
    try:
        files = dataset.files(item)
    except MediaError as error:
        findings.append(Finding(item, str(error)))
        return
    yield from ((column.kind, file) for column in schema.media for file in files[column.name])


def _decode(kind: str, file: MediaFile) -> MediaFacts | str:
    try:
        if kind == "image":
            return MediaFacts(size=load_image(file).size)
        if kind == "audio":
            return MediaFacts(has_sound=True, duration=load_sound(file).duration)
        file = file.resolved()
        clip = sample_frames(file, _FRAMES, max_side=64)
        return MediaFacts(has_sound=load_soundtrack(file) is not None, duration=clip.duration)
    except MediaError as error:
        return str(error)
