"""A request's attachments as base64 WAV, images or MP4."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from weakref import WeakKeyDictionary

from PIL import Image

from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.excerpt import unwrapped
from avdialog.media.files import MediaCache, MediaFile
from avdialog.media.images import image_payload
from avdialog.media.prepared import is_wav_file, prepared_jpegs, prepared_mp4, prepared_wavs
from avdialog.media.wav import parse_wav
from avdialog.models.base import Attachment, Message
from avdialog.models.http.body import JPEG, WAV, MediaBlob
from avdialog.models.settings import MediaSettings
from avdialog.models.video_input import sampling_notes, sampling_of, sound_format_of

# Up to these sizes, the work costs less than handing it to a thread.
_QUICK_BYTES, _QUICK_CHARACTERS = 1024**2, 20_000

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


@dataclass(frozen=True)
class EncodedVideo:
    """A video file and its number of frames."""

    #: MP4.
    file: MediaBlob
    frames: int


class MediaEncoder:
    """Encodes attachments by a model's settings. It is thread-safe."""

    def __init__(self, settings: MediaSettings) -> None:
        self._settings = settings
        self._form = sound_format_of(settings)
        self._converted = MediaCache()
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

    def pieces(self, part: str | Attachment, notes: list[str]) -> Iterator[ContentPiece]:
        """Yield a part as text, images and audio, and add the report's `notes` on it.

        A video is timestamped frames, then its audio, unless the settings interleave the two.
        """
        if isinstance(part, str):
            yield part
        elif part.kind == "image":
            yield self.image(part.file)
        elif part.kind == "audio":
            yield WAV, self.recording(part.file)
        elif self._settings.interleave:
            yield from self._interleaved_pieces(part, self.frames(part.file, notes))
        else:
            frames = self.frames(part.file, notes)
            yield f"A video of {frames.duration:.2f} s, as frames with their times."
            for time, image in zip(frames.times, frames.images, strict=True):
                yield f"Frame at {time:.2f} s:"
                yield JPEG, image
            yield from self.soundtrack_pieces(part)

    def frame_notes(self, part: str | Attachment) -> list[str]:
        """Return the report's notes on a part that, if it is a video, goes as frames."""
        notes: list[str] = []
        if isinstance(part, Attachment) and part.kind == "video":
            self.frames(part.file, notes)
        return notes

    def soundtrack_pieces(self, video: Attachment) -> Iterator[ContentPiece]:
        """Yield a label and the soundtrack, to follow a video that was sent without audio."""
        for sound in self._wavs(video.file, soundtrack=True) if video.sound else ():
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

    def frames(self, file: MediaFile, notes: list[str]) -> EncodedFrames:
        """Return a video's sampled frames as JPEG, and add the report's `notes` on them."""
        clip = prepared_jpegs(file, sampling_of(self._settings))
        notes += sampling_notes(self._settings, capped=clip.capped)
        pixels = math.prod(clip.size)
        images = (
            MediaBlob.of(each, images=1, pixels=pixels, is_video=True) for each in clip.frames
        )
        return EncodedFrames(tuple(images), clip.times, clip.duration, clip.rate)

    def video(self, file: MediaFile, *, sound: bool) -> EncodedVideo:
        """Return a video as a plain MP4, with an audio stream only if `sound` is set."""
        side = self._settings.max_side
        mp4 = prepared_mp4(file, self._form, side, sound=sound)
        seconds = {"video_seconds": mp4.duration, "audio_seconds": mp4.sound_duration}
        blob = MediaBlob.of(mp4.data, **seconds, pixels=(side or math.inf) ** 2, is_video=True)
        return EncodedVideo(blob, mp4.frames)

    def _interleaved_pieces(
        self, video: Attachment, frames: EncodedFrames
    ) -> Iterator[ContentPiece]:
        """Yield each frame and its sound. There are no labels, as in the models' training."""
        sounds = self._wavs(video.file, soundtrack=True, cuts=frames.times) if video.sound else []
        for image, sound in zip_longest(frames.images, sounds):
            yield JPEG, image
            if sound:
                yield WAV, sound

    def _wavs(
        self, file: MediaFile, *, soundtrack: bool, cuts: Sequence[float] = ()
    ) -> list[MediaBlob]:
        wavs = prepared_wavs(file, self._form, soundtrack=soundtrack, cuts=cuts)
        return [MediaBlob.of(wav, audio_seconds=seconds) for wav, seconds in wavs]

    def _encode_recording(self, file: MediaFile) -> MediaBlob:
        if wav := self._unconverted_wav(file):
            return MediaBlob.of(wav, audio_seconds=parse_wav(wav).duration)
        if not is_wav_file(file):
            return self._wavs(file, soundtrack=False)[0]

        def convert() -> MediaBlob:
            sound = load_sound(file)
            return MediaBlob.of(self._form.apply(sound).wav(), audio_seconds=sound.duration)

        return self._converted.get("recording", file, convert, lambda blob: len(blob.base64))

    def _unconverted_wav(self, file: MediaFile) -> bytes | None:
        file = unwrapped(file)
        return None if self._form.converts or callable(file.source) else plain_wav(file)
