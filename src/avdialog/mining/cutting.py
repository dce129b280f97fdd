"""Choosing the clip that precedes a target turn."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.mining.drops import Drop
from avdialog.mining.records import PipelineSettings

Turn = Mapping[str, Any]
MIN_HISTORY = 2
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
#: Scripts without spaces between words, whose characters are counted as Han ones are.
_UNSPACED = f"{_HAN}\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_CHARACTER = re.compile(f"[{_UNSPACED}]")
#: Word times are not exact, so the cut keeps at least this far from the target's first word.
_MARGIN = 0.1
_PADDING = 0.3


@dataclass(frozen=True)
class Cut:
    """The clip before a target turn, with its dialogue history.

    `start`, `end` and `target_end` are times in the video, and `history` has times in the clip.
    """

    start: float
    end: float
    target_end: float
    history: list[dict[str, Any]]
    role: str
    text: str
    doubts: list[str]

    @property
    def length(self) -> float:
        return round(self.end - self.start, 3)


def tokens(text: str) -> list[str]:
    """Split text into lower-case words, or characters in scripts without spaces.

    >>> tokens("It's red, 红色!")
    ['its', 'red', '红', '色']
    """
    pieces = _CHARACTER.sub(r" \g<0> ", text.casefold()).split()
    bare = (p if _CHARACTER.match(p) else "".join(filter(str.isalnum, p)) for p in pieces)
    return [piece for piece in bare if piece]


def cut_before(
    turns: Sequence[Turn], index: int, duration: float, settings: PipelineSettings
) -> Cut:
    """Return the longest allowed clip before the turn at `index`, or raise `Drop`."""
    target = turns[index]
    _drop_if_trivial(target["text"], settings)
    gap = target["start"] - max(turn["end"] for turn in turns[:index])
    end = round(target["start"] - max(gap / 2, _MARGIN), 3)
    for first in range(max(0, index - settings.history_turns), index - MIN_HISTORY + 1):
        start = round(max(0.0, turns[first]["start"] - _padding(turns, first)), 3)
        if end - start <= settings.max_clip_s:
            break
    else:
        raise Drop("long_turns", f"the two turns before it last over {settings.max_clip_s:g} s")
    if end <= turns[index - 1]["start"]:
        raise Drop("overlap", "it starts together with the turn before it")
    history = [
        {
            "speaker": turn["speaker"],
            "start": round(turn["start"] - start, 3),
            "end": round(min(turn["end"], end) - start, 3),
            "text": turn["text"],
        }
        for turn in turns[first:index]
    ]
    doubts = ["No pause comes before the target turn: listen to the cut."] if gap < _MARGIN else []
    target_end = round(min(duration, target["end"] + _padding(turns, index + 1)), 3)
    return Cut(start, end, target_end, history, target["speaker"], target["text"], doubts)


def _padding(turns: Sequence[Turn], index: int) -> float:
    """Return the seconds of the gap before a turn that each neighbour may take."""
    if not 0 < index < len(turns):
        return _PADDING
    return float(min(_PADDING, max(0, turns[index]["start"] - turns[index - 1]["end"]) / 2))


def _drop_if_trivial(text: str, settings: PipelineSettings) -> None:
    found = tokens(text)
    characters = sum(bool(_CHARACTER.match(token)) for token in found)
    words, han = settings.min_reply_words, settings.min_reply_han
    if (len(found) - characters) * han + characters * words < words * han:
        raise Drop("trivial_reply", f'"{text}" is under {words} words or {han} Han characters')
