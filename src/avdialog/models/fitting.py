"""Fitting a request to what a model takes, before any adapter sees it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from avdialog.base.errors import MediaError
from avdialog.media.audio import load_sound, same_sound
from avdialog.media.video import has_sound, load_soundtrack
from avdialog.models.turn import Attachment, Kind, Message

NO_SOUNDTRACK = "the video has no sound track, so its picture went alone"
SAME_SOUND = "a separate recording was the video's own soundtrack, so it went once"


def dropped_kinds(present: Iterable[Kind], takes: frozenset[Kind]) -> list[str]:
    """What a model that `takes` these kinds misses of items that hold the `present` ones."""
    kinds = set(present)
    return sorted((kinds | {"audio"} if "video" in kinds else kinds) - takes)


def fit(
    messages: Sequence[Message], takes: frozenset[Kind]
) -> tuple[tuple[Message, ...], list[str]]:
    """The messages without the media that the model cannot take, and notes for the report."""
    notes: list[str] = []
    fitted = [replace(m, parts=tuple(_fit_parts(m.parts, takes, notes))) for m in messages]
    return tuple(fitted), notes


def _fit_parts(
    parts: Sequence[str | Attachment], takes: frozenset[Kind], notes: list[str]
) -> Iterator[str | Attachment]:
    attachments = [part for part in parts if isinstance(part, Attachment)]
    recordings = [part for part in attachments if part.kind == "audio"]
    videos = [part for part in attachments if part.kind == "video" and part.sound]
    sounding = [video for video in videos if "audio" in takes and has_sound(video.file)]
    for part in parts:
        if isinstance(part, str):
            yield part
        elif part.kind == "video":
            if part in videos and part not in sounding and "audio" in takes and not recordings:
                _note_silence(part, notes)
            if "video" in takes:
                yield replace(part, sound=part in sounding)
            elif part in sounding:
                yield Attachment("audio", part.file)
        elif part.kind in takes:
            if part.kind == "audio" and any(_is_soundtrack(part, video) for video in sounding):
                notes.append(SAME_SOUND)
            else:
                yield part


def _note_silence(video: Attachment, notes: list[str]) -> None:
    if video.needs_sound:
        raise MediaError(
            f"{video.file.name}: has no sound track, and the question is about its sound. "
            "Replace it by a copy with sound."
        )
    notes.append(NO_SOUNDTRACK)


def _is_soundtrack(recording: Attachment, video: Attachment) -> bool:
    soundtrack = load_soundtrack(video.file)
    return soundtrack is not None and same_sound(load_sound(recording.file), soundtrack)
