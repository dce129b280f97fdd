"""Model inputs: filtering and decoding a request's media, and the system prompt that Qwen needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from avdialog.base.errors import MediaError
from avdialog.media.files import MediaFile
from avdialog.media.images import load_image
from avdialog.media.prepared import has_sound, is_soundtrack, prepared_frames, prepared_sound
from avdialog.media.sampling import split_sound
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, MediaKind, Message
from avdialog.models.settings import MediaSettings
from avdialog.models.video_input import sampling_notes, sampling_of, sound_format_of

_NO_SOUNDTRACK = "the video has no sound track, so its picture went alone"
SAME_SOUND = "a separate recording was the video's own soundtrack, so it went once"

#: Qwen2.5-Omni was trained to speak only under this prompt.
SYSTEM_PROMPT = (
    "You are Qwen, a virtual human developed by the Qwen Team, Alibaba Group, capable of "
    "perceiving auditory and visual inputs, as well as generating text and speech."
)
SYSTEM_MOVED = "Qwen2.5-Omni speaks only under its own system prompt, so ours went as user text"


def decode_messages(
    messages: Sequence[Message], settings: MediaSettings
) -> tuple[list[dict[str, Any]], tuple[str, ...]]:
    """Decode each message into `{"role", "content": [part, ...]}`. Also return report notes.

    A part is one of:

    - `{"type": "text", "text": str}`
    - `{"type": "image", "image": PIL image}`
    - `{"type": "video", "video": [PIL image], "times": [seconds], "duration": seconds}`
    - `{"type": "audio", "audio": float32 (channels, samples), "sampling_rate", "soundtrack"}`

    A video's soundtrack is the audio part right after it, with `soundtrack` true. With
    `interleave`, a video is images and pieces of its soundtrack in turn, each with its `time`.
    """
    notes: list[str] = []
    decoded = [
        {
            "role": message.role,
            "content": [each for part in message.parts for each in _decode(part, settings, notes)],
        }
        for message in messages
    ]
    return decoded, tuple(dict.fromkeys(notes))


def _decode(
    part: str | Attachment, settings: MediaSettings, notes: list[str]
) -> list[dict[str, Any]]:
    if isinstance(part, str):
        return [{"type": "text", "text": part}]
    if part.kind == "image":
        return [{"type": "image", "image": load_image(part.file, settings.max_side)}]
    form = sound_format_of(settings)
    if part.kind == "audio":
        recording = prepared_sound(part.file, form)
        assert recording is not None
        return [_audio_part(recording, soundtrack=False)]
    clip = prepared_frames(part.file, sampling_of(settings))
    notes += sampling_notes(settings, capped=clip.capped)
    frames = list(clip.frames)
    sound = prepared_sound(part.file, form, soundtrack=True) if part.sound else None
    if settings.interleave:
        return list(_interleaved_parts(frames, clip.times, sound))
    video = {"type": "video", "video": frames, "times": list(clip.times), "duration": clip.duration}
    return [video] if sound is None else [video, _audio_part(sound, soundtrack=True)]


def _interleaved_parts(
    frames: Sequence[Any], times: Sequence[float], sound: Sound | None
) -> Iterator[dict[str, Any]]:
    pieces = split_sound(sound, times) if sound else []
    for frame, time, piece in zip_longest(frames, times, pieces):
        yield {"type": "image", "image": frame, "time": time}
        if piece:
            yield {**_audio_part(piece, soundtrack=True), "time": time}


def _audio_part(sound: Sound, *, soundtrack: bool) -> dict[str, Any]:
    return {
        "type": "audio",
        "audio": np.ascontiguousarray(sound.samples),
        "sampling_rate": sound.rate,
        "soundtrack": soundtrack,
    }


def opens_files(messages: Sequence[Message]) -> bool:
    """Return whether filtering these messages opens files, and so should run in a thread."""
    return any(isinstance(p, Attachment) and p.kind == "video" for m in messages for p in m.parts)


def dropped_kinds(present: Iterable[MediaKind], takes: frozenset[MediaKind]) -> list[str]:
    """Return the media kinds that items hold but the model does not take."""
    kinds = set(present)
    return sorted((kinds | {"audio"} if "video" in kinds else kinds) - takes)


def filter_media(
    messages: Sequence[Message], takes: frozenset[MediaKind]
) -> tuple[tuple[Message, ...], list[str]]:
    """Remove the media that the model cannot take. Return the messages, and report notes."""
    notes: list[str] = []
    filtered = [replace(m, parts=tuple(_filter_parts(m.parts, takes, notes))) for m in messages]
    return tuple(filtered), notes


def _filter_parts(
    parts: Sequence[str | Attachment], takes: frozenset[MediaKind], notes: list[str]
) -> Iterator[str | Attachment]:
    attachments = [part for part in parts if isinstance(part, Attachment)]
    recordings = [part for part in attachments if part.kind == "audio"]
    videos = [part for part in attachments if part.kind == "video" and part.sound]
    with_sound = [video for video in videos if "audio" in takes and has_sound(video.file)]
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
            if part in recordings and any(is_soundtrack(part.file, v.file) for v in with_sound):
                notes.append(SAME_SOUND)
            else:
                yield part


def no_soundtrack_error(video: MediaFile) -> MediaError:
    """Return the error for a silent video whose question is about its sound."""
    return MediaError(
        f"{video.name}: has no sound track, and the question is about its sound. "
        "Replace it by a copy with sound."
    )


def _note_silence(video: Attachment, notes: list[str]) -> None:
    if video.needs_sound:
        raise no_soundtrack_error(video.file)
    notes.append(_NO_SOUNDTRACK)


def needs_prompt(name: str) -> bool:
    """Return whether a served model's name is that of Qwen2.5-Omni or a fine-tune of it."""
    return bool(re.search(r"qwen.?2.?5.?omni", name, re.IGNORECASE))


def with_system_prompt(
    messages: Sequence[Message], separator: str
) -> tuple[list[Message], tuple[str, ...]]:
    """Apply Qwen's system prompt and move ours to the next user turn. Also return notes.

    `separator` is the text part that goes between our prompt and the user's own parts.
    """
    system = Message("system", (SYSTEM_PROMPT,))
    rest = [message for message in messages if message != system]
    result = [system]
    waiting: tuple[str | Attachment, ...] = ()
    for message in rest:
        if message.role == "system":
            waiting += (*message.parts, separator)
        elif message.role == "user":
            result.append(Message("user", waiting + message.parts))
            waiting = ()
        else:
            result.append(message)
    if waiting:
        result.append(Message("user", waiting))
    moved = any(message.role == "system" for message in rest)
    return result, (SYSTEM_MOVED,) if moved else ()
