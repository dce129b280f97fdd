"""A stream's sound and frames, prepared in bounded memory and kept in the media cache."""

from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile

import numpy as np

from avdialog.media.audio import load_sound
from avdialog.media.container import open_container
from avdialog.media.decoder import needs_decoder
from avdialog.media.excerpt import locate
from avdialog.media.files import MediaFile, UnreadableError
from avdialog.media.frame_converter import FrameConverter
from avdialog.media.images import jpeg_encoder
from avdialog.media.sound import Samples, to_pcm16
from avdialog.media.store import Made, Part, SharedFile
from avdialog.media.video import stream_soundtrack
from avdialog.media.video_track import EPSILON, NO_FRAME, VideoTrack

_IN_MEMORY, _BUFFER = 4 * 1024**2, 256 * 1024


def stream_pcm(file: MediaFile, rate: int, seconds: float) -> Part:
    """Return up to `seconds` of a recording's sound, as mono 16-bit samples at `rate`."""

    def pieces() -> Iterator[bytes]:
        left = round(seconds * rate)
        for piece in _audio_pieces(file, rate):
            yield to_pcm16(piece[:left])
            if (left := left - len(piece)) <= 0:
                return

    def make() -> Made:
        spooled, sizes = _spool(pieces())
        return {}, [Part(spooled, 0, sum(sizes))]

    return locate(file.long()).stored(["pcm", rate, seconds], make).parts[0]


def stream_jpegs(file: MediaFile, times: Sequence[float], max_side: int | None) -> Sequence[Part]:
    """Return the frame on screen at each time, which is never one that appears later."""

    def make() -> Made:
        spooled, sizes = _spool(_jpegs(file, times, max_side))
        starts = np.cumsum([0, *sizes]).tolist()
        return {}, [Part(spooled, start, size) for start, size in zip(starts, sizes, strict=False)]

    return locate(file.long()).stored(["stream", times, max_side], make).parts


def _spool(pieces: Iterable[bytes]) -> tuple[SharedFile, list[int]]:
    """Write pieces to memory or, if they are many, to a temporary file. Return their sizes too."""
    stream = SpooledTemporaryFile(_IN_MEMORY, buffering=_BUFFER)  # noqa: SIM115
    return SharedFile(stream), [stream.write(piece) for piece in pieces]


def _audio_pieces(file: MediaFile, rate: int) -> Iterator[Samples]:
    if needs_decoder(file.name, "audio"):
        yield from stream_soundtrack(file, rate)
        return
    samples = load_sound(file).mono().resampled(rate).samples[0]
    yield from (samples[at : at + 10 * rate] for at in range(0, len(samples), 10 * rate))


def _jpegs(file: MediaFile, times: Iterable[float], max_side: int | None) -> Iterator[bytes]:
    with open_container(file.long()) as container, jpeg_encoder() as encode:
        track = VideoTrack(container)
        converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)
        frames, jpeg = track.every_frame(), b""
        if (upcoming := next(frames, None)) is None:
            raise UnreadableError(NO_FRAME)
        zero = upcoming[0]
        for time in times:
            shown = None
            while upcoming and upcoming[0] - zero <= time + EPSILON:
                shown, upcoming = upcoming[1], next(frames, None)
            if shown is not None:
                jpeg = encode(converter.to_image(shown))
            yield jpeg
