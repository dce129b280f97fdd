"""The token by which a prompted model stays silent, and what of its reply is speech.

`speech_in` reads a whole reply. `Unsilenced` reads one as it arrives, and so knows fewer spellings:
whatever it holds back is timed late.
"""

import re

from avdialog.scoring.replies import own_answer

SILENT = "<silent>"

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
#: Each look for open thinking reads the whole response.
_MOST_LOOKS = 100


def speech_in(reply: str) -> str:
    """The reply without the token. One that opens with the token only explains its silence.

    >>> [speech_in(each) for each in ("**[Silent]**", "<silent> No error yet.", "Two. <silent>")]
    ['', '', 'Two.']
    """
    first, *rest = _TOKEN.split(reply.strip())
    plain = _plain(first)
    if not plain or _BARE.fullmatch(plain) or (rest and _LABEL.fullmatch(plain)):
        return ""
    return " ".join(part.strip() for part in (first, *rest) if re.search(r"[^\W_]", part))


class Unsilenced:
    """One response's text as it arrives, without the stay-silent token or what follows it.

    Thinking may weigh the token without ending the response.

    >>> text = Unsilenced()
    >>> [text.add(delta) for delta in ("**[Sil", "ent]**", " Nothing yet.")], text.rest()
    (['', '', ''], '')
    >>> text = Unsilenced()
    >>> [text.add(delta) for delta in ("Now", "! <", "silent>")], text.rest()
    (['Now', '! ', ''], '')
    """

    def __init__(self) -> None:
        self._held = self._given = ""
        self._spoke = self._over = False
        self._looks = 0

    def add(self, delta: str) -> str:
        """What is now known to be speech."""
        if self._over:
            return ""
        text = self._held + delta
        end = len(text)
        for found in _BRACKETED.finditer(text):
            named = bool(found[2]) and _plain(found[1]) in _NAMES
            self._over = named and not self._is_thinking(text[: found.start()])
            if self._over or (not found[2] and _may_be_name(found[1])):
                end = found.start()
                break
        if not self._spoke and _may_be_name(text[:end]):
            end = 0
        self._spoke |= end > 0
        self._held, self._given = text[end:], self._given + text[:end]
        return text[:end]

    def rest(self) -> str:
        """What was held back as the start of a token, and turned out to be a word."""
        words = _BRACKETED.sub("", self._held)
        return "" if self._spoke or _plain(words) in ("", *_NAMES) or self._over else words

    def _is_thinking(self, more: str) -> bool:
        self._looks += 1
        return self._looks <= _MOST_LOOKS and not own_answer(f"{self._given}{more} x").text


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _may_be_name(text: str) -> bool:
    return any(name.startswith(_plain(text)) for name in _NAMES)
