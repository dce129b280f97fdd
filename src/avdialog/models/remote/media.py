"""Attachments, ready for a request. A video is decoded once for all its questions."""

from dataclasses import dataclass

from avdialog.media.audio import Sound, load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.images import encode_jpeg, image_payload
from avdialog.media.memo import Memo
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.media.wav import parse_wav
from avdialog.models.decoded import shape_sound
from avdialog.models.remote.body import Blob
from avdialog.models.settings import MediaSettings


@dataclass(frozen=True)
class Frames:
    #: JPEG.
    images: tuple[Blob, ...]
    times: tuple[float, ...]
    duration: float


class Preparer:
    """Its methods may be called from several threads."""

    def __init__(self, settings: MediaSettings) -> None:
        self._settings = settings
        self.memo = Memo()

    def image(self, file: MediaFile) -> tuple[str, Blob]:
        """The MIME type and the image."""
        mime, data = image_payload(file, self._settings.max_side)
        return mime, Blob.of(data, images=1)

    def recording(self, file: MediaFile) -> Blob:
        """WAV."""
        if self._settings.mono or self._settings.sample_rate or not (wav := plain_wav(file)):
            return self.memo.get("recording", file, lambda: self._wav(load_sound(file)), _bytes)
        return Blob.of(wav, audio_seconds=parse_wav(wav).duration)

    def soundtrack(self, file: MediaFile) -> Blob | None:
        """WAV, or None for a video without sound."""

        def make() -> Blob | None:
            sound = load_soundtrack(file)
            return None if sound is None else self._wav(sound)

        return self.memo.get("soundtrack", file, make, _bytes)

    def frames(self, file: MediaFile) -> Frames:
        def make() -> Frames:
            clip = sample_frames(file, self._settings.frames, self._settings.max_side)
            images = tuple(Blob.of(encode_jpeg(frame), images=1) for frame in clip.frames)
            return Frames(images, clip.times, clip.duration)

        return self.memo.get("frames", file, make, lambda made: sum(map(_bytes, made.images)))

    def _wav(self, sound: Sound) -> Blob:
        return Blob.of(shape_sound(sound, self._settings).wav(), audio_seconds=sound.duration)


def _bytes(blob: Blob | None) -> int:
    return len(blob.base64) if blob else 0
