"""Prompting a live model on a fixed tick, for what no VAD would make it answer."""

import re

SILENT = "<silent>"
PROMPT = (
    "You are following a live stream, and get a turn every {tick:g} s whether or not anything has "
    "happened. If this is the moment to speak, reply with only the words that you say. Otherwise "
    f"reply with exactly {SILENT}. Do not repeat what you have already said."
)
#: Models misspell the token with other brackets, or with none.
_NAMES = ("silent", "silence", "stay silent", "staying silent", "remain silent")
_BRACKETED = re.compile(r"[<\[({]([^<\[({>\])}]{0,24})([>\])}]|\Z)")


class Unsilenced:
    """One response's text as it arrives, without the stay-silent token or what follows it.

    >>> text = Unsilenced()
    >>> [text.add(delta) for delta in ("**[Sil", "ent]**", " Nothing yet.")], text.rest()
    (['', '', ''], '')
    >>> text = Unsilenced()
    >>> [text.add(delta) for delta in ("Now", "! <", "silent>")], text.rest()
    (['Now', '! ', ''], '')
    """

    def __init__(self) -> None:
        self._held = ""
        self._spoke = self._over = False

    def add(self, delta: str) -> str:
        """What is now known to be speech."""
        if self._over:
            return ""
        text = self._held + delta
        end = len(text)
        for found in _BRACKETED.finditer(text):
            self._over = bool(found[2]) and _plain(found[1]) in _NAMES
            if self._over or (not found[2] and _may_be_name(found[1])):
                end = found.start()
                break
        if not self._spoke and _may_be_name(text[:end]):
            end = 0
        self._spoke |= end > 0
        self._held = text[end:]
        return text[:end]

    def rest(self) -> str:
        """What was held back as the start of a token, and turned out to be a word."""
        words = _BRACKETED.sub("", self._held)
        return "" if self._spoke or _plain(words) in ("", *_NAMES) or self._over else words


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _may_be_name(text: str) -> bool:
    return any(name.startswith(_plain(text)) for name in _NAMES)
