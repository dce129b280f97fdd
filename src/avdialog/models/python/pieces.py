"""Grouping what a duplex object returns, step after step, into responses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from avdialog.base.unicode_scripts import CJK
from avdialog.models.base import OutputSink
from avdialog.scoring.timing import SECONDS_A_WORD

#: Seconds after which output begins a new response.
_GAP = 1.0
#: Where text is queued, the seconds that a voice may take to begin saying it.
_SLOW_VOICE = 5.0
#: Pieces with no space between them are parts of one word only if they come faster than speech.
_TOKEN_GAP = 0.25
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
    #: When its text would have been said, if it gets no sound.
    said_at: float = 0.0

    def awaits_sound(self, time: float, lead: float) -> bool:
        """Return whether sound that comes now would be its text, spoken."""
        return self.sound_at is None and time <= max(self.text_at + lead, self.said_at)


class ResponseGrouper:
    """Passes one stream's pieces of text and sound to the sink, each with its response."""

    def __init__(self, sink: OutputSink) -> None:
        self._sink = sink
        self._responses: list[_Response] = []
        #: Those since the last stop. The last of them may go on.
        self._open: list[_Response] = []
        self._lead = _SLOW_VOICE if sink.queues_text else _GAP

    def stop(self) -> None:
        self._sink.interrupt()
        self._open = []

    def add(self, time: float, text: str, sound: tuple[bytes, int] | None) -> None:
        """Add a step's text, and its sound as PCM with a sample rate."""
        if not (text or sound):
            return
        last = self._open[-1] if self._open else None
        if last and text and not sound and self._is_queued(last, time, text):
            text = text if text[0].isspace() or last.pieces[-1][-1].isspace() else f" {text}"
        elif not (last and self._belongs(last, time, text)):
            self._responses.append(_Response(str(len(self._responses) + 1)))
            self._open.append(self._responses[-1])
        response = self._open[-1]
        if sound:
            if response.pieces and response.sound_at is None:
                waiting = takewhile(
                    lambda each: each.awaits_sound(time, self._lead), self._open[::-1]
                )
                self._sink.gather([each.name for each in waiting][::-1] or [response.name])
            self._sink.play(response.name, *sound)
            response.sound_at = time
        if text:
            is_written = response.sound_at is None
            (self._sink.write if is_written else self._sink.caption)(response.name, text)
            words = len(text.split()) + len(_CJK.findall(text))
            response.pieces.append(text)
            response.text_at = time
            response.said_at = max(response.said_at, time) + SECONDS_A_WORD * words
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
        return response.awaits_sound(time, self._lead)

    def _is_queued(self, response: _Response, time: float, text: str) -> bool:
        """Return whether a new sentence comes while the last is still being said, and waits."""
        if (
            not (self._sink.queues_text and response.pieces)
            or text.strip() == response.pieces[-1].strip()
        ):
            return False
        is_speaking = response.sound_at is None and time < response.said_at
        return is_speaking and not self._belongs(response, time, text)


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
