"""Excerpts of recordings. Only this module decides what a cut hides from a model.

An excerpt is a lazy handle. `locate` finds its source and spans, from which frames and sound are
taken directly. It is encoded only when it is opened as a file.

Times are seconds on the clock of `sample_frames` and `load_soundtrack`. Everything here takes
files of up to 64 GiB; to hash or check such a file, use `file.long()`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from avdialog.base.errors import MediaError
from avdialog.media import store
from avdialog.media.cache_folder import hash_of_excerpt
from avdialog.media.container import Container, open_container
from avdialog.media.cutting import cut_video
from avdialog.media.files import MediaFile
from avdialog.media.hashes import file_hash
from avdialog.media.sampling import Spans, merge_spans
from avdialog.media.soundtrack import Soundtrack
from avdialog.media.uncut import is_intact, needs_no_cut
from avdialog.media.video import check_spans
from avdialog.media.video_track import EPSILON

#: Raise it whenever the same spans would be cut differently, so that stored excerpts are not used.
_EXCERPT_VERSION = 1
_MIN_SPAN_SECONDS = 0.001
#: The hashes of what lazy sources gave, so that a request reads a table's cell once.
_LAZY_HASHES: WeakKeyDictionary[Callable[[], Any], str] = WeakKeyDictionary()


@dataclass(frozen=True)
class Excerpt:
    """The lazy source of an excerpt's handle. Calling it makes the excerpt a file."""

    file: MediaFile
    spans: Spans
    max_side: int | None = None
    #: Whether it is the sound alone, as a WAV file.
    sound_only: bool = False
    #: Other spans of `file` that will be asked for, and so are decoded in the same pass.
    siblings: tuple[Spans, ...] = field(default=(), compare=False)

    def __call__(self) -> bytes | Path | MediaFile:
        return _locate_excerpt(self).as_file()


@dataclass(frozen=True)
class Source:
    """Where a handle's frames and sound are: a whole recording, or spans of one."""

    #: It is no excerpt, but may be lazy.
    file: MediaFile
    hash: str
    spans: Spans | None = None
    max_side: int | None = None
    sound_only: bool = False
    excerpt: Excerpt | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        """A name for its content, which for a whole recording is the hash of its bytes."""
        if self.spans is None:
            return self.hash
        return f"{self.hash}{self.spans}{'sound' if self.sound_only else self.max_side}"

    def siblings(self) -> list["Source"]:
        """Return the other excerpts of this recording that will be asked for."""
        if (excerpt := self.excerpt) is None:
            return []
        found = (_locate_excerpt(replace(excerpt, spans=spans)) for spans in excerpt.siblings)
        return [each for each in found if each.hash == self.hash]

    @contextmanager
    def open(self) -> Iterator[Container]:
        """Open the recording, and check that it holds the spans."""
        with open_container(self.file, self.hash) as container:
            if self.spans:
                check_spans(container, self.spans)
            yield container

    def stored(self, what: object, make: Callable[[], store.Made]) -> store.Entry:
        """Return what `make` gives for this content, from the media cache if it is there."""
        return store.fetch(self.file, [what, self.key], make)

    def as_file(self) -> bytes | Path | MediaFile:
        """Return the recording if it is whole, or else encode the excerpt."""
        if (spans := self.spans) is None:
            return self.file

        def cut() -> bytes:
            with self.open() as container:
                if self.sound_only:
                    return Soundtrack(container).cut(spans).wav()
                return cut_video(container, spans, self.max_side)

        if self.sound_only:
            return self.stored("excerpt", lambda: ({}, [cut()])).parts[0].read()
        return store.fetch_file(_file_name(self.hash, spans, self.max_side, "mp4"), cut, is_intact)


def excerpt(file: MediaFile, spans: Spans, *, max_side: int | None = None) -> MediaFile:
    """Return an MP4 of the frames and samples in these half-open spans, joined.

    Nothing is opened until the result is. Spans must be in order, and those that overlap are
    merged.
    """
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    spans = _checked_spans(file, spans)
    return MediaFile(_excerpt_name(file, spans, "mp4"), Excerpt(file.long(), spans, max_side))


def sound_excerpt(file: MediaFile, start: float, end: float) -> MediaFile:
    """Return a 16-bit WAV of the samples in [`start`, `end`), which is cut when it is opened."""
    spans = _checked_spans(file, [(start, end)])
    cut = Excerpt(file.long(), spans, sound_only=True)
    return MediaFile(_excerpt_name(file, spans, "wav"), cut)


def with_siblings(file: MediaFile, others: Iterable[MediaFile]) -> MediaFile:
    """Return `file`, told which of `others` are excerpts of the same recording."""
    if not isinstance(own := file.source, Excerpt):
        return file
    cuts = (other.source for other in others if isinstance(other.source, Excerpt))
    spans = dict.fromkeys(cut.spans for cut in cuts if cut.file.name == own.file.name)
    return replace(file, source=replace(own, siblings=tuple(spans)))


def recording_name(file: MediaFile) -> str:
    """Return the name of a file or, for an excerpt, of what it is cut from. Nothing is opened."""
    return file.source.file.name if isinstance(file.source, Excerpt) else file.name


def locate(file: MediaFile) -> Source:
    """Find where a handle's frames and sound are, without encoding anything."""
    lazy = file.source
    with suppress(TypeError, KeyError):  # not every callable can be a key
        if callable(lazy):
            return Source(file, _LAZY_HASHES[lazy])
    found = unwrapped(file)
    if isinstance(found.source, Excerpt):
        source = _locate_excerpt(found.source)
        whole = replace(file, source=source.file.source)
        return source if source.spans else replace(source, file=whole)
    if callable(lazy) and isinstance(found.source, bytes):
        source = Source(file, found.content_hash())
        with suppress(TypeError):
            _LAZY_HASHES[lazy] = source.hash
        return source
    return Source(found, file_hash(found))


def encoded_hash(file: MediaFile) -> str | None:
    """Return the hash of the file that 0.1.0 encoded for an excerpt, if that is known.

    It keyed cached replies by that hash, and cut an excerpt of an excerpt from the encoded file.
    """
    cut = unwrapped(file).source
    if not isinstance(cut, Excerpt) or (source := locate(file)).spans is None:
        return locate(file).hash
    if (inner := encoded_hash(cut.file)) is None:
        return None
    if not cut.sound_only and source.key == locate(cut.file).key:
        return inner
    suffix = "wav" if cut.sound_only else "mp4"
    return hash_of_excerpt(_file_name(inner, cut.spans, cut.max_side, suffix))


def unwrapped(file: MediaFile) -> MediaFile:
    """Evaluate a lazy source as far as a path, bytes or an excerpt."""
    while callable(file.source) and not isinstance(file.source, Excerpt):
        file = file.evaluated()
    return file


def _locate_excerpt(cut: Excerpt) -> Source:
    inner, spans, side = locate(cut.file), cut.spans, cut.max_side
    if inner.spans:
        (first, last), *others = inner.spans
        is_inside = spans[-1][1] <= last - first + EPSILON
        if is_inside and not others and cut.sound_only >= inner.sound_only:
            spans = tuple((first + start, min(first + end, last)) for start, end in spans)
            side = min(filter(None, (side, inner.max_side)), default=None)
        else:  # only its file says what lies at its joins and past its end
            encoded = cut.file.resolved()
            inner = Source(encoded, file_hash(encoded))
    whole = Source(inner.file, inner.hash, excerpt=cut)
    (start, end), *others = spans
    if not (start or others or cut.sound_only):

        def check() -> store.Made:
            return {"uncut": needs_no_cut(whole.file.resolved(), end, side)}, []

        if whole.stored(["uncut", end, side], check).facts["uncut"]:
            return whole
    side = None if cut.sound_only else side
    return replace(whole, spans=spans, max_side=side, sound_only=cut.sound_only)


def _checked_spans(file: MediaFile, spans: Spans) -> Spans:
    earliest = 0.0
    for start, end in spans:
        if not (earliest <= start and start + _MIN_SPAN_SECONDS <= end < math.inf):
            raise MediaError(
                f"{file.name}: cannot be cut from {start:g} s to {end:g} s. "
                "Give spans in order, from 0 s on, each of at least a millisecond."
            )
        earliest = start
    if not spans:
        raise MediaError(f"{file.name}: no part of it was asked for. Give at least one span.")
    return tuple(merge_spans(spans))


def _excerpt_name(file: MediaFile, spans: Spans, suffix: str) -> str:
    return f"{file.name}@{round(spans[0][0], 3)}-{round(spans[-1][1], 3)}.{suffix}"


def _file_name(source_hash: str, spans: Spans, max_side: int | None, suffix: str) -> str:
    key = _EXCERPT_VERSION, source_hash, spans, max_side
    return f"{sha256(repr(key).encode()).hexdigest()[:32]}.{suffix}"
