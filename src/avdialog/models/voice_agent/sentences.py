"""Sentence splitting of a reply that is still being written."""

import re
from collections.abc import Iterator

# A space must follow, so that "3.5" stays whole. An initial, a title or a list's number ends none.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)(?<!\b\w\.\w)(?<!^\d)(?<!^\d\d)"
    r"\.[\"'”’)*]*\s|[!?][\"'”’)*]*\s|[。！？][”’」）]*(?=[^”’」）])|\n",
    re.MULTILINE,
)
_CLAUSE_END = re.compile(r"[,;:]\s|[，；：]")
#: Past this many characters the first sentence is cut at a clause, so that speech starts sooner.
#: A shorter clause would be over before the rest of its sentence is written.
_FIRST_CLAUSE = 40


class SentenceSplitter:
    """Yields each sentence of a growing text once. The cuts do not depend on how it grew."""

    def __init__(self) -> None:
        self._taken = ""

    def take(self, text: str, *, is_whole: bool) -> Iterator[str]:
        """Yield the new sentences of the text so far.

        >>> splitter = SentenceSplitter()
        >>> list(splitter.take("Yes. Dr. Lee has 3.", is_whole=False))
        ['Yes. ']
        >>> list(splitter.take("Yes. Dr. Lee has 3.5 of them", is_whole=True))
        ['Dr. Lee has 3.5 of them']
        """
        if not (text.startswith(self._taken) or self._taken.startswith(text)):
            self._taken = ""  # what came before has turned out to be thinking
        while (start := len(self._taken)) < len(text):
            clause = None if start else _CLAUSE_END.search(text, _FIRST_CLAUSE)
            ends = [mark.end() for mark in (_SENTENCE_END.search(text, start), clause) if mark]
            if not (ends or is_whole):
                return
            self._taken = text[: min(ends, default=len(text))]
            yield self._taken[start:]
