"""Request bodies, with their media spliced in rather than passed through the JSON encoder."""

import json
import math
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from avdialog.models.remote.codec import encode

# Random, so that no text in a dataset can pass for it.
_MARK = secrets.token_hex(16)
_WORD = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Blob:
    """Media as a JSON string: `prefix`, then base64. It may stand anywhere in a body's fields."""

    base64: bytes
    prefix: str = ""
    #: What it holds: stills or frames, seconds of sound, and seconds of a video file's picture.
    images: int = 0
    audio_seconds: float = 0.0
    video_seconds: float = 0.0
    #: The pixels of one of its pictures, where they are known, and whether those are a video's.
    pixels: float = math.inf
    is_video: bool = False

    @classmethod
    def of(cls, data: bytes, **holds: Any) -> "Blob":
        return cls(encode(data), **holds)

    def after(self, prefix: str) -> "Blob":
        return replace(self, prefix=prefix)

    @property
    def usual_tokens(self) -> float:
        """By Gemini's published rates. Other models differ by a factor of three either way."""
        return 258 * (self.images + self.video_seconds) + 32 * self.audio_seconds


class Body:
    """`fields` as JSON. `words` counts the words and signs of the texts that the model reads.

    `notes` are for the report, and say where the request differs from what the settings ask for.
    `uploaded` is media that the fields only refer to, which costs tokens all the same.
    """

    def __init__(
        self,
        fields: dict[str, Any],
        texts: list[str],
        notes: tuple[str, ...] = (),
        uploaded: Sequence[Blob] = (),
    ) -> None:
        self.fields = fields
        self.notes = notes
        #: Whether it asks for speech.
        self.speaks = False
        self._uploaded = uploaded
        self.texts = texts
        self.words = sum(len(_WORD.findall(text)) for text in texts)
        self.blobs: list[Blob] = []
        self._pieces = json.dumps(fields, default=self._mark).encode().split(_MARK.encode())

    @cached_property
    def data(self) -> bytes:
        pairs = zip(self._pieces, [*(blob.base64 for blob in self.blobs), b""], strict=True)
        return b"".join(piece for pair in pairs for piece in pair)

    @property
    def size(self) -> int:
        return sum(map(len, self._pieces)) + sum(len(blob.base64) for blob in self.blobs)

    @property
    def media(self) -> list[Blob]:
        return [*self.blobs, *self._uploaded]

    @property
    def usual_tokens(self) -> float:
        return 1.2 * self.words + sum(blob.usual_tokens for blob in self.media)

    def changed(self, fields: dict[str, Any], *notes: str) -> "Body":
        """The same request with other fields, and perhaps further notes."""
        body = Body(fields, self.texts, (*self.notes, *notes), self._uploaded)
        body.speaks = self.speaks
        return body

    def outline(self) -> dict[str, Any]:
        """The fields, with each piece of media replaced by its size."""

        def short(blob: Blob) -> str:
            return f"{blob.prefix}<{len(blob.base64):,} bytes of base64>"

        return dict(json.loads(json.dumps(self.fields, default=short)))

    def _mark(self, value: Any) -> str:
        if not isinstance(value, Blob):
            raise TypeError(f"{type(value).__name__} cannot be sent as JSON")
        self.blobs.append(value)
        return value.prefix + _MARK


def merged(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """Request fields with the user's on top, table by table.

    >>> merged({"video": {"fps": 1, "num_frames": 8}}, {"video": {"fps": 2}})
    {'video': {'fps': 2, 'num_frames': 8}}
    """
    fields = dict(ours)
    for name, value in theirs.items():
        both = isinstance(value, dict) and isinstance(fields.get(name), dict)
        fields[name] = merged(fields[name], value) if both else value
    return fields
