"""Messages as the content parts of a chat completion request."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from avdialog.media.audio import Sound, load_sound, plain_wav
from avdialog.media.images import encode_jpeg, image_payload
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.models.decoded import shape_sound
from avdialog.models.settings import OpenAISettings
from avdialog.models.turn import Attachment, Message

Part = dict[str, Any]


def chat_messages(messages: Sequence[Message], settings: OpenAISettings) -> list[dict[str, Any]]:
    return [{"role": message.role, "content": _content(message, settings)} for message in messages]


def _content(message: Message, settings: OpenAISettings) -> str | list[Part]:
    texts = [part for part in message.parts if isinstance(part, str)]
    if len(texts) == len(message.parts):
        # Text-only servers take a string and no list.
        return "".join(texts)
    return [each for part in message.parts for each in _parts(part, settings)]


def _parts(part: str | Attachment, settings: OpenAISettings) -> Iterator[Part]:
    if isinstance(part, str):
        yield _text(part)
    elif part.kind == "image":
        yield _image(*image_payload(part.file, settings.max_side))
    elif part.kind == "audio":
        untouched = None if settings.mono or settings.sample_rate else plain_wav(part.file)
        yield _audio(untouched or _wav(load_sound(part.file), settings))
    else:
        yield from _frames(part, settings)


def _frames(video: Attachment, settings: OpenAISettings) -> Iterator[Part]:
    clip = sample_frames(video.file, settings.frames, settings.max_side)
    yield _text(f"A video of {clip.duration:.2f} s, as frames with their times.")
    for time, frame in zip(clip.times, clip.frames, strict=True):
        yield _text(f"Frame at {time:.2f} s:")
        yield _image("image/jpeg", encode_jpeg(frame))
    if video.sound and (sound := load_soundtrack(video.file)) is not None:
        yield _text("The video's soundtrack:")
        yield _audio(_wav(sound, settings))


def _wav(sound: Sound, settings: OpenAISettings) -> bytes:
    return shape_sound(sound, settings).wav()


def _text(text: str) -> Part:
    return {"type": "text", "text": text}


def _image(mime: str, data: bytes) -> Part:
    url = f"data:{mime};base64,{b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _audio(wav: bytes) -> Part:
    data = b64encode(wav).decode()
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
