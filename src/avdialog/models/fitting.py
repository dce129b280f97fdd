"""Fitting a request to what a model takes, before any adapter sees it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from avdialog.base.errors import MediaError
from avdialog.media.audio import is_copy, load_sound
from avdialog.media.files import MediaFile
from avdialog.media.memo import Memo
from avdialog.media.video import has_sound
from avdialog.models.decoded import soundtrack_of
from avdialog.models.turn import Attachment, Kind, Message

NO_SOUNDTRACK = "the video has no sound track, so its picture went alone"
SAME_SOUND = "a separate recording was the video's own soundtrack, so it went once"
#: What `--drop` removes. Without "video" a model sees nothing, stills included.
DROPS: dict[str, frozenset[Kind]] = {
    "audio": frozenset({"audio"}),
    "video": frozenset({"image", "video"}),
}

_HAS_SOUND = Memo()


def without(takes: frozenset[Kind], drop: str | None) -> frozenset[Kind]:
    """Return the media kinds in `takes` that `--drop` leaves."""
    return takes - DROPS[drop] if drop else takes


def opens_files(messages: Sequence[Message]) -> bool:
    """Return whether filtering these messages opens files, and so should run in a thread."""
    return any(isinstance(p, Attachment) and p.kind == "video" for m in messages for p in m.parts)


def dropped_kinds(present: Iterable[Kind], takes: frozenset[Kind]) -> list[str]:
    """Return the media kinds that items hold but the model does not take."""
    kinds = set(present)
    return sorted((kinds | {"audio"} if "video" in kinds else kinds) - takes)


def fit(
    messages: Sequence[Message], takes: frozenset[Kind]
) -> tuple[tuple[Message, ...], list[str]]:
    """Remove the media that the model cannot take. Return the messages, and report notes."""
    notes: list[str] = []
    filtered = [replace(m, parts=tuple(_filter_parts(m.parts, takes, notes))) for m in messages]
    return tuple(filtered), notes


def _filter_parts(
    parts: Sequence[str | Attachment], takes: frozenset[Kind], notes: list[str]
) -> Iterator[str | Attachment]:
    attachments = [part for part in parts if isinstance(part, Attachment)]
    recordings = [part for part in attachments if part.kind == "audio"]
    videos = [part for part in attachments if part.kind == "video" and part.sound]
    with_sound = [video for video in videos if "audio" in takes and _has_sound(video.file)]
    for part in parts:
        if isinstance(part, str):
            yield part
        elif part.kind == "video":
            if part in videos and part not in with_sound and "audio" in takes and not recordings:
                _note_silence(part, notes)
            if "video" in takes:
                yield replace(part, sound=part in with_sound)
            elif part in with_sound:
                yield Attachment("audio", part.file)
        elif part.kind in takes:
            if part.kind == "audio" and any(_is_soundtrack(part, video) for video in with_sound):
                notes.append(SAME_SOUND)
            else:
                yield part


def _has_sound(file: MediaFile) -> bool:
    return _HAS_SOUND.get("sound", file, lambda: has_sound(file))


def _note_silence(video: Attachment, notes: list[str]) -> None:
    if video.needs_sound:
        raise MediaError(
            f"{video.file.name}: has no sound track, and the question is about its sound. "
            "Replace it by a copy with sound."
        )
    notes.append(NO_SOUNDTRACK)


def _is_soundtrack(recording: Attachment, video: Attachment) -> bool:
    if recording.file.identity() == video.file.identity():
        return True
    soundtrack = soundtrack_of(video.file)
    return soundtrack is not None and is_copy(load_sound(recording.file), soundtrack)
