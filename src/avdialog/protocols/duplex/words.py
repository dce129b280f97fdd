"""Text as whole words, to be shared out over time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from avdialog.models.duplex import Words

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:[{_UNSPACED}][^\w\s]*|[^\s{_UNSPACED}]+)\s*")


def split_words(text: str) -> list[str]:
    """Split text into words, each with the space that follows it.

    >>> split_words(" Two, 三个。")
    ['Two, ', '三', '个。']
    """
    return _WORD.findall(text)


def share(words: Sequence[str], lengths: Sequence[float]) -> list[str]:
    """Divide words into one text for each length, in proportion to the lengths.

    >>> share(split_words("a b c d"), [3, 1])
    ['a b c', 'd']
    """
    total = sum(lengths) or 1
    cuts = [int(len(words) * upto / total + 0.5) for upto in accumulate(lengths[:-1], initial=0)]
    return ["".join(words[a:b]).strip() for a, b in pairwise([*cuts, len(words)])]


def revealed(transcript: Sequence[Mapping[str, Any]]) -> list[Words]:
    """Time each word of a transcript at its end, assuming a line's words are evenly spread."""

    def timed() -> Iterator[Words]:
        for line in transcript:
            words = split_words(f"{line['text']} ")
            for number, word in enumerate(words, 1):
                spoken = (line["end"] - line["start"]) * number / len(words)
                yield Words(round(line["start"] + spoken, 6), word)

    return sorted(timed(), key=lambda each: each.time)
