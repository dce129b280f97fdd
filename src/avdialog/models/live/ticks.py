"""Prompting a live model on a fixed tick, for what no VAD would make it answer."""

SILENT = "<silent>"
PROMPT = (
    "You are following a live stream, and get a turn every {tick:g} s whether or not anything has "
    "happened. If this is the moment to speak, reply with only the words that you say. Otherwise "
    f"reply with exactly {SILENT}. Do not repeat what you have already said."
)
_WRAPPING = " \n\t\"'`*"


class Unsilenced:
    """One response's text as it arrives, without the stay-silent token.

    >>> text = Unsilenced()
    >>> [text.add(delta) for delta in ("<sil", "ent>", " Nothing yet.")], text.rest()
    (['', '', ''], '')
    >>> text = Unsilenced()
    >>> [text.add(delta) for delta in ("Now", "! <", "SILENT>")], text.rest()
    (['Now', '! ', ''], '')
    """

    def __init__(self) -> None:
        self._held = ""
        self._spoke = self._over = False

    def add(self, delta: str) -> str:
        """What is now known to be speech. Nothing after the token is."""
        if self._over:
            return ""
        text = self._held + delta
        starts = (at for at, sign in enumerate(text) if sign == SILENT[0])
        end = next(
            (at for at in starts if SILENT.startswith(text[at : at + len(SILENT)].lower())),
            len(text),
        )
        self._over = len(text) - end >= len(SILENT)
        if not (self._spoke or text[:end].strip(_WRAPPING)):
            end = 0
        self._spoke |= end > 0
        self._held = text[end:]
        return text[:end]

    def rest(self) -> str:
        """What was held back as the possible start of a token that never came."""
        return self._held if self._spoke and not self._over else ""
