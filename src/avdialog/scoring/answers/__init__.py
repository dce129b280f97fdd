"""Read a model's reply as a person would: a choice, a count or a short open answer.

The readers never guess. A reply that is empty, refused or undecided is no answer.
"""

from avdialog.scoring.answers._choices import parse_choices
from avdialog.scoring.answers._counts import parse_count
from avdialog.scoring.answers._open import stated_answer
from avdialog.scoring.answers._text import MAX_REPLY_CHARS, normalise
from avdialog.scoring.answers._wrappers import split_thinking

__all__ = [
    "MAX_REPLY_CHARS",
    "normalise",
    "parse_choices",
    "parse_count",
    "split_thinking",
    "stated_answer",
]
