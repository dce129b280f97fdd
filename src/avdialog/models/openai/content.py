"""Messages as the content parts of a chat completion request."""

from collections.abc import Iterator, Sequence
from typing import Any

from avdialog.models.remote.body import Blob
from avdialog.models.remote.media import Preparer
from avdialog.models.turn import Attachment, Message

Part = dict[str, Any]


def chat_messages(messages: Sequence[Message], media: Preparer) -> list[dict[str, Any]]:
    return [{"role": message.role, "content": _content(message, media)} for message in messages]


def texts_of(messages: Sequence[dict[str, Any]]) -> list[str]:
    contents = (message["content"] for message in messages)
    parts = (
        part for each in contents for part in ([_text(each)] if isinstance(each, str) else each)
    )
    return [part["text"] for part in parts if part["type"] == "text"]


def _content(message: Message, media: Preparer) -> str | list[Part]:
    texts = [part for part in message.parts if isinstance(part, str)]
    if len(texts) == len(message.parts):
        # Text-only servers take a string and no list.
        return "".join(texts)
    return [each for part in message.parts for each in _parts(part, media)]


def _parts(part: str | Attachment, media: Preparer) -> Iterator[Part]:
    if isinstance(part, str):
        yield _text(part)
    elif part.kind == "image":
        yield _image(*media.image(part.file))
    elif part.kind == "audio":
        yield _audio(media.recording(part.file))
    else:
        yield from _frames(part, media)


def _frames(video: Attachment, media: Preparer) -> Iterator[Part]:
    frames = media.frames(video.file)
    yield _text(f"A video of {frames.duration:.2f} s, as frames with their times.")
    for time, image in zip(frames.times, frames.images, strict=True):
        yield _text(f"Frame at {time:.2f} s:")
        yield _image("image/jpeg", image)
    if video.sound and (sound := media.soundtrack(video.file)):
        yield _text("The video's soundtrack:")
        yield _audio(sound)


def _text(text: str) -> Part:
    return {"type": "text", "text": text}


def _image(mime: str, image: Blob) -> Part:
    return {"type": "image_url", "image_url": {"url": image.after(f"data:{mime};base64,")}}


def _audio(wav: Blob) -> Part:
    return {"type": "input_audio", "input_audio": {"data": wav, "format": "wav"}}
