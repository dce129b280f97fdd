"""A recording's sound in bounded memory: streamed in pieces, or cut to spans."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import numpy as np

from avdialog.media.audio import (
    ENDS_BEFORE_PICTURE,
    NO_AUDIO_STREAM,
    NO_SOUND,
    RESTART_SECONDS,
    AudioBlock,
    check_complete,
    decode_audio_frames,
    place_frames,
)
from avdialog.media.container import Container, check_duration
from avdialog.media.files import UnreadableError
from avdialog.media.sampling import Spans, merge_spans
from avdialog.media.sound import Samples, Sound, check_size, to_float
from avdialog.media.video_track import EPSILON, VideoTrack

_PIECE_SECONDS = 10
# Decoding this many seconds is as cheap as a seek, and needs no trust in timestamps.
_MIN_SEEK_SECONDS = 60
# A decoder is wrong for its first frames after a seek.
_PREROLL_SECONDS, _SETTLING_FRAMES, _CHECKED_FRAMES = 6, 4, 32
# Matroska rounds each timestamp to a millisecond.
_ROUNDING = 0.0015


class Soundtrack:
    """A reader of a container's audio in bounded memory.

    Times are in seconds from the first frame or, without a picture, the first sample.
    """

    def __init__(self, container: Container) -> None:
        if container.audio is None:
            raise UnreadableError(NO_AUDIO_STREAM)
        self._container = container
        self._in_sync = container.video is not None
        track = VideoTrack(container) if self._in_sync else None
        origin = track.origin if track else None
        self._shifts = track.shifts() if track else []
        self._opening = list(islice(self._blocks(), _SETTLING_FRAMES))
        if not self._opening:
            raise UnreadableError(NO_SOUND)
        self._zero = self._opening[0].run_start if origin is None else origin

    def end(self) -> float:
        """Return the time at which the audio ends."""
        stated = self._container.stated_end(self._container.audio)
        return max(block.end for block in self._blocks_from(stated)) - self._zero

    def pieces(self, rate: int) -> Iterator[Samples]:
        """Yield the audio as mono pieces at `rate`, with gaps filled by silence."""
        # A run may step back over the one before it, so the last second is held back.
        size, held = _PIECE_SECONDS * rate, math.ceil(RESTART_SECONDS * rate) + 1
        buffer, emitted = np.zeros(2 * size + held, np.float32), 0
        filled = 0
        for at, samples in self._resampled(rate):
            check_duration((at + len(samples)) / rate)
            samples, at = samples[max(0, emitted - at) :], max(at, emitted)
            while at - emitted >= size + held:
                yield buffer[:size].copy()
                buffer = np.concatenate([buffer[size:], np.zeros(size, np.float32)])
                emitted += size
            buffer[at - emitted : at - emitted + len(samples)] = samples
            filled = max(filled, at + len(samples))
        if not filled:
            raise UnreadableError(ENDS_BEFORE_PICTURE)
        check_complete(self._container, filled / rate)
        for at in range(0, filled - emitted, size):
            yield buffer[at : min(at + size, filled - emitted)]

    def cut(self, spans: Spans) -> Sound:
        """Return the samples in these half-open spans, joined, with gaps filled by silence."""
        return next(self.cut_each([spans]))

    def cut_each(self, excerpts: Sequence[Spans]) -> Iterator[Sound]:
        """Yield the sound of each of several excerpts. What they share is decoded once."""
        decoded = {
            span: _runs_in(self._blocks_until(*span), *span, self._zero)
            for span in merge_spans(chain.from_iterable(excerpts))
        }
        for spans in excerpts:
            span_runs = []
            for start, end in spans:
                runs = next(runs for (a, b), runs in decoded.items() if a <= start and end <= b)
                span_runs.append(_runs_in(runs, start, end, 0))
            yield self._join(spans, span_runs)

    def _join(self, spans: Spans, span_runs: Sequence[Sequence[AudioBlock]]) -> Sound:
        blocks = [self._opening[0], *chain.from_iterable(span_runs)]
        rate, channels = max(b.rate for b in blocks), max(len(b.data) for b in blocks)
        bounds = [(_sample_index(start, rate), _sample_index(end, rate)) for start, end in spans]
        check_size(channels, sum(stop - first for first, stop in bounds), rate)
        joined = np.zeros((channels, sum(stop - first for first, stop in bounds)), np.float32)
        offset = 0
        for (first, stop), runs in zip(bounds, span_runs, strict=True):
            part, offset = joined[:, offset : offset + stop - first], offset + stop - first
            for run in runs:
                # Resample after cutting, or the filter would smear later audio into the span.
                samples = Sound(run.data, run.rate).resampled(rate).samples
                at = max(0, round(run.run_start * rate) - first)
                samples = samples[:, : max(0, stop - first - at)]
                rows = channels if len(samples) == 1 else len(samples)
                part[:rows, at : at + samples.shape[1]] = samples
        return Sound(joined, rate)

    def _resampled(self, rate: int) -> Iterator[tuple[int, Samples]]:
        """Yield mono pieces at `rate`, each with the index of its first sample."""
        for (start, own_rate, _), blocks in groupby(self._blocks(), _run_key):
            at = round((start - self._zero) * rate)
            for samples in _resample_run(blocks, own_rate, rate):
                yield at, samples
                at += len(samples)

    def _blocks(self) -> Iterator[AudioBlock]:
        frames = decode_audio_frames(self._container, self._shifts)
        return place_frames(frames, in_sync=self._in_sync)

    def _blocks_until(self, start: float, end: float) -> Iterator[AudioBlock]:
        for block in self._blocks_from(self._zero + start):
            yield block
            if block.end > self._zero + end + RESTART_SECONDS:
                return

    def _blocks_from(self, time: float) -> Iterator[AudioBlock]:
        """Return the blocks from some point before `time` on the container's clock.

        Samples are placed by counting them, and a seek finds them by timestamp. So it seeks
        only where the timestamps lie on the regular grid that the file's first packets set.
        """
        if not self._container.is_indexed or time - self._zero < _MIN_SEEK_SECONDS:
            return self._blocks()
        frames = decode_audio_frames(self._container, self._shifts, seek=time - _PREROLL_SECONDS)
        try:
            checked = list(islice(frames, _SETTLING_FRAMES, _SETTLING_FRAMES + _CHECKED_FRAMES))
        except (RuntimeError, UnreadableError):
            return self._blocks()
        reference = self._opening[-1]
        step = reference.data.shape[1] / reference.rate
        if len(checked) < _CHECKED_FRAMES or not checked[0].pts_seconds <= time - RESTART_SECONDS:
            return self._blocks()
        first = reference.end + round((checked[0].pts_seconds - reference.end) / step) * step
        if all(abs(f.pts_seconds - first - n * step) <= _ROUNDING for n, f in enumerate(checked)):
            return place_frames(chain(checked, frames), in_sync=self._in_sync, first=first)
        return self._blocks()


def _runs_in(
    blocks: Iterable[AudioBlock], start: float, end: float, zero: float
) -> list[AudioBlock]:
    """Return each gapless run's part of a span, as a float block on a clock from `zero`."""
    runs, total = [], 0
    for (run_start, rate, channels), run in groupby(blocks, _run_key):
        origin = round((run_start - zero) * rate)
        first, stop = (_sample_index(time, rate) - origin for time in (start, end))
        kept, offset = [], None
        for block in run:
            skipped = max(0, first - block.offset)
            if (data := block.data[:, skipped : max(0, stop - block.offset)]).size:
                total += data.shape[1]
                check_size(channels, total, rate)
                kept.append(data)
                offset = block.offset + skipped if offset is None else offset
        if offset is not None:
            samples = to_float(np.concatenate(kept, axis=1))
            runs.append(AudioBlock((origin + offset) / rate, 0, rate, samples))
    return runs


def _run_key(block: AudioBlock) -> tuple[float, int, int]:
    return block.run_start, block.rate, len(block.data)


def _sample_index(time: float, rate: int) -> int:
    """Return the index of the first sample at or after `time`."""
    return math.ceil((time - EPSILON / 10) * rate)


def _resample_run(blocks: Iterable[AudioBlock], source: int, rate: int) -> Iterator[Samples]:
    """Yield one run as mono at `rate`. Pieces are resampled with a margin, to leave no seams."""
    check_size(1, 0, source)
    # Whole seconds, which are a whole number of samples at either rate.
    size, margin = (_PIECE_SECONDS - 2) * source, source
    waiting, count, before = [], 0, 0
    for block in blocks:
        waiting.append(block.data)
        count += block.data.shape[1]
        while count >= before + size + margin:
            raw = np.concatenate(waiting, axis=1)
            samples = _mono(raw[:, : before + size + margin], source, rate)
            yield samples[before * rate // source : (before + size) * rate // source]
            waiting, before = [raw[:, before + size - margin :]], margin
            count = waiting[0].shape[1]
    yield _mono(np.concatenate(waiting, axis=1), source, rate)[before * rate // source :]


def _mono(raw: Samples, source: int, rate: int) -> Samples:
    samples: Samples = Sound(to_float(raw), source).mono().resampled(rate).samples[0]
    return samples
