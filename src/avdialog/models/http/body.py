"""Request bodies, and the media that is encoded for them.

Base64 media is spliced in, so that it skips the JSON encoder. A video is decoded only once.
"""

import io
import json
import math
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any
from weakref import WeakKeyDictionary

import pybase64
from PIL import Image

from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaCache, MediaFile
from avdialog.media.images import encode_jpegs, image_payload
from avdialog.media.mp4 import plain_mp4
from avdialog.media.sampling import split_sound
from avdialog.media.sound import Sound
from avdialog.media.video import load_soundtrack
from avdialog.media.wav import parse_wav
from avdialog.models.base import Attachment, Message
from avdialog.models.inputs import shape_sound
from avdialog.models.settings import MediaSettings
from avdialog.models.video_input import sample_clip, sampling_notes

# Stands for media in the JSON. Random, so that no text in a dataset can match it.
_PLACEHOLDER = secrets.token_hex(16)
_WORD = re.compile(r"\w+|[^\w\s]")
WAV, JPEG, MP4 = "audio/wav", "image/jpeg", "video/mp4"
# Up to these sizes, the work costs less than handing it to a thread.
_QUICK_BYTES, _QUICK_CHARACTERS = 1024**2, 20_000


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
    #: For a video file: the frames a second that the server is asked to take.
    fps: float = 1.0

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
        return 258 * (self.images + self.video_seconds * self.fps) + 32 * self.audio_seconds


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


#: Text, or a MIME type with its media.
ContentPiece = str | tuple[str, MediaBlob]


@dataclass(frozen=True)
class EncodedFrames:
    """A video's sampled frames, with their times and its duration in seconds."""

    #: JPEG.
    images: tuple[MediaBlob, ...]
    times: tuple[float, ...]
    duration: float
    #: Frames a second.
    rate: float
    #: For the report, if they were not sampled at the rate of the settings.
    notes: tuple[str, ...]


@dataclass(frozen=True)
class EncodedVideo:
    """A video file and its number of frames."""

    #: MP4.
    file: MediaBlob
    frames: int


class MediaEncoder:
    """Encodes and caches attachments as base64 WAV, images or MP4. It is thread-safe."""

    def __init__(self, settings: MediaSettings) -> None:
        self._settings = settings
        self.memo = MediaCache()
        #: A dialogue sends each recording again every turn. An entry goes when its file does.
        self._recordings: WeakKeyDictionary[MediaFile, MediaBlob] = WeakKeyDictionary()

    def is_quick(self, messages: Sequence[Message]) -> bool:
        """Return whether `messages` need no disk access, no decoding and little new encoding."""
        characters = size = 0
        for part in (part for message in messages for part in message.parts):
            if isinstance(part, str):
                characters += len(part)
            elif part.kind != "audio" or not isinstance(part.file.source, bytes):
                return False
            elif len(part.file.source) > _QUICK_BYTES or part.file not in self._recordings:
                size += len(part.file.source)
                if size > _QUICK_BYTES or not self._unconverted_wav(part.file):
                    return False
        return characters <= _QUICK_CHARACTERS

    def pieces(self, part: str | Attachment) -> Iterator[ContentPiece]:
        """Yield a part as text, images and audio.

        A video is timestamped frames, then its audio, unless the settings interleave the two.
        """
        if isinstance(part, str):
            yield part
        elif part.kind == "image":
            yield self.image(part.file)
        elif part.kind == "audio":
            yield WAV, self.recording(part.file)
        elif self._settings.interleave:
            yield from self._interleaved_pieces(part)
        else:
            frames = self.frames(part.file)
            yield f"A video of {frames.duration:.2f} s, as frames with their times."
            for time, image in zip(frames.times, frames.images, strict=True):
                yield f"Frame at {time:.2f} s:"
                yield JPEG, image
            yield from self.soundtrack_pieces(part)

    def frame_notes(self, part: str | Attachment) -> tuple[str, ...]:
        """Return the report's notes on a part that, if it is a video, goes as frames."""
        if isinstance(part, str) or part.kind != "video":
            return ()
        return self.frames(part.file).notes

    def soundtrack_pieces(self, video: Attachment) -> Iterator[ContentPiece]:
        """Yield a label and the soundtrack, to follow a video that was sent without audio."""
        if video.sound and (sound := self.soundtrack(video.file)):
            yield "The video's soundtrack:"
            yield WAV, sound

    def image(self, file: MediaFile) -> tuple[str, MediaBlob]:
        """Return an image's MIME type and encoded data."""
        mime, data = image_payload(file, self._settings.max_side)
        with Image.open(io.BytesIO(data)) as header:
            return mime, MediaBlob.of(data, images=1, pixels=header.width * header.height)

    def recording(self, file: MediaFile) -> MediaBlob:
        """Return an audio file as WAV."""
        if not isinstance(file.source, bytes):
            return self._encode_recording(file)
        if (blob := self._recordings.get(file)) is None:
            blob = self._recordings[file] = self._encode_recording(file)
        return blob

    def soundtrack(self, file: MediaFile) -> MediaBlob | None:
        """Return a video's soundtrack as WAV, or None if it has none."""

        def make() -> MediaBlob | None:
            sound = load_soundtrack(file)
            return None if sound is None else self._encode_wav(sound)

        return self.memo.get("soundtrack", file, make, _blob_size)

    def frames(self, file: MediaFile) -> EncodedFrames:
        """Return a video's sampled frames as JPEG."""

        def make() -> EncodedFrames:
            clip = sample_clip(file, self._settings)
            pixels = clip.frames[0].width * clip.frames[0].height
            images = tuple(
                MediaBlob.of(jpeg, images=1, pixels=pixels, is_video=True)
                for jpeg in encode_jpegs(clip.frames)
            )
            notes = sampling_notes(self._settings, capped=clip.capped)
            return EncodedFrames(images, clip.times, clip.duration, clip.rate, notes)

        return self.memo.get("frames", file, make, lambda clip: sum(map(_blob_size, clip.images)))

    def video(self, file: MediaFile, *, sound: bool) -> EncodedVideo:
        """Return a video as a plain MP4, with an audio stream only if `sound` is set."""
        settings = self._settings

        def make() -> EncodedVideo:
            reshaped = settings.mono or settings.sample_rate
            reshape = partial(shape_sound, settings=settings) if reshaped else None
            mp4 = plain_mp4(file, sound=sound, max_side=settings.max_side, reshape=reshape)
            seconds = {"video_seconds": mp4.duration, "audio_seconds": mp4.sound_duration}
            pixels = (settings.max_side or math.inf) ** 2
            return EncodedVideo(
                MediaBlob.of(mp4.data, **seconds, pixels=pixels, is_video=True), mp4.frames
            )

        return self.memo.get(("video", sound), file, make, lambda encoded: _blob_size(encoded.file))

    def _interleaved_pieces(self, video: Attachment) -> Iterator[ContentPiece]:
        """Yield each frame and its sound. There are no labels, as in the models' training."""
        frames = self.frames(video.file)

        def make() -> list[MediaBlob]:
            sound = load_soundtrack(video.file)
            # Resampled whole, since a filter would leave a seam at each cut.
            pieces = split_sound(shape_sound(sound, self._settings), frames.times) if sound else []
            return [MediaBlob.of(piece.wav(), audio_seconds=piece.duration) for piece in pieces]

        sounds: list[MediaBlob] = []
        if video.sound:
            sounds = self.memo.get("pieces", video.file, make, lambda s: sum(map(_blob_size, s)))
        for image, sound in zip_longest(frames.images, sounds):
            yield JPEG, image
            if sound:
                yield WAV, sound

    def _encode_recording(self, file: MediaFile) -> MediaBlob:
        if wav := self._unconverted_wav(file):
            return MediaBlob.of(wav, audio_seconds=parse_wav(wav).duration)
        return self.memo.get(
            "recording", file, lambda: self._encode_wav(load_sound(file)), _blob_size
        )

    def _unconverted_wav(self, file: MediaFile) -> bytes | None:
        return None if self._settings.mono or self._settings.sample_rate else plain_wav(file)

    def _encode_wav(self, sound: Sound) -> MediaBlob:
        return MediaBlob.of(shape_sound(sound, self._settings).wav(), audio_seconds=sound.duration)


def _blob_size(blob: MediaBlob | None) -> int:
    return len(blob.base64) if blob else 0
