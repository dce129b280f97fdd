"""Messages as the contents of a generateContent request."""

from collections.abc import Iterator, Sequence
from typing import Any

from avdialog.models.remote.media import MP4, Piece, Preparer
from avdialog.models.settings import GeminiSettings
from avdialog.models.turn import Attachment, Message

Part = dict[str, Any]

_ROLES = {"user": "user", "assistant": "model"}


def conversation(
    messages: Sequence[Message], settings: GeminiSettings, media: Preparer
) -> dict[str, Any]:
    """Return the request fields `contents` and, if there is one, `systemInstruction`."""
    system: list[Part] = []
    contents = []
    for message in messages:
        # Gemini refuses a part whose text is empty.
        parts = [each for part in message.parts if part for each in _parts(part, settings, media)]
        if message.role == "system":
            system += parts
        else:
            contents.append({"role": _ROLES[message.role], "parts": parts or [{"text": " "}]})
    return {**({"systemInstruction": {"parts": system}} if system else {}), "contents": contents}


def parts_of(fields: dict[str, Any]) -> list[Part]:
    """Return all parts of a request, those of the system instruction first."""
    turns = [fields.get("systemInstruction", {"parts": []}), *fields["contents"]]
    return [part for turn in turns for part in turn["parts"]]


def texts_of(fields: dict[str, Any]) -> list[str]:
    return [part["text"] for part in parts_of(fields) if "text" in part]


def _parts(part: str | Attachment, settings: GeminiSettings, media: Preparer) -> Iterator[Part]:
    if isinstance(part, Attachment) and part.kind == "video" and settings.video == "native":
        video = media.video(part.file, sound=part.sound)
        # By default, a newer model may choose its own frames.
        sampling = {"videoMetadata": {"fps": settings.fps}, "mediaProcessing": "STATIC"}
        yield {**_part((MP4, video.file)), **sampling}
    else:
        yield from map(_part, media.pieces(part))


def _part(piece: Piece) -> Part:
    if isinstance(piece, str):
        return {"text": piece}
    return {"inlineData": {"mimeType": piece[0], "data": piece[1]}}
