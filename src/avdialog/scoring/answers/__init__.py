"""Parsers of free-form replies: a choice, a checked value, a count, a warning or an open answer.

All share one analysis of what the reply commits to, `find_claims`. They never guess: a reply that
is empty, refused or undecided is no answer.
"""

from avdialog.scoring.answers._checks import CheckResult, Checks, read_checks
from avdialog.scoring.answers._choices import parse_choices
from avdialog.scoring.answers._counts import parse_count
from avdialog.scoring.answers._fields import (
    MAX_WRAPPERS,
    REMARKS,
    WRAPPERS,
    by_name,
    is_status,
    name_of,
    reports_error,
)
from avdialog.scoring.answers._open import stated_answer
from avdialog.scoring.answers._spellings import MAX_SPELLINGS, are_spellings, names
from avdialog.scoring.answers._text import normalise
from avdialog.scoring.answers._warnings import read_warning

__all__ = [
    "MAX_SPELLINGS",
    "MAX_WRAPPERS",
    "REMARKS",
    "WRAPPERS",
    "CheckResult",
    "Checks",
    "are_spellings",
    "by_name",
    "is_status",
    "name_of",
    "names",
    "normalise",
    "parse_choices",
    "parse_count",
    "read_checks",
    "read_warning",
    "reports_error",
    "stated_answer",
]
