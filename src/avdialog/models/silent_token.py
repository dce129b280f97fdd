"""The `<silent>` token, by which a prompted model stays silent, and its removal from replies.

`strip_silent_token` parses a whole reply. `SilentTokenFilter` parses one as it streams, and accepts
fewer spellings, since any text that it holds back is timed late.
"""

import re

from avdialog.scoring.replies import extract_answer

SILENT_TOKEN = "<silent>"

_NAME = r"(?:(?:stay|remain|keep)(?:s|ing)?[ _-]?)?silen(?:t|ce)"
_TOKEN = re.compile(
    rf"(?:[<\[({{\uff08\u3010]|&lt;)[\s|/\\*<\[]{{0,4}}{_NAME}[\s|/\\*]{{0,4}}"
    r"(?:[>\])}\uff09\u3011]{1,2}|&gt;|$)|<s(?:i(?:l(?:en?)?)?)?$|(?-i:\bSILENT\b)",
    re.IGNORECASE,
)
_BARE = re.compile(rf"(?:i(?: will| ll| am| m| should)? )?{_NAME}")
_LABEL = re.compile(r"(?:assistant|answer|response|reply|output)?")

#: Models misspell the token with other brackets, or with none.
_NAMES = ("silent", "silence", "stay silent", "staying silent", "remain silent")
_BRACKETED = re.compile(r"[<\[({]([^<\[({>\])}]{0,24})([>\])}]|\Z)")
#: Each check for an open thinking block reads the whole response, so checks are limited.
_MAX_THINKING_CHECKS = 100


def strip_silent_token(reply: str) -> str:
    """Remove the silent token. Return "" if the reply opens with it: the rest only explains it.

    >>> replies = "**[Silent]**", "<silent> No error yet.", "Two. <silent>"
    >>> [strip_silent_token(reply) for reply in replies]
    ['', '', 'Two.']
    """
    first, *rest = _TOKEN.split(reply.strip())
    plain = _normalise(first)
    if not plain or _BARE.fullmatch(plain) or (rest and _LABEL.fullmatch(plain)):
        return ""
    return " ".join(part.strip() for part in (first, *rest) if re.search(r"[^\W_]", part))


class SilentTokenFilter:
    """A filter that drops the silent token, and all after it, from one streamed response.

    A token inside the model's thinking does not end the response.

    >>> text = SilentTokenFilter()
    >>> [text.add(delta) for delta in ("**[Sil", "ent]**", " Nothing yet.")], text.rest()
    (['', '', ''], '')
    >>> text = SilentTokenFilter()
    >>> [text.add(delta) for delta in ("Now", "! <", "silent>")], text.rest()
    (['Now', '! ', ''], '')
    """

    def __init__(self) -> None:
        self._held = self._emitted = ""
        self._spoke = self._ended = False
        self._thinking_checks = 0

    def add(self, delta: str) -> str:
        """Add a piece of the response, and return the text that is now known to be speech."""
        if self._ended:
            return ""
        text = self._held + delta
        end = len(text)
        for match in _BRACKETED.finditer(text):
            named = bool(match[2]) and _normalise(match[1]) in _NAMES
            self._ended = named and not self._is_thinking(text[: match.start()])
            if self._ended or (not match[2] and _is_token_prefix(match[1])):
                end = match.start()
                break
        if not self._spoke and _is_token_prefix(text[:end]):
            end = 0
        self._spoke |= end > 0
        self._held, self._emitted = text[end:], self._emitted + text[:end]
        return text[:end]

    def rest(self) -> str:
        """Return text that was held back as a possible token and turned out to be speech."""
        words = _BRACKETED.sub("", self._held)
        return "" if self._spoke or _normalise(words) in ("", *_NAMES) or self._ended else words

    def _is_thinking(self, more: str) -> bool:
        self._thinking_checks += 1
        return (
            self._thinking_checks <= _MAX_THINKING_CHECKS
            and not extract_answer(f"{self._emitted}{more} x").text
        )


def _normalise(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _is_token_prefix(text: str) -> bool:
    return any(name.startswith(_normalise(text)) for name in _NAMES)
