"""The media check, which decodes a whole dataset to find what would fail during a run."""

from collections.abc import Iterator

from avdialog.base.concurrency import parallel_map
from avdialog.base.errors import MediaError
from avdialog.base.progress import progress
from avdialog.data.dataset import DataProblem, Dataset, DatasetSchema, MediaInfo
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.images import load_image
from avdialog.media.video import load_soundtrack, sample_frames

_FRAMES = 16


def check_media(
    dataset: Dataset, schema: DatasetSchema
) -> tuple[dict[str, MediaInfo], list[DataProblem]]:
    """Decode all media. Return each good file's properties, and each use of a bad file."""
    findings: list[DataProblem] = []
    users: dict[tuple[str, str], tuple[MediaFile, list[Item]]] = {}
    for item in dataset.items:
        for kind, file in _item_files(dataset, schema, item, findings):
            users.setdefault((kind, file.name), (file, []))[1].append(item)
    facts = {}
    outcomes = parallel_map(lambda key: _decode(key[0], users[key][0]), users)
    with progress("Decoding", len(users)) as advance:
        for (file, items), outcome in zip(users.values(), outcomes, strict=True):
            if isinstance(outcome, MediaInfo):
                facts[file.name] = outcome
            else:
                findings += [DataProblem(item, outcome) for item in items]
            advance(isinstance(outcome, MediaInfo))
    return facts, findings


def _item_files(
    dataset: Dataset, schema: DatasetSchema, item: Item, findings: list[DataProblem]
) -> Iterator[tuple[str, MediaFile]]:
    try:
        files = dataset.files(item)
    except MediaError as error:
        findings.append(DataProblem(item, str(error)))
        return
    yield from ((column.kind, file) for column in schema.media for file in files[column.name])


def _decode(kind: str, file: MediaFile) -> MediaInfo | str:
    try:
        if kind == "image":
            return MediaInfo(size=load_image(file).size)
        if kind == "audio":
            return MediaInfo(has_sound=True, duration=load_sound(file).duration)
        file = file.resolved()
        clip = sample_frames(file, _FRAMES, max_side=64)
        return MediaInfo(has_sound=load_soundtrack(file) is not None, duration=clip.duration)
    except MediaError as error:
        return str(error)
