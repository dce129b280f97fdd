"""Grouping what a duplex object returns, step after step, into responses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from avdialog.base.unicode_scripts import CJK
from avdialog.models.base import OutputSink

#: Seconds after which output begins a new response.
_GAP = 1.0
#: Pieces with no space between them are parts of one word only if they come faster than speech.
_TOKEN_GAP = 0.25
_SECONDS_A_WORD = 0.4
_SENTENCE_END = re.compile(r"""[.!?。！？]["'”’)]*\s*$""")
_LETTER, _CJK = re.compile(r"[^\W\d]"), re.compile(f"[{CJK}]")


@dataclass
class _Response:
    name: str
    pieces: list[str] = field(default_factory=list)
    #: Whether a piece has shown that the object writes its own spaces.
    is_spaced: bool = False
    text_at: float = 0.0
    #: When its latest sound came, if it has any.
    sound_at: float | None = None


class ResponseGrouper:
    """Passes one stream's pieces of text and sound to the sink, each with its response."""

    def __init__(self, sink: OutputSink) -> None:
        self._sink = sink
        self._responses: list[_Response] = []
        self._open: _Response | None = None

    def stop(self) -> None:
        self._sink.interrupt()
        self._open = None

    def add(self, time: float, text: str, sound: tuple[bytes, int] | None) -> None:
        """Add a step's text, and its sound as PCM with a sample rate."""
        if not (text or sound):
            return
        if not (self._open and self._belongs(self._open, time, text)):
            self._open = _Response(str(len(self._responses) + 1))
            self._responses.append(self._open)
        response = self._open
        if sound:
            self._sink.play(response.name, *sound)
            response.sound_at = time
        if text:
            is_written = response.sound_at is None
            (self._sink.write if is_written else self._sink.caption)(response.name, text)
            response.pieces.append(text)
            response.text_at = time
            response.is_spaced |= _is_token(text)

    def close(self) -> None:
        """Part the words of an object that returns them one by one, with no spaces at all."""
        if not any(response.is_spaced for response in self._responses):
            for response in self._responses:
                if len(response.pieces) > 2:
                    self._sink.separate_pieces(response.name)

    def _belongs(self, response: _Response, time: float, text: str) -> bool:
        if text and response.pieces:
            return _continues(response.pieces, text, time - response.text_at, response.is_spaced)
        if response.sound_at is not None:
            return time - response.sound_at <= _GAP or self._sink.queued() > 0
        # Sound that follows a text is that text, spoken.
        spoken = _SECONDS_A_WORD * len("".join(response.pieces).split())
        return time - response.text_at <= max(_GAP, spoken)


def _is_token(piece: str) -> bool:
    """Return whether a piece is unlike a bare word or sentence, as a tokenizer's often are."""
    return piece != piece.strip() or not any(map(str.isalnum, piece)) or bool(_CJK.search(piece))


def _continues(pieces: Sequence[str], piece: str, gap: float, is_spaced: bool) -> bool:
    """Return whether `piece` goes on from `pieces`, and is no utterance of its own.

    >>> [_continues(["It"], piece, 0.04, False) for piece in (" is", "aly", "It", "Go on")]
    [True, True, False, False]
    """
    last = pieces[-1]
    has_ended = bool(_SENTENCE_END.search(last))
    is_sentence = bool(_SENTENCE_END.search(piece) and _LETTER.search(piece))
    is_repeat = len(pieces) == 1 and piece == last
    if gap > _GAP or is_repeat or (has_ended and is_sentence):
        return False
    if is_spaced or _is_token(piece):
        return True
    return gap <= _TOKEN_GAP and not has_ended and " " not in piece
