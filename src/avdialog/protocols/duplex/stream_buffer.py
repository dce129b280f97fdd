"""An instance's media, decoded and buffered before its clock starts."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from avdialog.data.dataset import ItemFiles
from avdialog.media.audio import load_sound
from avdialog.media.container import open_container
from avdialog.media.decoder import needs_decoder
from avdialog.media.files import CONVERT_HINT, MediaFile, UnreadableError
from avdialog.media.images import encode_jpegs
from avdialog.media.sound import Samples
from avdialog.media.video import has_sound, stream_soundtrack
from avdialog.media.video_track import EPSILON, FrameConverter, VideoTrack
from avdialog.models.base import AudioChunk, StreamInput, TimedFrame, TimedText
from avdialog.protocols.base import TAIL
from avdialog.protocols.duplex.transcripts import timed_words

_NO_TRANSCRIPT = "the model cannot hear, and the instance has sound but no transcript"
_IN_MEMORY, _BUFFER = 4 * 1024**2, 256 * 1024


@dataclass(frozen=True)
class StreamFormat:
    """The media to prepare for a model, and their format. `reads` asks for the transcript."""

    hears: bool
    sees: bool
    reads: bool
    rate: int
    fps: float
    max_side: int | None


class StreamBuffer:
    """An instance's audio samples and JPEG frames. Long ones spill to temporary files."""

    def __init__(self, duration: float, stream_format: StreamFormat) -> None:
        self.duration, self.stream_format = duration, stream_format
        #: When listening ends.
        self.end = round(duration + TAIL, 6)
        self.has_sound = False
        self.words: list[TimedText] = []
        self.notes: list[str] = []
        self._sound = SpooledTemporaryFile(_IN_MEMORY, buffering=_BUFFER)  # noqa: SIM115
        self._pictures = SpooledTemporaryFile(_IN_MEMORY, buffering=_BUFFER)  # noqa: SIM115
        #: Each frame's place and size in `_pictures`.
        self._frames: list[tuple[int, int]] = []

    def load(self, inputs: Mapping[str, Any], files: ItemFiles) -> None:
        """Decode, resample and encode the instance's media. It blocks, so run it in a thread."""
        stream_format = self.stream_format
        audio, video = (next(iter(files.get(name, ())), None) for name in ("audio", "video"))
        video = video and (video.resolved() if stream_format.sees or not audio else video)
        if stream_format.reads and inputs.get("transcript") is not None:
            self.words = [w for w in timed_words(inputs["transcript"]) if w.time <= self.end]
        elif stream_format.hears or stream_format.reads:
            source = audio or (video if video and has_sound(video.long()) else None)
            if source and stream_format.hears:
                self.add_audio(_audio_pieces(source, stream_format.rate))
            elif source:
                self.notes.append(_NO_TRANSCRIPT)
        if video and stream_format.sees:
            self.add_frames(
                _jpegs(video, map(self._time, range(self.frame_count)), stream_format.max_side)
            )

    @property
    def frame_count(self) -> int:
        return max(1, math.ceil(self.duration * self.stream_format.fps - EPSILON))

    def add_audio(self, pieces: Iterable[Samples]) -> None:
        """Append audio, up to the instance's duration."""
        self.has_sound, left = True, round(self.duration * self.stream_format.rate)
        for piece in pieces:
            self._sound.write(np.rint(piece[:left] * 32768).clip(-32768, 32767).astype("<i2").data)
            if (left := left - len(piece)) <= 0:
                return

    def add_frames(self, jpegs: Iterable[bytes]) -> None:
        """Append video frames."""
        for jpeg in jpegs:
            self._frames.append((self._pictures.tell(), self._pictures.write(jpeg)))

    def pcm(self, start: float, end: float) -> bytes:
        """Return the samples between two times, padded with silence."""
        first, stop = (int(time * self.stream_format.rate + 1e-3) for time in (start, end))
        self._sound.seek(2 * first)
        return self._sound.read(2 * (stop - first)).ljust(2 * (stop - first), b"\0")

    def frames_until(self, time: float, count: int) -> list[TimedFrame]:
        """Return the latest `count` frames at or before `time`."""
        stop = min(len(self._frames), int(time * self.stream_format.fps + EPSILON) + 1)
        return [self._frame(number) for number in range(max(0, stop - count), stop)]

    def events(self, chunk: float, *, sound_first: bool) -> Iterator[StreamInput]:
        """Yield all audio, frames and text in time order.

        `sound_first` is for servers that refuse a frame before any audio.
        """
        chunks = self._chunks(chunk)
        if sound_first:
            yield next(chunks)
        others: Sequence[Iterable[StreamInput]] = (
            map(self._frame, range(len(self._frames))),
            self.words,
        )
        yield from heapq.merge(*others, chunks, key=lambda each: each.time)

    def close(self) -> None:
        self._sound.close()
        self._pictures.close()

    def _chunks(self, seconds: float) -> Iterator[AudioChunk]:
        start = 0.0
        for number in range(1, math.ceil(self.end / seconds - EPSILON) + 1):
            time = round(number * seconds, 6)
            yield AudioChunk(time, self.pcm(start, time))
            start = time

    def _time(self, number: int) -> float:
        return round(number / self.stream_format.fps, 6)

    def _frame(self, number: int) -> TimedFrame:
        place, size = self._frames[number]
        self._pictures.seek(place)
        return TimedFrame(self._time(number), self._pictures.read(size))


def _audio_pieces(file: MediaFile, rate: int) -> Iterator[Samples]:
    if needs_decoder(file.name, "audio"):
        yield from stream_soundtrack(file, rate)
        return
    samples = load_sound(file).mono().resampled(rate).samples[0]
    yield from (samples[at : at + 10 * rate] for at in range(0, len(samples), 10 * rate))


def _jpegs(file: MediaFile, times: Iterable[float], max_side: int | None) -> Iterator[bytes]:
    """Yield the frame on screen at each time, which is never one that appears later."""
    with open_container(file.long()) as container:
        track = VideoTrack(container)
        converter = FrameConverter(track.parameters, track.pixel_aspect, max_side)
        frames, jpeg = track.every_frame(), b""
        if (upcoming := next(frames, None)) is None:
            raise UnreadableError(
                f"its video stream holds no frame that can be decoded. {CONVERT_HINT}"
            )
        zero = upcoming[0]
        for time in times:
            shown = None
            while upcoming and upcoming[0] - zero <= time + EPSILON:
                shown, upcoming = upcoming[1], next(frames, None)
            if shown is not None:
                [jpeg] = encode_jpegs([converter.to_image(shown)])
            yield jpeg
