"""Frames and sound as models are given them, prepared once and kept in the media cache.

Every function takes a whole file or an excerpt, which is read straight from its source. One that
finds its result in the cache imports no decoder.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, astuple, dataclass, replace

import numpy as np
from PIL import Image

from avdialog.base.errors import MediaError
from avdialog.media import store, video
from avdialog.media.audio import is_copy, load_sound
from avdialog.media.excerpt import Source, locate, unwrapped
from avdialog.media.files import MediaFile, open_media
from avdialog.media.images import jpeg_encoder
from avdialog.media.mp4 import plain_mp4
from avdialog.media.sampling import Sampling, split_sound
from avdialog.media.sound import Sound, SoundFormat
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.store import Entry, Made, Part, SharedFile
from avdialog.media.video import Clip, RecordingInfo
from avdialog.media.wav import is_wav


@dataclass(frozen=True)
class StoredMp4:
    """A plain MP4 file with its frame count and, in seconds, the durations of its streams."""

    data: Part
    frames: int
    duration: float
    sound_duration: float


def prepared_jpegs(file: MediaFile, sampling: Sampling) -> Clip[Part]:
    """Return a video's sampled frames as JPEG."""
    return _frames(file, sampling, "jpeg", jpeg_encoder)


def prepared_frames(file: MediaFile, sampling: Sampling) -> Clip[Image.Image]:
    """Return a video's sampled frames as new RGB images, which were stored without loss."""
    clip = _frames(file, sampling, "rgb", lambda: nullcontext(Image.Image.tobytes))
    images = tuple(Image.frombytes("RGB", clip.size, part.read()) for part in clip.frames)
    return Clip(images, clip.size, clip.times, clip.duration, clip.rate, clip.capped)


def prepared_sound(
    file: MediaFile, form: SoundFormat | None = None, *, soundtrack: bool = False
) -> Sound | None:
    """Return a file's sound as new samples, as it is or in `form`.

    A `soundtrack` is on the frames' clock, and None if the video has no sound.
    """

    def convert(sound: Sound) -> Sound:
        return form.apply(sound) if form else sound

    def pack(sound: Sound) -> Made:
        sound = convert(sound)
        return {"rate": sound.rate, "channels": len(sound.samples)}, [sound.samples.tobytes()]

    if not soundtrack and is_wav_file(file):  # which is read as fast as an entry
        return convert(load_sound(file))
    entry = _sound(file, ["samples", form and astuple(form)], pack, soundtrack=soundtrack)
    if not entry.parts:
        return None
    samples = np.frombuffer(entry.parts[0].read(), np.float32).copy()
    return Sound(samples.reshape(entry.facts["channels"], -1), entry.facts["rate"])


def prepared_wavs(
    file: MediaFile, form: SoundFormat, *, soundtrack: bool, cuts: Sequence[float] = ()
) -> list[tuple[Part, float]]:
    """Return a file's sound as WAV files with their seconds: one, or one for each frame's time."""

    def pack(sound: Sound) -> Made:
        # Resampled whole, since a filter would leave a seam at each cut.
        pieces = split_sound(form.apply(sound), cuts)
        return {"seconds": [each.duration for each in pieces]}, [each.wav() for each in pieces]

    entry = _sound(file, ["wav", astuple(form), cuts], pack, soundtrack=soundtrack, share=not cuts)
    return list(zip(entry.parts, entry.facts.get("seconds", ()), strict=True))


def prepared_mp4(
    file: MediaFile, form: SoundFormat, max_side: int | None, *, sound: bool
) -> StoredMp4:
    """Return a video as a plain MP4, with an audio stream only if `sound` is set."""
    source = locate(file)
    if source.spans:  # It is scaled as it is cut, or it would be encoded twice.
        source = replace(source, max_side=_smaller(source.max_side, max_side))
    encoded = replace(file, source=source.as_file)
    form = form if sound else SoundFormat()

    def make() -> Made:
        whole, reshape = encoded.resolved(), form.apply if form.converts else None
        mp4 = plain_mp4(whole, sound=sound, max_side=max_side, reshape=reshape)
        facts = {"frames": mp4.frames, "duration": mp4.duration, "sound": mp4.sound_duration}
        return facts, [] if _has_content(whole, mp4.data) else [mp4.data]

    entry = source.stored(["mp4", sound, max_side, astuple(form)], make)
    if entry.parts:
        data = entry.parts[0]
    else:
        stream = encoded.open()
        data = Part(SharedFile(stream), 0, stream.seek(0, 2))
    return StoredMp4(data, entry.facts["frames"], entry.facts["duration"], entry.facts["sound"])


def has_sound(file: MediaFile) -> bool:
    """Return whether a file has an audio stream."""
    source = locate(file)
    whole = Source(source.file, source.hash)

    def check() -> Made:
        with whole.open() as container:
            return {"sound": container.audio is not None}, []

    return bool(whole.stored("has sound", check).facts["sound"])


def recording_info(file: MediaFile) -> RecordingInfo:
    """Return a recording's duration, streams and frame size. An excerpt has its source's size."""
    source = locate(file.long())
    whole = Source(source.file, source.hash)
    entry = whole.stored("info", lambda: (asdict(video.probe(whole.file)), []))
    info = RecordingInfo(**entry.facts)
    if source.spans is None:
        return info
    seconds = round(sum(end - start for start, end in source.spans), 6)
    return replace(info, duration=seconds, has_video=info.has_video and not source.sound_only)


def is_soundtrack(recording: MediaFile, of_video: MediaFile) -> bool:
    """Return whether a recording is a video's own soundtrack: the same file or samples."""
    source, other = locate(of_video), locate(recording).key

    def compare() -> Made:
        soundtrack = next(decode_sounds([source], soundtrack=True))
        sound = next(decode_sounds([locate(recording)], soundtrack=False))
        return {"same": bool(soundtrack and sound and is_copy(sound, soundtrack))}, []

    return other == source.key or bool(source.stored(["copy", other], compare).facts["same"])


def is_wav_file(file: MediaFile) -> bool:
    """Return whether a file is WAV, and no excerpt."""
    if callable((file := unwrapped(file)).source):
        return False
    with open_media(file) as stream:
        return is_wav(stream.read(12))


def decode_sounds(sources: Sequence[Source], *, soundtrack: bool) -> Iterator[Sound | None]:
    """Yield the sound of each of several excerpts of one recording, or of all of it."""
    cuts: Iterator[Sound] = iter(())
    if excerpts := [each.spans for each in sources if each.spans]:
        with _latest(sources).open() as container:
            if container.audio or not soundtrack:
                cuts = iter(list(Soundtrack(container).cut_each(excerpts)))
    for source in sources:
        if source.spans:
            yield next(cuts, None)
        elif soundtrack:
            yield video.load_soundtrack(source.file, source.hash)
        else:
            yield load_sound(source.file)


def _frames(
    file: MediaFile,
    sampling: Sampling,
    kind: str,
    packer: Callable[[], AbstractContextManager[Callable[[Image.Image], bytes]]],
) -> Clip[Part]:
    source = locate(file)
    own = replace(sampling, max_side=_smaller(source.max_side, sampling.max_side))

    def make(sources: Sequence[Source]) -> Iterator[Made]:
        with _latest(sources).open() as container, packer() as pack:
            clips = video.sample_excerpts(container, [each.spans for each in sources], own, pack)
        for clip in clips:
            yield (
                {name: value for name, value in vars(clip).items() if name != "frames"},
                clip.frames,
            )

    entry = _shared_pass(source, [kind, astuple(sampling)], make)
    sequences = {name: tuple(entry.facts[name]) for name in ("size", "times")}
    return Clip(tuple(entry.parts), **{**entry.facts, **sequences})


def _sound(
    file: MediaFile,
    what: object,
    pack: Callable[[Sound], Made],
    *,
    soundtrack: bool,
    share: bool = True,
) -> Entry:
    def make(sources: Sequence[Source]) -> Iterator[Made]:
        for sound in decode_sounds(sources, soundtrack=soundtrack):
            yield pack(sound) if sound else ({}, [])

    source = locate(file)
    return _shared_pass(
        source if share else replace(source, excerpt=None), [what, soundtrack], make
    )


def _shared_pass(
    source: Source, what: object, make: Callable[[Sequence[Source]], Iterable[Made]]
) -> Entry:
    """Return a source's entry. If it is absent, those of its siblings are made with it."""

    def make_all() -> list[tuple[object, Made]]:
        siblings = [each for each in source.siblings() if each.max_side == source.max_side]
        wanted = {each.key: each for each in siblings if store.is_wanted([what, each.key])}
        wanted.pop(source.key, None)
        sources = [source, *wanted.values()]
        try:
            made = list(make(sources))
        except MediaError:
            if not wanted:
                raise
            # The fault may lie where only a sibling reaches.
            sources = [source]
            made = list(make(sources))
        return [([what, each.key], new) for each, new in zip(sources, made, strict=True)]

    # Siblings are cut from one handle, whereas other items may be cut from the same recording.
    group = [what, source.hash, source.excerpt and source.excerpt.file.name]
    return store.fetch_together(source.file, group, [what, source.key], make_all)


def _latest(sources: Sequence[Source]) -> Source:
    """Return the source whose spans reach furthest, and so are the ones to check."""
    return max(sources, key=lambda each: each.spans[-1][::-1] if each.spans else (0.0, 0.0))


def _smaller(side: int | None, other: int | None) -> int | None:
    return min(filter(None, (side, other)), default=None)


def _has_content(file: MediaFile, data: bytes) -> bool:
    with file.open() as stream:
        return stream.read(len(data) + 1) == data
