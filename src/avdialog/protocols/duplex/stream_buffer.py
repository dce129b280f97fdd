"""An instance's media, decoded and buffered before its clock starts."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise
from typing import Any

import numpy as np

from avdialog.data.dataset import ItemFiles
from avdialog.media.noise import Noise, with_noise
from avdialog.media.prepared import has_sound
from avdialog.media.sound import Samples
from avdialog.media.store import Part
from avdialog.media.streams import stream_jpegs, stream_pcm
from avdialog.media.video_track import EPSILON
from avdialog.models.base import AudioChunk, StreamInput, TimedFrame, TimedText
from avdialog.protocols.base import TAIL
from avdialog.protocols.duplex.transcripts import timed_words
from avdialog.scoring.cues import Timeline

_NO_TRANSCRIPT = "the model cannot hear, and the instance has sound but no transcript"
_PIECE_SECONDS = 60


@dataclass(frozen=True)
class StreamFormat:
    """The media to prepare for a model, and their format. `reads` asks for the transcript."""

    hears: bool
    sees: bool
    reads: bool
    rate: int
    fps: float
    max_side: int | None
    noise: Noise | None = None


class StreamBuffer:
    """An instance's audio samples and JPEG frames, which are read from disk as they are sent.

    It holds them on the media's clock, and gives them on the stream's.
    """

    def __init__(self, inputs: Mapping[str, Any], stream_format: StreamFormat) -> None:
        self._inputs, self.stream_format = inputs, stream_format
        #: As far as the current attempt has played it.
        self.timeline = Timeline.of(inputs)
        self.notes: list[str] = []
        self.sound: Part | None = None
        self.frames: Sequence[Part] = ()
        self._words: list[TimedText] = []
        self._noise: Samples | None = None
        # Each cued event begins with a frame, so that its picture comes with its sound.
        edges = [0, *(event.start for event in self.timeline.events), inputs["duration"]]
        self.frame_times = [
            round(start + number / stream_format.fps, 6)
            for start, end in pairwise(edges)
            for number in range(max(1, math.ceil((end - start) * stream_format.fps - EPSILON)))
        ]

    def load(self, files: ItemFiles, seed: str) -> None:
        """Decode, resample and encode the instance's media. It blocks, so run it in a thread."""
        inputs, stream_format = self._inputs, self.stream_format
        audio, video = (next(iter(files.get(name, ())), None) for name in ("audio", "video"))
        video = video and (video.resolved() if stream_format.sees or not audio else video)
        if stream_format.reads and inputs.get("transcript") is not None:
            self._words = [w for w in timed_words(inputs["transcript"]) if w.time <= self.end]
        elif stream_format.hears or stream_format.reads:
            source = audio or (video if video and has_sound(video.long()) else None)
            if source and stream_format.hears:
                self.sound = stream_pcm(source, stream_format.rate, self.duration)
            elif source:
                self.notes.append(_NO_TRANSCRIPT)
        if self.sound is not None and stream_format.noise:
            starts = range(0, math.ceil(self.duration), _PIECE_SECONDS)
            pcm = (self.pcm(at, min(at + _PIECE_SECONDS, self.duration)) for at in starts)
            self._noise = stream_format.noise.loop(map(_samples, pcm), stream_format.rate, seed)
        if video and stream_format.sees:
            self.frames = stream_jpegs(video, self.frame_times, stream_format.max_side)

    def rewind(self) -> None:
        """Forget when the cued events played, for another attempt."""
        self.timeline = Timeline(self.timeline.events)

    @property
    def duration(self) -> float:
        """When the media ends. It comes sooner with each cued event that the model sets off."""
        length: float = self._inputs["duration"]
        return self.timeline.played(length) if self.timeline.starts else length

    @property
    def end(self) -> float:
        """When listening ends."""
        return round(self.duration + TAIL, 6)

    @property
    def has_sound(self) -> bool:
        return self.sound is not None

    def pcm(self, start: float, end: float) -> bytes:
        """Return the samples between two times, padded with silence."""
        first, pcm = self._sample(start), b""
        for begin, stop in self.timeline.media_spans(start, end):
            size = 2 * (self._sample(self.timeline.played(stop)) - first) - len(pcm)
            read = self.sound.read(2 * self._sample(begin), size) if self.sound else b""
            pcm += read.ljust(size, b"\0")
        if self._noise is None:
            return pcm
        mixed = with_noise(_samples(pcm), self._noise, first)
        return bytes(np.rint(mixed).clip(-32768, 32767).astype("<i2").data)

    def frames_until(self, time: float, most: int) -> list[TimedFrame]:
        """Return the latest `most` frames at or before `time`."""
        stop = bisect_right(self.frame_times, time + EPSILON, key=self.timeline.played)
        latest = filter(None, map(self._frame, reversed(range(min(stop, len(self.frames))))))
        return list(islice(latest, most))[::-1]

    def words_between(self, start: float, end: float) -> list[TimedText]:
        """Return the words of the transcript that end after `start`, and by `end`."""
        timeline = self.timeline
        first, stop = (
            bisect_right(self._words, time, key=lambda word: timeline.played(word.time))
            for time in (start, end)
        )
        heard = (word for word in self._words[first:stop] if not timeline.is_skipped(word.time))
        return [TimedText(timeline.played(word.time), word.text) for word in heard]

    def events(
        self, chunk: float, follow: Callable[[float], None], *, sound_first: bool
    ) -> Iterator[StreamInput]:
        """Yield all audio, frames and text in time order.

        `follow` is told the end of each chunk before it is read, and may start a cued event by
        then. `sound_first` is for servers that refuse a frame before any audio.
        """
        start, shown = 0.0, 0
        for number in count(1):
            follow(time := round(number * chunk, 6))
            if start >= self.end - EPSILON:
                return
            first = shown
            while shown < len(self.frames) and self._played_frame_time(shown) <= time:
                shown += 1
            frames = filter(None, map(self._frame, range(first, shown)))
            words = self.words_between(start if number > 1 else -1, time) if self._words else ()
            others: list[StreamInput] = list(heapq.merge(frames, words, key=lambda each: each.time))
            sound = AudioChunk(time, self.pcm(start, time))
            yield from (sound, *others) if sound_first and number == 1 else (*others, sound)
            start = time

    def close(self) -> None:
        self.sound, self.frames = None, ()

    def _sample(self, time: float) -> int:
        return int(time * self.stream_format.rate + 1e-3)

    def _played_frame_time(self, number: int) -> float:
        return self.timeline.played(self.frame_times[number])

    def _frame(self, number: int) -> TimedFrame | None:
        if self.timeline.is_skipped(self.frame_times[number]):
            return None
        return TimedFrame(self._played_frame_time(number), self.frames[number].read())


def _samples(pcm: bytes) -> Samples:
    return np.frombuffer(pcm, "<i2").astype(np.float32)
