"""Decoding a container's sound, with every sample at its own time."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avdialog.media.container import CORRUPT, Container, Packets, check_duration, no_decoder
from avdialog.media.reading import CONVERT, Unreadable, damaged, truncated
from avdialog.media.sound import Samples, Sound, check_size, to_float

_log = logging.getLogger(__name__)

# Timestamps jitter, most of all in browsers. Following them more closely would add clicks.
_JITTER = 0.04
# A soundtrack that steps back further than this has restarted its clock.
_RESTART = 1.0
# Formats without an index hold tags and cut packets between their good ones.
_STRAY_PACKETS = 4


@dataclass
class _Run:
    """Samples that follow one another with no gap and no change of format."""

    start: float
    rate: int
    channels: int
    length: int = 0
    blocks: list[Any] = field(default_factory=list)

    @property
    def end(self) -> float:
        return self.start + self.length / self.rate


def decode_audio(
    container: Container, origin: float | None = None, shifts: Sequence[float] = ()
) -> Sound:
    """The sound from time `origin` on the container's clock, or from its first sample."""
    runs = _runs(container, shifts, in_sync=origin is not None)
    if not runs:
        raise Unreadable(f"its audio stream holds no sound that can be decoded. {CONVERT}")
    _check_complete(container, runs[-1].end - runs[0].start)
    origin = runs[0].start if origin is None else origin
    rate, channels = max(run.rate for run in runs), max(run.channels for run in runs)
    end = max(run.end for run in runs)
    length = round((end - origin) * rate)
    if length <= 0:
        raise Unreadable("its sound ends before its picture begins. Correct its timestamps.")
    check_duration(end - origin)
    check_size(channels, length, rate)

    samples = np.zeros((channels, length), np.float32)
    lost = 0
    for run in runs:
        container.check_deadline()
        block = _joined(run, rate)
        at = round((run.start - origin) * rate)
        early = max(0, -at)
        lost += int((np.abs(block[:, :early]) > 0.001).any(axis=0).sum())
        block = block[:, early : length - at]
        rows = channels if run.channels == 1 else run.channels
        samples[:rows, at + early : at + early + block.shape[1]] = block
    if lost > 0.25 * rate:
        _log.warning(
            "%s: %.1f s of sound before the first frame is left out.", container.name, lost / rate
        )
    return Sound(samples, rate)


def _joined(run: _Run, rate: int) -> Samples:
    raw = np.concatenate(run.blocks, axis=1)
    run.blocks.clear()
    # One copy fewer for the usual case, which can be an hour long.
    samples = raw if raw.dtype == np.float32 and np.isfinite(raw.sum()) else to_float(raw)
    return Sound(samples, run.rate).resampled(rate).samples


def _runs(container: Container, shifts: Sequence[float], *, in_sync: bool) -> list[_Run]:
    runs: list[_Run] = []
    total, rebase = 0, 0.0
    for frame in _frames(container, shifts):
        block = frame.data.numpy()
        channels, length = block.shape
        total += length
        check_size(channels, total, frame.sample_rate)
        expected = runs[-1].end if runs else 0.0
        start = expected if math.isnan(frame.pts_seconds) else frame.pts_seconds + rebase
        if runs and start < expected - _RESTART:
            rebase += expected - start
            start = expected
        elif runs and not in_sync:
            start = max(start, expected)  # With no picture to keep up with, nothing is overwritten.
        same_format = runs and (runs[-1].rate, runs[-1].channels) == (frame.sample_rate, channels)
        if not same_format or abs(start - expected) > _JITTER:
            runs.append(_Run(start, frame.sample_rate, channels))
        runs[-1].blocks.append(block)
        runs[-1].length += length
    return [run for run in runs if run.length]


def _frames(container: Container, shifts: Sequence[float]) -> Iterator[Any]:
    from torchcodec.decoders import AudioPacketDecoder

    packets = Packets(container, container.audio, shifts)
    try:
        decoder = AudioPacketDecoder(packets.parameters)
    except RuntimeError as error:
        raise no_decoder(container.audio) from error
    indexed = container.layout in ("mp4", "matroska")
    allowed = 0 if indexed or container.audio.codec == "flac" else _STRAY_PACKETS
    failed = 0
    for packet in packets:
        if indexed and packet.flags & CORRUPT:
            raise truncated("a packet of its sound is incomplete")
        try:
            yield from decoder.decode(packet)
        except RuntimeError as error:
            failed += 1
            if failed > allowed:
                raise damaged("part of its sound is missing or cannot be decoded") from error
    yield from decoder.drain()
    if failed:
        _log.warning("%s: skipped %d unreadable audio packet(s).", container.name, failed)


def _check_complete(container: Container, seconds: float) -> None:
    stated = container.audio.duration_seconds_from_header
    # An MP3 counts its encoder's padding, which is up to 0.3 s at 8 kHz.
    slack = 2400 / container.audio.sample_rate if container.audio.codec == "mp3" else 0.01
    if container.layout == "counted" and stated and seconds < stated - slack:
        raise truncated(f"it has {seconds:.2f} s of the {stated:.2f} s that its header states")
