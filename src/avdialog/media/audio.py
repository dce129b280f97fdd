"""Audio decoding from audio and video files, with every sample placed by its timestamp."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from avdialog.media.container import CORRUPT, Container, Packets, check_duration, no_decoder_error
from avdialog.media.files import (
    CONVERT_HINT,
    MediaFile,
    UnreadableError,
    damaged_error,
    open_media,
    truncated_error,
)
from avdialog.media.sound import Samples, Sound, check_size, to_float
from avdialog.media.wav import is_wav, parse_wav

_log = logging.getLogger(__name__)

NO_AUDIO_STREAM = "it has no audio stream. Give a file with sound."
NO_SOUND = f"its audio stream holds no sound that can be decoded. {CONVERT_HINT}"
ENDS_BEFORE_PICTURE = "its sound ends before its picture begins. Correct its timestamps."

# Timestamps jitter, most of all in browsers. Following them more closely would add clicks.
_JITTER = 0.04
# A soundtrack that steps back further than this has restarted its clock.
RESTART_SECONDS = 1.0
# Formats without an index hold tags and cut packets between their good ones.
_STRAY_PACKETS = 4


# Writing a sound in 16 bits moves a sample by up to one step.
_PCM16_TOLERANCE = 1.5 / 32768
# Programs differ on whether an encoder's padding belongs to a sound. It is at most this long.
_PADDING_SAMPLES = 2048


class AudioBlock(NamedTuple):
    """Raw samples, shaped (channels, n), that start `offset` samples into a gapless run."""

    run_start: float
    offset: int
    rate: int
    data: Any

    @property
    def end(self) -> float:
        return self.run_start + (self.offset + int(self.data.shape[1])) / self.rate


@dataclass
class _SampleRun:
    """Samples that follow one another with no gap and no change of format."""

    start: float
    rate: int
    channels: int
    length: int = 0
    blocks: list[Any] = field(default_factory=list)

    @property
    def end(self) -> float:
        return self.start + self.length / self.rate


def load_sound(file: MediaFile) -> Sound:
    """Decode all of a file's audio, keeping its sample rate and channels."""
    with open_media(file) as stream:
        if is_wav(stream.read(12)):
            stream.seek(0)
            wav = parse_wav(stream.read())
            if not wav.is_compressed:
                return wav.decode()
        container = Container(file.name, stream)
        if container.audio is None:
            raise UnreadableError(NO_AUDIO_STREAM)
        return decode_audio(container)


def plain_wav(file: MediaFile) -> bytes | None:
    """Return the file's bytes if it is an intact, in-phase, 16-bit PCM WAV, or else None."""
    with open_media(file) as stream:
        if not is_wav(stream.read(12)):
            return None
        stream.seek(0)
        data = stream.read()
        try:
            wav = parse_wav(data)
        except UnreadableError:
            return None  # `load_sound` says what is wrong with it.
        if not wav.is_plain:
            return None
        return data if wav.channels == 1 or (sound := wav.decode()).in_phase() is sound else None


def is_copy(recording: Sound, original: Sound) -> bool:
    """Return whether `recording` equals `original`, or its mono mix, to 16-bit precision."""
    samples_a = recording.samples
    samples_b = (original.mono() if len(samples_a) == 1 else original).samples
    if (recording.rate, len(samples_a)) != (original.rate, len(samples_b)):
        return False
    if abs(samples_a.shape[1] - samples_b.shape[1]) > _PADDING_SAMPLES:
        return False
    shared = min(samples_a.shape[1], samples_b.shape[1])
    difference = samples_a[:, :shared].clip(-1, 1) - samples_b[:, :shared].clip(-1, 1)
    return all(
        np.abs(each).max(initial=0) <= _PCM16_TOLERANCE
        for each in (difference, samples_a[:, shared:])
    )


def decode_audio(
    container: Container, origin: float | None = None, shifts: Sequence[float] = ()
) -> Sound:
    """Decode the audio from `origin` on the container's clock, or from its first sample."""
    runs = _decode_runs(container, shifts, in_sync=origin is not None)
    if not runs:
        raise UnreadableError(NO_SOUND)
    check_complete(container, runs[-1].end - runs[0].start)
    origin = runs[0].start if origin is None else origin
    rate, channels = max(run.rate for run in runs), max(run.channels for run in runs)
    end = max(run.end for run in runs)
    length = round((end - origin) * rate)
    if length <= 0:
        raise UnreadableError(ENDS_BEFORE_PICTURE)
    check_duration(end - origin)
    check_size(channels, length, rate)

    samples = np.zeros((channels, length), np.float32)
    lost = 0
    for run in runs:
        container.check_deadline()
        block = _run_samples(run, rate)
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


def _run_samples(run: _SampleRun, rate: int) -> Samples:
    raw = np.concatenate(run.blocks, axis=1)
    run.blocks.clear()
    # One copy fewer for the usual case, which can be an hour long.
    samples = raw if raw.dtype == np.float32 and np.isfinite(raw.sum()) else to_float(raw)
    return Sound(samples, run.rate).resampled(rate).samples


def _decode_runs(
    container: Container, shifts: Sequence[float], *, in_sync: bool
) -> list[_SampleRun]:
    runs: list[_SampleRun] = []
    total = 0
    for block in place_frames(decode_audio_frames(container, shifts), in_sync=in_sync):
        channels, length = block.data.shape
        total += length
        check_size(channels, total, block.rate)
        if not block.offset:
            runs.append(_SampleRun(block.run_start, block.rate, channels))
        runs[-1].blocks.append(block.data)
        runs[-1].length += length
    return runs


def place_frames(
    frames: Iterable[Any], *, in_sync: bool, first: float | None = None
) -> Iterator[AudioBlock]:
    """Yield decoded frames as blocks with positions. `first` overrides the first timestamp."""
    last: AudioBlock | None = None
    rebase = 0.0
    for frame in frames:
        data, rate = frame.data.numpy(), frame.sample_rate
        if not data.shape[1]:
            continue
        expected = last.end if last else 0.0
        start = expected if math.isnan(frame.pts_seconds) else frame.pts_seconds + rebase
        if last is None:
            start = start if first is None else first
        elif start < expected - RESTART_SECONDS:
            rebase += expected - start
            start = expected
        elif not in_sync:
            start = max(start, expected)  # With no picture to keep up with, nothing is overwritten.
        same_format = last and (last.rate, len(last.data)) == (rate, len(data))
        if last and same_format and abs(start - expected) <= _JITTER:
            last = AudioBlock(last.run_start, last.offset + last.data.shape[1], rate, data)
        else:
            last = AudioBlock(start, 0, rate, data)
        yield last


def decode_audio_frames(
    container: Container, shifts: Sequence[float], seek: float | None = None
) -> Iterator[Any]:
    """Yield the audio stream's decoded frames, from the start or from time `seek`."""
    from torchcodec.decoders import AudioPacketDecoder

    packets = Packets(container, container.audio, shifts)
    try:
        decoder = AudioPacketDecoder(packets.parameters)
    except RuntimeError as error:
        raise no_decoder_error(container.audio) from error
    if seek is not None:
        packets.seek(seek)
    indexed = container.is_indexed
    allowed = 0 if indexed or container.audio.codec == "flac" else _STRAY_PACKETS
    failed = 0
    for packet in packets:
        if indexed and packet.flags & CORRUPT:
            raise truncated_error("a packet of its sound is incomplete")
        try:
            yield from decoder.decode(packet)
        except RuntimeError as error:
            failed += 1
            if failed > allowed:
                raise damaged_error("part of its sound is missing or cannot be decoded") from error
    yield from decoder.drain()
    if failed:
        _log.warning("%s: skipped %d unreadable audio packet(s).", container.name, failed)


def check_complete(container: Container, seconds: float) -> None:
    """Raise if fewer seconds were decoded than a header with an exact length states."""
    stated = container.audio.duration_seconds_from_header
    # An MP3 counts its encoder's padding, which is up to 0.3 s at 8 kHz.
    slack = 2400 / container.audio.sample_rate if container.audio.codec == "mp3" else 0.01
    if container.layout == "counted" and stated and seconds < stated - slack:
        raise truncated_error(
            f"it has {seconds:.2f} s of the {stated:.2f} s that its header states"
        )
