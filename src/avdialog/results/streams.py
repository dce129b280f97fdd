"""A streamed item's input and the model's speech as one sound, for a page."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from avdialog.base.writing import digest
from avdialog.benchmarks.shown import Timeline
from avdialog.data.dataset import Files
from avdialog.media.audio import load_sound
from avdialog.media.decoder import check_decoder
from avdialog.media.sound import Sound
from avdialog.media.video import load_soundtrack
from avdialog.results.playable import Store
from avdialog.runs.audio import RunAudio

_RATE = 16_000
#: What stands for speech that is text alone.
_HUM_HERTZ, _HUM_LEVEL = 330, 0.04
#: A timeline goes no further than this past its input, whatever a prediction claims.
_MOST_OVERHANG = 60


def seconds_of(timeline: Timeline) -> float:
    ends = [span.end for lane in timeline.lanes.values() for span in lane]
    length: float = timeline.item.inputs["duration"]
    return min(max([length, *ends]), length + _MOST_OVERHANG)


def write_mix(timeline: Timeline, given: Files, audio: RunAudio, store: Store) -> str | None:
    """The sound's address. It holds the input, so `store` must be the one for the input."""
    recording, video = (next(iter(given.get(kind, ())), None) for kind in ("audio", "video"))
    speech = audio.file(timeline.audio) if timeline.audio else None
    if not (recording or video or speech):
        return None
    contents = [file and file.content_hash() for file in (recording, video, speech)]
    # FLAC is exact in time, as a lossy codec's start is not, and silence costs it nothing.
    suffix = "flac" if find_spec("torchcodec") else "wav"

    def write(path: Path) -> None:
        heard = load_sound(recording) if recording else load_soundtrack(video) if video else None
        _write(_mixed(timeline, heard, load_sound(speech) if speech else None), path)

    return store.made(
        f"{digest([contents, seconds_of(timeline), timeline.spoken])}.{suffix}", write
    )


def _mixed(timeline: Timeline, heard: Sound | None, said: Sound | None) -> Sound:
    """Both from time 0, which is the clock that they share."""
    wave = np.zeros(round(seconds_of(timeline) * _RATE), np.float32)
    for sound in filter(None, (heard, said)):
        samples = sound.mono().resampled(_RATE).samples[0, : len(wave)]
        wave[: len(samples)] += samples
    for start, end in () if said else timeline.spoken:
        stretch = wave[round(start * _RATE) : round(end * _RATE)]
        stretch += _HUM_LEVEL * np.sin(2 * np.pi * _HUM_HERTZ / _RATE * np.arange(len(stretch)))
    return Sound(wave[None] / np.abs(wave).max(initial=1), _RATE)


def _write(sound: Sound, path: Path) -> None:
    if path.suffix == ".wav":
        path.write_bytes(sound.wav())
    else:
        check_decoder()
        import torch
        from torchcodec.encoders import AudioEncoder

        AudioEncoder(torch.from_numpy(sound.samples), sample_rate=sound.rate).to_file(path)
