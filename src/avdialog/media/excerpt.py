"""Parts of a recording. This is the one place that keeps what follows a cut from a model.

Times are seconds on the clock of `sample_frames` and `load_soundtrack`. Everything here takes
files of up to 64 GiB; to hash or check such a file, use `file.long()`.
"""

import math
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path

from avdialog.base.errors import MediaError
from avdialog.media.container import Container, open_container
from avdialog.media.cutting import Spans, cut_video
from avdialog.media.files import MediaFile
from avdialog.media.memo import Memo
from avdialog.media.probe import PADDING, Probe, probe
from avdialog.media.seeking import EPSILON
from avdialog.media.soundtrack import Soundtrack, stream_soundtrack
from avdialog.media.store import stored
from avdialog.media.uncut import ends_by, stamped, stamped_seconds

__all__ = ["Probe", "excerpt", "probe", "sound_excerpt", "stream_soundtrack"]

#: Raise it whenever the same spans would be cut differently, so that stored excerpts are not used.
_EXCERPT_VERSION = 1
_MIN_SPAN_SECONDS = 0.001
_UNCUT, _HASHES = Memo(), Memo()


def excerpt(file: MediaFile, spans: Spans, *, max_side: int | None = None) -> MediaFile:
    """Return an MP4 of the frames and samples in these half-open spans, joined.

    Nothing is opened until the result is. Spans must be in order, and those that overlap are
    merged. Times are seconds on the clock of `sample_frames` and `load_soundtrack`. The file may
    have up to 64 GiB; to hash or check such a file, use `file.long()`.
    """
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    spans = _merge_spans(file, spans)
    return MediaFile(
        _excerpt_name(file, spans, "mp4"),
        partial(_make_video_excerpt, file.long(), spans, max_side),
    )


def sound_excerpt(file: MediaFile, start: float, end: float) -> MediaFile:
    """Return a 16-bit WAV of the samples in [`start`, `end`), which is cut when it is opened."""
    spans = _merge_spans(file, [(start, end)])
    return MediaFile(
        _excerpt_name(file, spans, "wav"), partial(_make_sound_excerpt, file.long(), spans)
    )


def _merge_spans(file: MediaFile, spans: Spans) -> Spans:
    merged: list[tuple[float, float]] = []
    for start, end in spans:
        earliest = merged[-1][0] if merged else 0
        if not (earliest <= start and start + _MIN_SPAN_SECONDS <= end < math.inf):
            raise MediaError(
                f"{file.name}: cannot be cut from {start:g} s to {end:g} s. "
                "Give spans in order, from 0 s on, each of at least a millisecond."
            )
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], float(end))
        else:
            merged.append((float(start), float(end)))
    if not merged:
        raise MediaError(f"{file.name}: no part of it was asked for. Give at least one span.")
    return tuple(merged)


def _excerpt_name(file: MediaFile, spans: Spans, suffix: str) -> str:
    return f"{file.name}@{round(spans[0][0], 3)}-{round(spans[-1][1], 3)}.{suffix}"


def _make_video_excerpt(file: MediaFile, spans: Spans, max_side: int | None) -> bytes | Path:
    file = file.resolved()
    (start, end), *others = spans
    if not (start or others) and _UNCUT.get(
        (end, max_side), file, partial(_needs_no_cut, file, end, max_side)
    ):
        assert not callable(file.source)
        return file.source
    seconds = sum(end - start for start, end in spans)
    return _cut_once(
        file, spans, max_side, "mp4", lambda c: stamped(cut_video(c, spans, max_side), seconds)
    )


def _make_sound_excerpt(file: MediaFile, spans: Spans) -> Path:
    return _cut_once(file.resolved(), spans, None, "wav", lambda c: Soundtrack(c).cut(spans).wav())


def _needs_no_cut(file: MediaFile, end: float, max_side: int | None) -> bool:
    """Return whether the file can serve unchanged as its excerpt from 0 to `end`."""
    seconds = stamped_seconds(file)
    stamp_matches = seconds is not None and seconds - EPSILON <= end <= seconds + PADDING
    if stamp_matches and max_side is None:
        return True
    found = _check_spans(file, [(0, end)])
    if not found.has_video or max(found.width, found.height) > (max_side or math.inf):
        return False
    return stamp_matches or (found.duration <= end + 1 and ends_by(file, end))


def _cut_once(
    file: MediaFile, spans: Spans, side: int | None, suffix: str, cut: Callable[[Container], bytes]
) -> Path:
    """Return the path of an excerpt in the disk cache, calling `cut` if it is not there."""

    def make() -> bytes:
        _check_spans(file, spans)
        with open_container(file) as container:
            return cut(container)

    key = _EXCERPT_VERSION, _HASHES.get("hash", file, file.content_hash), spans, side
    return stored(f"{sha256(repr(key).encode()).hexdigest()[:32]}.{suffix}", make)


def _check_spans(file: MediaFile, spans: Spans) -> Probe:
    """Probe the file, and raise if the spans pass its end."""
    found = probe(file)
    start, end = spans[-1]
    # Programs disagree on a file's length by its last frame and its padding.
    if start >= found.duration or end > found.duration + PADDING:
        raise MediaError(
            f"{file.name}: the span from {start:g} s to {end:g} s passes its end at "
            f"{found.duration:g} s. Correct the times, or give the whole recording."
        )
    return found
