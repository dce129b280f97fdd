"""An instance's media, decoded and buffered before its clock starts."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.data.dataset import ItemFiles
from avdialog.media.prepared import has_sound
from avdialog.media.store import Part
from avdialog.media.streams import stream_jpegs, stream_pcm
from avdialog.media.video_track import EPSILON
from avdialog.models.base import AudioChunk, StreamInput, TimedFrame, TimedText
from avdialog.protocols.base import TAIL
from avdialog.protocols.duplex.transcripts import timed_words

_NO_TRANSCRIPT = "the model cannot hear, and the instance has sound but no transcript"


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
    """An instance's audio samples and JPEG frames, which are read from disk as they are sent."""

    def __init__(self, duration: float, stream_format: StreamFormat) -> None:
        self.duration, self.stream_format = duration, stream_format
        #: When listening ends.
        self.end = round(duration + TAIL, 6)
        self.words: list[TimedText] = []
        self.notes: list[str] = []
        self.sound: Part | None = None
        self.frames: Sequence[Part] = ()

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
                self.sound = stream_pcm(source, stream_format.rate, self.duration)
            elif source:
                self.notes.append(_NO_TRANSCRIPT)
        if video and stream_format.sees:
            times = [self._time(number) for number in range(self.frame_count)]
            self.frames = stream_jpegs(video, times, stream_format.max_side)

    @property
    def has_sound(self) -> bool:
        return self.sound is not None

    @property
    def frame_count(self) -> int:
        return max(1, math.ceil(self.duration * self.stream_format.fps - EPSILON))

    def pcm(self, start: float, end: float) -> bytes:
        """Return the samples between two times, padded with silence."""
        first, stop = (int(time * self.stream_format.rate + 1e-3) for time in (start, end))
        size = 2 * (stop - first)
        return (self.sound.read(2 * first, size) if self.sound else b"").ljust(size, b"\0")

    def frames_until(self, time: float, count: int) -> list[TimedFrame]:
        """Return the latest `count` frames at or before `time`."""
        stop = min(len(self.frames), int(time * self.stream_format.fps + EPSILON) + 1)
        return [self._frame(number) for number in range(max(0, stop - count), stop)]

    def events(self, chunk: float, *, sound_first: bool) -> Iterator[StreamInput]:
        """Yield all audio, frames and text in time order.

        `sound_first` is for servers that refuse a frame before any audio.
        """
        chunks = self._chunks(chunk)
        if sound_first:
            yield next(chunks)
        others: Sequence[Iterable[StreamInput]] = (
            map(self._frame, range(len(self.frames))),
            self.words,
        )
        yield from heapq.merge(*others, chunks, key=lambda each: each.time)

    def close(self) -> None:
        self.sound, self.frames = None, ()

    def _chunks(self, seconds: float) -> Iterator[AudioChunk]:
        start = 0.0
        for number in range(1, math.ceil(self.end / seconds - EPSILON) + 1):
            time = round(number * seconds, 6)
            yield AudioChunk(time, self.pcm(start, time))
            start = time

    def _time(self, number: int) -> float:
        return round(number / self.stream_format.fps, 6)

    def _frame(self, number: int) -> TimedFrame:
        return TimedFrame(self._time(number), self.frames[number].read())
