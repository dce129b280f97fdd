"""What a recording holds, found without decoding it all."""

from dataclasses import dataclass

from avdialog.media.container import Container, check_duration, open_container
from avdialog.media.files import MediaFile
from avdialog.media.memo import Memo
from avdialog.media.picture import Painter
from avdialog.media.reading import CONVERT, Unreadable
from avdialog.media.seeking import SeekingTrack
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.video_track import IndexMismatch

#: The most that an encoder adds to a sound: two AAC frames at 8 kHz.
PADDING = 0.256

_PROBE_CACHE = Memo()


@dataclass(frozen=True)
class Probe:
    """A recording's duration, streams and frame size."""

    #: Seconds from the first frame to the picture's end, or the sound's if that is well after it.
    duration: float
    has_video: bool
    has_audio: bool
    #: The displayed size of the first frame, or 0 without a picture.
    width: int
    height: int


def probe(file: MediaFile) -> Probe:
    """Return a recording's duration, streams and frame size, without decoding all of it.

    Raise `MediaError` if the file, or the start or end of either stream, cannot be read.
    """
    file = file.long().resolved()

    def make() -> Probe:
        with open_container(file) as container:
            return _probe(container)

    return _PROBE_CACHE.get("probe", file, make)


def _probe(container: Container) -> Probe:
    has_video, has_audio = container.video is not None, container.audio is not None
    if not (has_video or has_audio):
        raise Unreadable(f"it has neither a picture nor sound. {CONVERT}")
    duration, size = _probe_picture(container) if has_video else (0.0, (0, 0))
    if has_audio:
        sound_end = Soundtrack(container).end()
        duration = sound_end if sound_end > duration + PADDING * has_video else duration
    check_duration(duration)
    return Probe(round(duration, 6), has_video, has_audio, *size)


def _probe_picture(container: Container) -> tuple[float, tuple[int, int]]:
    track = SeekingTrack(container)
    _, frame = next(track.every_frame())
    size = Painter(track.parameters, track.pixel_aspect, None).paint(frame).size
    try:
        return track.end() - track.zero, size
    except IndexMismatch:
        track.distrust()
        return track.end() - track.zero, size
