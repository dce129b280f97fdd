"""Reading speaker spans from an RTTM file."""

import math
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.names import composed
from avdialog.base.reading import read_text
from avdialog.mining.tape import joined
from avdialog.models.vad import Span

_FORMAT_FIX = (
    "write SPEAKER RECORDING 1 START DURATION <NA> <NA> NAME <NA> <NA>, with times in seconds."
)
# A container's length and its sound's differ a little.
_SLACK_SECONDS = 1.0


def read_rttm(path: Path, recording: str, duration: float) -> dict[str, list[Span]]:
    """Return each speaker's spans. If the file covers several recordings, use `recording`."""
    recording = composed(recording)
    found: dict[str, list[tuple[int, str, float, float]]] = {}
    for row, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].upper() != "SPEAKER":
            continue
        try:
            start, length, name = (
                _parse_seconds(fields[3]),
                _parse_seconds(fields[4]),
                composed(fields[7]),
            )
        except (IndexError, ValueError):
            start = length = math.nan
        if not (start >= 0 and 0 <= length < math.inf):
            raise InputError(f"{path}, line {row}: no start, duration and speaker.", _FORMAT_FIX)
        found.setdefault(composed(fields[1]), []).append((row, name, start, start + length))
    if not found:
        raise InputError(f"{path} has no SPEAKER line.", _FORMAT_FIX)
    if len(found) > 1 and recording not in found:
        raise InputError(
            f'{path} covers {len(found)} recordings, and none is called "{recording}".',
            "name the video's file, without its suffix, in the second field of its lines.",
        )
    spans: dict[str, list[Span]] = {}
    for row, name, start, end in found.get(recording) or next(iter(found.values())):
        if end > duration + _SLACK_SECONDS:
            raise InputError(
                f"{path}, line {row}: it ends at {end:g} s, and the sound at {duration:.1f} s.",
                "give the RTTM file of this video, with times in seconds.",
            )
        if start < min(end, duration):
            spans.setdefault(name, []).append((start, min(end, duration)))
    return {name: joined(own) for name, own in spans.items()}


def _parse_seconds(field: str) -> float:
    # The format has no thousands, so a comma is a decimal one.
    return float(field.replace(",", "."))
