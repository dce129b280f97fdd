"""Encoding of attachments for requests. A video is decoded once for all its questions."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from PIL import Image

from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaCache, MediaFile
from avdialog.media.images import encode_jpegs, image_payload
from avdialog.media.mp4 import plain_mp4
from avdialog.media.sound import Sound
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.media.wav import parse_wav
from avdialog.models.base import Attachment, Message
from avdialog.models.http.body import MediaBlob
from avdialog.models.inputs import shape_sound
from avdialog.models.settings import MediaSettings

#: Text, or a MIME type with its media.
ContentPiece = str | tuple[str, MediaBlob]
WAV, JPEG, MP4 = "audio/wav", "image/jpeg", "video/mp4"
# Up to these sizes, the work costs less than handing it to a thread.
_QUICK_BYTES, _QUICK_CHARACTERS = 1024**2, 20_000


@dataclass(frozen=True)
class EncodedFrames:
    """A video's sampled frames, with their times and its duration in seconds."""

    #: JPEG.
    images: tuple[MediaBlob, ...]
    times: tuple[float, ...]
    duration: float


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
        """Yield a part as text, images and audio. A video is timestamped frames, then its audio."""
        if isinstance(part, str):
            yield part
        elif part.kind == "image":
            yield self.image(part.file)
        elif part.kind == "audio":
            yield WAV, self.recording(part.file)
        else:
            frames = self.frames(part.file)
            yield f"A video of {frames.duration:.2f} s, as frames with their times."
            for time, image in zip(frames.times, frames.images, strict=True):
                yield f"Frame at {time:.2f} s:"
                yield JPEG, image
            yield from self.soundtrack_pieces(part)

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
            clip = sample_frames(file, self._settings.frames, self._settings.max_side)
            pixels = clip.frames[0].width * clip.frames[0].height
            images = tuple(
                MediaBlob.of(jpeg, images=1, pixels=pixels, is_video=True)
                for jpeg in encode_jpegs(clip.frames)
            )
            return EncodedFrames(images, clip.times, clip.duration)

        return self.memo.get("frames", file, make, lambda made: sum(map(_blob_size, made.images)))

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

        return self.memo.get(("video", sound), file, make, lambda made: _blob_size(made.file))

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
