"""Streamed items for a page: each timeline, with the input and the model's speech as one sound."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import numpy as np

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import progress, say
from avdialog.base.threads import in_parallel
from avdialog.base.writing import digest
from avdialog.benchmarks.interface import Timeline
from avdialog.data.dataset import Files
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.media.video import load_soundtrack
from avdialog.results.gallery import playable
from avdialog.runs.audio import RunAudio

_RATE = 16_000
#: What stands for speech that is text alone.
_HUM_HERTZ, _HUM_LEVEL = 330, 0.04
#: A timeline goes no further than this past its input, whatever a prediction claims.
_MOST_OVERHANG = 60


@dataclass(frozen=True)
class Stream:
    timeline: Timeline
    seconds: float
    sound: str | None = None
    video: str | None = None
    problem: str | None = None

    @property
    def ticks(self) -> range:
        return range(0, int(self.seconds) + 1, 5 * (1 + int(self.seconds) // 60))

    def x(self, seconds: float) -> str:
        return f"{100 * min(seconds / self.seconds, 1):.3f}%"


def write_streams(
    timelines: Sequence[Timeline], files: Callable[[Item], Files], audio: RunAudio, folder: Path
) -> dict[str, list[Stream]]:
    """By task. Media that cannot be had is named on the page, beside its timeline."""
    streams: dict[str, list[Stream]] = defaultdict(list)
    if not timelines:
        return {}
    lacking = None
    if with_media := next((each.item for each in timelines if _has_media(each.item)), None):
        try:
            files(with_media)
        except InputError as error:
            lacking = str(error).replace("\n", " ")
            say(f"warning: the page has no sound or video: {lacking}")
        except MediaError:
            pass  # It is this one item's.

    def make(timeline: Timeline) -> Stream:
        ends = [span.end for lane in timeline.lanes.values() for span in lane]
        length = timeline.item.inputs["duration"]
        stream = Stream(timeline, min(max([length, *ends]), length + _MOST_OVERHANG))
        try:
            return (
                replace(stream, problem=lacking)
                if lacking
                else _filled(stream, files, audio, folder)
            )
        except (MediaError, InputError) as error:
            return replace(stream, problem=str(error))

    with progress("Mixing", len(timelines)) as advance:
        for stream in in_parallel(make, timelines):
            streams[stream.timeline.item.task].append(stream)
            advance(stream.problem is None)
    return dict(streams)


def mixed(stream: Stream, heard: Sound | None, said: Sound | None) -> Sound:
    """Both from time 0, which is the clock that they share."""
    wave = np.zeros(round(stream.seconds * _RATE), np.float32)
    for sound in filter(None, (heard, said)):
        samples = sound.mono().resampled(_RATE).samples[0, : len(wave)]
        wave[: len(samples)] += samples
    for start, end in () if said else stream.timeline.spoken:
        stretch = wave[round(start * _RATE) : round(end * _RATE)]
        stretch += _HUM_LEVEL * np.sin(2 * np.pi * _HUM_HERTZ / _RATE * np.arange(len(stretch)))
    return Sound(wave[None] / np.abs(wave).max(initial=1), _RATE)


def _has_media(item: Item) -> bool:
    return bool(item.inputs["audio"] or item.inputs["video"])


def _filled(
    stream: Stream, files: Callable[[Item], Files], audio: RunAudio, folder: Path
) -> Stream:
    item, name = stream.timeline.item, stream.timeline.audio
    if not (_has_media(item) or name):
        return stream
    given = files(item) if _has_media(item) else {"audio": (), "video": ()}
    recording, video = (next(iter(given[kind]), None) for kind in ("audio", "video"))
    speech = audio.file(name) if name else None
    contents = [file and file.content_hash() for file in (recording, video, speech)]
    # FLAC is exact in time, as a lossy codec's start is not, and silence costs it nothing.
    suffix = "flac" if find_spec("torchcodec") else "wav"
    path = folder / f"{digest([contents, stream.seconds, stream.timeline.spoken])}.{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.is_file():
        heard = load_sound(recording) if recording else load_soundtrack(video) if video else None
        _write(mixed(stream, heard, load_sound(speech) if speech else None), path)
    # By its content, since two runs' videos may share a name.
    shown = video and MediaFile(f"{contents[1]}{Path(video.name).suffix}", video.source)
    picture = playable("video", shown, folder) if shown else None
    return replace(stream, sound=quote(f"{folder.name}/{path.name}"), video=picture)


def _write(sound: Sound, path: Path) -> None:
    draft = path.with_stem(f".{path.stem}.{id(sound)}")
    if path.suffix == ".wav":
        draft.write_bytes(sound.wav())
    else:
        check_decoder()
        import torch
        from torchcodec.encoders import AudioEncoder

        AudioEncoder(torch.from_numpy(sound.samples), sample_rate=sound.rate).to_file(draft)
    draft.replace(path)
