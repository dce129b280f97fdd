"""JSON request bodies. Base64 media is spliced in, so that it skips the JSON encoder."""

import json
import math
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pybase64

# Stands for media in the JSON. Random, so that no text in a dataset can match it.
_PLACEHOLDER = secrets.token_hex(16)
_WORD = re.compile(r"\w+|[^\w\s]")


def encode_base64(data: bytes) -> bytes:
    """Encode with pybase64. The standard library's base64 takes a third of a spoken turn's work."""
    return pybase64.b64encode(data)


def decode_base64(text: str) -> bytes:
    """Decode padded base64. Raise `ValueError` for anything else."""
    return pybase64.b64decode(text, validate=True)


@dataclass(frozen=True)
class MediaBlob:
    """Base64 media, sent as the JSON string `prefix` + `base64` anywhere in a request's fields."""

    base64: bytes
    prefix: str = ""
    #: Its content: the number of images or frames, and the seconds of audio and of video.
    images: int = 0
    audio_seconds: float = 0.0
    video_seconds: float = 0.0
    #: Pixels per image or frame, if known, and whether the frames come from a video.
    pixels: float = math.inf
    is_video: bool = False

    @classmethod
    def of(cls, data: bytes, **content: Any) -> "MediaBlob":
        """Encode `data` as base64. Keyword arguments set the other fields."""
        return cls(encode_base64(data), **content)

    def after(self, prefix: str) -> "MediaBlob":
        """Return a copy with this prefix, such as the start of a data URI."""
        return replace(self, prefix=prefix)

    @property
    def estimated_tokens(self) -> float:
        """Estimate input tokens at Gemini's published rates. Other models differ up to 3-fold."""
        return 258 * (self.images + self.video_seconds) + 32 * self.audio_seconds


class RequestBody:
    """A request's `fields` as JSON. `words` counts the words and punctuation marks in `texts`.

    `notes` go in the report, and say where the request differs from what the settings ask for.
    `uploaded` is media that the fields only refer to, which still costs tokens.
    """

    def __init__(
        self,
        fields: dict[str, Any],
        texts: list[str],
        notes: tuple[str, ...] = (),
        uploaded: Sequence[MediaBlob] = (),
    ) -> None:
        self.fields = fields
        self.notes = notes
        #: Whether the request asks for speech.
        self.speaks = False
        self._uploaded = uploaded
        self.texts = texts
        self.words = sum(len(_WORD.findall(text)) for text in texts)
        self.blobs: list[MediaBlob] = []
        self._pieces = (
            json.dumps(fields, default=self._placeholder).encode().split(_PLACEHOLDER.encode())
        )

    @cached_property
    def data(self) -> bytes:
        """Return the JSON bytes to send, with the media spliced in."""
        pairs = zip(self._pieces, [*(blob.base64 for blob in self.blobs), b""], strict=True)
        return b"".join(piece for pair in pairs for piece in pair)

    @property
    def size(self) -> int:
        return sum(map(len, self._pieces)) + sum(len(blob.base64) for blob in self.blobs)

    @property
    def media(self) -> list[MediaBlob]:
        return [*self.blobs, *self._uploaded]

    @property
    def estimated_tokens(self) -> float:
        return 1.2 * self.words + sum(blob.estimated_tokens for blob in self.media)

    def changed(self, fields: dict[str, Any], *notes: str) -> "RequestBody":
        """Return a copy with these fields, and with `notes` appended."""
        body = RequestBody(fields, self.texts, (*self.notes, *notes), self._uploaded)
        body.speaks = self.speaks
        return body

    def outline(self) -> dict[str, Any]:
        """Return the fields with each piece of media replaced by its size."""

        def short(blob: MediaBlob) -> str:
            return f"{blob.prefix}<{len(blob.base64):,} bytes of base64>"

        return dict(json.loads(json.dumps(self.fields, default=short)))

    def _placeholder(self, value: Any) -> str:
        if not isinstance(value, MediaBlob):
            raise TypeError(f"{type(value).__name__} cannot be sent as JSON")
        self.blobs.append(value)
        return value.prefix + _PLACEHOLDER


def merge_fields(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge request fields recursively. `overrides` wins over `defaults`.

    >>> merge_fields({"video": {"fps": 1, "num_frames": 8}}, {"video": {"fps": 2}})
    {'video': {'fps': 2, 'num_frames': 8}}
    """
    fields = dict(defaults)
    for name, value in overrides.items():
        both = isinstance(value, dict) and isinstance(fields.get(name), dict)
        fields[name] = merge_fields(fields[name], value) if both else value
    return fields
