"""Whether an answer is right, where the reference is exact and no judge is needed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from avdialog.scoring.wording import names

_CORRECTION = re.compile(
    r"\b(?:sorry|actually|I mean|correction|no,? wait|wait,? no|make that|or rather)\b"
    r"|不对|我是说|更正",
    re.IGNORECASE,
)


def is_right(text: str, checks: Mapping[str, Any]) -> bool:
    """It names one spelling of each `accept` entry, and no `reject` one, once it has settled.

    >>> checks = {"accept": [["blue"], ["left"]], "reject": ["red", "right"]}
    >>> is_right("Red goes left. Sorry, blue goes left.", checks), is_right("Blue.", checks)
    (True, False)
    """
    accept: Sequence[Sequence[str]] = checks["accept"]
    parts = _CORRECTION.split(text)
    # What follows a correction stands alone only if it is an answer by itself.
    settled = (" ".join(parts[at:]) for at in range(len(parts)))
    return any(
        all(names(said, spellings) for spellings in accept) and not names(said, checks["reject"])
        for said in settled
    )
