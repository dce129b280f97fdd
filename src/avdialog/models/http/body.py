"""Request bodies. Base64 media is spliced in, so that it skips the JSON encoder."""

import json
import math
import re
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pybase64

from avdialog.media.store import PIECE_BYTES, Part
from avdialog.models.forecast import RequestSize

# Stands for media in the JSON. Random, so that no text in a dataset can match it.
_PLACEHOLDER = secrets.token_hex(16)
_WORD = re.compile(r"\w+|[^\w\s]")
WAV, JPEG, MP4 = "audio/wav", "image/jpeg", "video/mp4"
_TOKENS_A_PICTURE, _TOKENS_A_SECOND = 258, 32
#: A picture counts for more only from about 720p on.
_PIXELS_A_TOKEN = 3000


def encode_base64(data: bytes) -> bytes:
    """Encode with pybase64. The standard library's base64 takes a third of a spoken turn's work."""
    return pybase64.b64encode(data)


def decode_base64(text: str) -> bytes:
    """Decode padded base64. Raise `ValueError` for anything else."""
    return pybase64.b64decode(text, validate=True)


@dataclass(frozen=True)
class LazyBase64:
    """The base64 of stored media, encoded piece by piece as it is sent. Commas join several."""

    parts: Sequence[Part]

    def __len__(self) -> int:
        return sum(-(-part.size // 3) * 4 + 1 for part in self.parts) - 1

    def __bytes__(self) -> bytes:
        return b"".join(self.pieces())

    def __deepcopy__(self, memo: object) -> "LazyBase64":
        return self  # It cannot change, and an open file cannot be copied.

    def pieces(self) -> Iterator[bytes]:
        for number, part in enumerate(self.parts):
            if number:
                yield b","
            yield from map(encode_base64, part.pieces())


@dataclass(frozen=True)
class MediaBlob:
    """Base64 media, sent as the JSON string `prefix` + `base64` anywhere in a request's fields."""

    base64: bytes | LazyBase64
    prefix: str = ""
    #: Its content: the number of images or frames, and the seconds of audio and of video.
    images: int = 0
    audio_seconds: float = 0.0
    video_seconds: float = 0.0
    #: Pixels per image or frame, if known, and whether the frames come from a video.
    pixels: float = math.inf
    is_video: bool = False
    #: For a video file: the frames a second that the server is asked to take.
    fps: float = 1.0

    @classmethod
    def of(cls, data: bytes | Part, **content: Any) -> "MediaBlob":
        """Encode `data` as base64. Keyword arguments set the other fields."""
        return cls(LazyBase64([data]) if isinstance(data, Part) else encode_base64(data), **content)

    @classmethod
    def listed(cls, blobs: Sequence["MediaBlob"]) -> "MediaBlob":
        """Return stored frames as one blob, with commas between them."""
        lazy = (blob.base64 for blob in blobs if isinstance(blob.base64, LazyBase64))
        parts = [part for each in lazy for part in each.parts]
        assert len(parts) == len(blobs)
        return replace(blobs[0], base64=LazyBase64(parts), images=len(blobs))

    def after(self, prefix: str) -> "MediaBlob":
        """Return a copy with this prefix, such as the start of a data URI."""
        return replace(self, prefix=prefix)

    @property
    def estimated_tokens(self) -> float:
        """Estimate input tokens at Gemini's published rates. Other models differ up to 3-fold."""
        return (
            _TOKENS_A_PICTURE * (self.images + self.video_seconds * self.fps)
            + _TOKENS_A_SECOND * self.audio_seconds
        )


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
        return b"".join(self._spliced())

    @property
    def payload(self) -> "bytes | RequestBody":
        """What is sent: its bytes or, to leave stored media on disk, itself as a stream."""
        return (
            self if any(isinstance(blob.base64, LazyBase64) for blob in self.blobs) else self.data
        )

    async def __aiter__(self) -> AsyncIterator[bytes]:
        waiting, size = [], 0
        for piece in self._spliced():
            waiting.append(piece)
            if (size := size + len(piece)) >= PIECE_BYTES:
                yield b"".join(waiting)
                waiting, size = [], 0
        yield b"".join(waiting)

    @property
    def size(self) -> int:
        return sum(map(len, self._pieces)) + sum(len(blob.base64) for blob in self.blobs)

    @property
    def media(self) -> list[MediaBlob]:
        return [*self.blobs, *self._uploaded]

    @property
    def estimated_tokens(self) -> float:
        return 1.2 * self.words + sum(blob.estimated_tokens for blob in self.media)

    def request_size(self, max_tokens: int | None) -> RequestSize:
        """Measure what the request's tokens depend on."""
        frames = pixels = file_bytes = seconds = sounds = 0.0
        for blob in self.media:
            frames += blob.images + blob.video_seconds * blob.fps
            pixels += blob.images * blob.pixels if math.isfinite(blob.pixels) else 0
            # A video file's pixels are not known, and its size is the nearest thing.
            file_bytes += len(blob.base64) if blob.video_seconds else 0
            seconds, sounds = seconds + blob.audio_seconds, sounds + bool(blob.audio_seconds)
        return RequestSize(
            text_bytes=sum(map(len, self._pieces)),
            pictures=max(_TOKENS_A_PICTURE * frames, pixels / _PIXELS_A_TOKEN),
            sound=_TOKENS_A_SECOND * seconds,
            media=(frames, pixels, file_bytes, seconds, sounds),
            max_tokens=max_tokens,
        )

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

    def _spliced(self) -> Iterator[bytes]:
        for text, blob in zip(self._pieces, self.blobs, strict=False):
            yield text
            yield from [blob.base64] if isinstance(blob.base64, bytes) else blob.base64.pieces()
        yield self._pieces[-1]

    def _placeholder(self, value: Any) -> str:
        if not isinstance(value, MediaBlob):
            raise TypeError(f"{type(value).__name__} cannot be sent as JSON")
        self.blobs.append(value)
        return value.prefix + _PLACEHOLDER
