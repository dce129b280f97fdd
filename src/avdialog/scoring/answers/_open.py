"""Read the answer to a question that has no options."""

import re

from avdialog.scoring.answers._text import nfkc, normalise
from avdialog.scoring.answers._wrappers import unwrap, visible

_CUE = re.compile(
    r"(?:\banswer[\s*_]{0,8}(?:[:=]|(?:is|would be|should be)\b)"
    r"|答案(?:应该)?[是为:])[\s*_:]{0,40}",
    re.I,
)
_END = re.compile(r"[\n。;!?]|\.(?!\d)|,? (?:because|since)\b|,? ?因为|, (?:\w+ )?not\b", re.I)


def stated_answer(reply: str | None) -> str:
    """Return the normalised final answer, or the whole normalised reply if it marks none.

    >>> stated_answer("It has four strings. The answer is electric_bass.")
    'electric bass'
    >>> stated_answer("**Left**")
    'left'
    """
    text = visible(reply or "")
    unwrapped = nfkc(unwrap(text))
    if not unwrapped:
        return ""
    _, *answers = _CUE.split(unwrapped)
    return normalise(_END.split(answers[-1], maxsplit=1)[0] if answers else text)
