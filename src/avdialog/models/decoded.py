"""Messages with their media decoded, in the chat format of transformers."""

from collections.abc import Sequence
from typing import Any

from avdialog.media.audio import Sound, load_sound
from avdialog.media.files import MediaFile
from avdialog.media.images import load_image
from avdialog.media.memo import Memo
from avdialog.media.video import Clip, load_soundtrack, sample_frames
from avdialog.models.settings import MediaSettings
from avdialog.models.turn import Attachment, Message

_MEMO = Memo()


def decode_messages(messages: Sequence[Message], settings: MediaSettings) -> list[dict[str, Any]]:
    """Decode each message into `{"role", "content": [part, ...]}`. A part is one of:

    - `{"type": "text", "text": str}`
    - `{"type": "image", "image": PIL image}`
    - `{"type": "video", "video": [PIL image], "times": [seconds], "duration": seconds}`
    - `{"type": "audio", "audio": float32 (channels, samples), "sampling_rate", "soundtrack"}`

    A video's soundtrack is the audio part right after it, with `soundtrack` true.
    """
    return [
        {
            "role": message.role,
            "content": [block for part in message.parts for block in _decode(part, settings)],
        }
        for message in messages
    ]


def shape_sound(sound: Sound, settings: MediaSettings) -> Sound:
    """Mix down and resample, but only where the settings ask for it.

    An inverted channel is always turned back, since the model's own mix would be silent.
    """
    sound = sound.mono() if settings.mono else sound.in_phase()
    return sound.resampled(settings.sample_rate) if settings.sample_rate else sound


def soundtrack_of(file: MediaFile) -> Sound | None:
    """Return a video's soundtrack, or None if it has none. Recent results are cached."""
    return _MEMO.get(
        "soundtrack", file, lambda: load_soundtrack(file), lambda s: s.samples.nbytes if s else 0
    )


def _clip_bytes(clip: Clip) -> int:
    return sum(4 * frame.width * frame.height for frame in clip.frames)


def _decode(part: str | Attachment, settings: MediaSettings) -> list[dict[str, Any]]:
    if isinstance(part, str):
        return [{"type": "text", "text": part}]
    if part.kind == "image":
        return [{"type": "image", "image": load_image(part.file, settings.max_side)}]
    if part.kind == "audio":
        return [_audio_part(load_sound(part.file), settings, soundtrack=False)]
    count, side = settings.frames, settings.max_side
    clip = _MEMO.get(
        (count, side), part.file, lambda: sample_frames(part.file, count, side), _clip_bytes
    )
    video = {
        "type": "video",
        # Copies, since a model may draw on them.
        "video": [frame.copy() for frame in clip.frames],
        "times": list(clip.times),
        "duration": clip.duration,
    }
    sound = soundtrack_of(part.file) if part.sound else None
    return [video] if sound is None else [video, _audio_part(sound, settings, soundtrack=True)]


def _audio_part(sound: Sound, settings: MediaSettings, *, soundtrack: bool) -> dict[str, Any]:
    sound = shape_sound(sound, settings)
    return {
        "type": "audio",
        "audio": sound.samples.copy() if soundtrack else sound.samples,
        "sampling_rate": sound.rate,
        "soundtrack": soundtrack,
    }
